"""The one error that every layer may show to a user as it is."""


class BadInput(Exception):
    """Something the user gave cannot be used. The message names the cause and the fix."""
