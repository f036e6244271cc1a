"""The mock server, and the mocks that it serves."""
