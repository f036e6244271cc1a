"""Statistics of every call path at once."""
