"""Samples in, verdicts and reports out."""
