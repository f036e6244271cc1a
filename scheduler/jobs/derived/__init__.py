"""Jobs that the server makes from earlier ones."""
