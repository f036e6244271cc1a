"""Readers for the files that phones, test runners and people write."""
