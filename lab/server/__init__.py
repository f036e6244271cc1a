"""Starts and runs the server: its environment, web server, background tasks and logs."""
