"""Names a flow's secrets, and keeps them out of what is shown."""

import html
import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, quote_plus

SECRET_PREFIX = "MAESTRO_"
SECRETS_FILE = "secrets.toml"
"""In an agent's home, with a table for each project."""
MASK = "***"
SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|otp|pin\b|credential", re.IGNORECASE)
_SHORTEST_WITHIN_WORDS = 6


def secrets_in(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the `MAESTRO_` variables, each under its name both with and without that prefix."""
    found = {name: it for name, it in environ.items() if name.startswith(SECRET_PREFIX) and it}
    return {name.removeprefix(SECRET_PREFIX): it for name, it in found.items()} | found


class SecretRedactor:
    """Masks secrets, as they are and as a URL, JSON or XML would spell them."""

    def __init__(self) -> None:
        self._spellings: set[str] = set()
        self._secrets: set[str] = set()
        self.uses = 0
        """How often a flow has taken a secret from the host, or set one itself."""

    def add(self, secret: str) -> None:
        """Masks what is known to be secret."""
        if secret := secret.strip():
            self._secrets.add(secret)
            self.uses += 1
            self.add_input(secret)

    def add_input(self, text: str) -> None:
        """Masks what a flow typed or opened, which may be secret."""
        if secret := text.strip():
            escaped = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]
            encoded = quote(secret.encode(errors="replace"), safe=""), html.escape(secret)
            form = quote_plus(secret.encode(errors="replace"))
            self._spellings |= {secret, form, *escaped, *encoded}

    def hide(self, text: str) -> str:
        return _masked(text, self._spellings)

    def shows_secret(self, xml: str) -> bool:
        """Returns whether a screen holds what is known to be secret."""
        text = html.unescape(xml)
        return _masked(text, self._secrets) != text


def _masked(text: str, spellings: Collection[str]) -> str:
    patterns = [
        re.escape(it) if len(it) >= _SHORTEST_WITHIN_WORDS else rf"(?<!\w){re.escape(it)}(?!\w)"
        for it in sorted(spellings, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), MASK, text, flags=re.IGNORECASE) if patterns else text
