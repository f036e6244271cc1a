"""Commit statuses and pull request comments, in each forge's own terms."""
