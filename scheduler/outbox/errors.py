"""Why a delivery did not go through. Each message names the fix, and holds no secret."""


class Undeliverable(Exception):
    """A failure that another try cannot help until someone changes something."""


class TryLater(Exception):
    """A failure that may pass."""
