"""Finds out whether a phone is fit to measure on, and takes new ones in."""
