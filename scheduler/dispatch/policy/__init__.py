"""Decides which phone takes what, and in which order. Pure: no database, no clock."""
