"""All HTTP: the API, the pages, accounts and tokens."""
