"""Django's PostgreSQL backend, made to store any JSON that SQLite does."""
