"""A behaviour diff for the terminal, and the words that the page shares with it."""
