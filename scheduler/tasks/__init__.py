"""Background tasks: their kinds, the sweep, and the heartbeats of those who run them."""
