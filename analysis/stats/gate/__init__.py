"""The gate: what to measure next, and the verdict that the samples give."""
