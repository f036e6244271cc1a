"""Durations by call stack, with no timeline, and the CSV files that hold them."""
