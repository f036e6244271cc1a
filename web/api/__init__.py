"""The HTTP API. Each group of routes has a file, with its forms and the JSON that it returns."""
