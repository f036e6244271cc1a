"""A project's commits, their order and their verdicts."""
