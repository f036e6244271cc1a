"""Traces: one model of spans, its readers, and what changed between two sides."""
