"""What changed between two builds, read from their files alone."""
