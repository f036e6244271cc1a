"""Carries builds from the server and results back to it, by way of the host's disk."""
