"""The one error that every layer may show to a user as it is."""


class BadInput(Exception):
    """Something the user gave cannot be used. The message names the cause and the fix."""


class CommandNeeded(BadInput):
    """Bad input that a command puts right. Its arguments are the reason and the command."""

    def __str__(self) -> str:
        return " ".join(self.args)
