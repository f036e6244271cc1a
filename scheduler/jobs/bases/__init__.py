"""A job's base: finding its build, waiting for it, and what other runs say of the same changes."""
