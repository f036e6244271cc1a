"""Why a delivery did not go through. Each message names the fix, and holds no secret."""


class Refused(Exception):
    """Trying again cannot help until someone changes something."""


class Unavailable(Exception):
    """It may work later."""
