"""Traces and their diffs for the terminal and the page."""
