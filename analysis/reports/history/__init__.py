"""A series' history as a plot, a sparkline and a CSV file."""
