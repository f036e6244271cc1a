"""Keeps a phone steady, and within its limits of heat and charge."""
