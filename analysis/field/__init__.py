"""Latency from users' phones: its samples, their sketches, and a fair comparison of two sides."""
