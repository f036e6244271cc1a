"""Puts the builds on the phone, and compiles them as their users would have them."""
