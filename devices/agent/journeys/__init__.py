"""Runs Maestro flows on a phone, and times the app by the phone's own clock."""
