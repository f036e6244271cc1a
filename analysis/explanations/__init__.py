"""From an attempt's evidence to what changed, and why. `run` and the server share it."""
