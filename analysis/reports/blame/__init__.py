"""A blame for the terminal, the page and flame graph tools."""
