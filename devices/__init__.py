"""Hosts and phones: their records, the agent that drives them, and virtual ones."""
