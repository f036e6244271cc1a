"""Renders a comparison for the terminal, the page and CI."""
