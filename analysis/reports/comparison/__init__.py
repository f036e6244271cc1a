"""A comparison for the terminal, the page, a pull request and CI."""
