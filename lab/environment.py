"""Reads the server's settings from the environment, and names the one that is wrong."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from analysis.errors import BadInput
from devices.home import pacegate_home

DATABASE_FILE = "pacegate.sqlite3"


def prepared_home() -> Path:
    home = pacegate_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "uploads").mkdir(exist_ok=True)
        if not (home / DATABASE_FILE).exists():
            # It holds the sessions, and SQLite would let every user read it.
            (home / DATABASE_FILE).touch(mode=0o600)
    except OSError as error:
        raise BadInput(
            f"Cannot keep the lab's files in {home}: {error.strerror}. "
            "Set PACEGATE_HOME to a folder that you can write to."
        ) from error
    return home


def secret_key(home: Path) -> str:
    """The configured secret, or one that is generated once and that only its owner can read."""
    if configured := os.environ.get("PACEGATE_SECRET_KEY"):
        return configured
    path = home / "secret-key"
    if not path.exists():
        # A temporary file has mode 600. A link appears whole, and fails if another process won.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def positive_integer(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise BadInput(f"{name} is {text!r}. Set it to a whole number above 0, such as {default}.")
    return int(text)


def whole_number(name: str, default: int) -> int:
    """For a setting that 0 turns off."""
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) >= 10**9:
        raise BadInput(f"{name} is {text!r}. Set it to a whole number, such as {default}, or to 0.")
    return int(text)


def public_url() -> str:
    url = os.environ.get("PACEGATE_PUBLIC_URL", "").strip().rstrip("/")
    if url and not _is_origin(url):
        raise BadInput(
            f"PACEGATE_PUBLIC_URL is {url!r}. Set it to the server's address with no path, "
            "such as https://pacegate.example.com."
        )
    return url


def _is_origin(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.path
