"""Queues, works out and reads back the explanations of jobs."""
