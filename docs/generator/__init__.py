"""Writes docs/reference/ and the suite's JSON schema from the code. Run `make reference`."""
