"""Stored comparisons and their samples: storing, importing and accepting them."""
