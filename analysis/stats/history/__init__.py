"""A series over many commits: its noise, its change points, and its phones' offsets."""
