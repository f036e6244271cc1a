"""Runs attempts on the phones of one host."""
