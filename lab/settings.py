"""Django settings."""

SECRET_KEY = ""
