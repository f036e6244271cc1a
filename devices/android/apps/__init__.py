"""Installs, starts, tests and records the apps on a phone."""
