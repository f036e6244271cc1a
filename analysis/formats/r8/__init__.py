"""Reads R8's `mapping.txt`, and restores obfuscated names with it."""
