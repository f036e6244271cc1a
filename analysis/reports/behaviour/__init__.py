"""A behaviour diff for the terminal and the page."""
