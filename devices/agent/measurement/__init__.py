"""Measures both sides on one phone, in rounds of blocks."""
