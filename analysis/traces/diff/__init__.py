"""What changed between the traces of two sides."""
