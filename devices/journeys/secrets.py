"""Takes a flow's secrets from the host's environment, and keeps them out of what is shown."""

import html
import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

SECRET_PREFIX = "MAESTRO_"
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

    def add(self, secret: str) -> None:
        if secret := secret.strip():
            escaped = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]
            encoded = quote(secret.encode(errors="replace"), safe=""), html.escape(secret)
            form = quote_plus(secret.encode(errors="replace"))
            self._spellings |= {secret, form, *escaped, *encoded}

    def hide(self, text: str) -> str:
        patterns = [
            re.escape(it) if len(it) >= _SHORTEST_WITHIN_WORDS else rf"(?<!\w){re.escape(it)}(?!\w)"
            for it in sorted(self._spellings, key=len, reverse=True)
        ]
        return re.sub("|".join(patterns), MASK, text, flags=re.IGNORECASE) if patterns else text
