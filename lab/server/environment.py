"""Reads the server's settings from the environment, and names the one that is wrong."""

import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from analysis.errors import BadInput
from analysis.redaction import shown_url
from devices.host.home import pacegate_home

DATABASE_FILE = "pacegate.sqlite3"
_POSTGRESQL = ("postgres", "postgresql")
# Left alone, libpq waits for hours on a machine that has vanished.
_NOTICE_A_LOST_SERVER = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


def prepared_home() -> Path:
    home = pacegate_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "uploads").mkdir(exist_ok=True)
        if not database_url() and not (home / DATABASE_FILE).exists():
            # It holds the sessions, and SQLite would let every user read it.
            (home / DATABASE_FILE).touch(mode=0o600)
    except OSError as error:
        raise BadInput(
            f"Cannot keep the lab's files in {home}: {error.strerror}. "
            "Set PACEGATE_HOME to a folder that you can write to."
        ) from error
    return home


def secret_key(home: Path) -> str:
    """Returns the configured secret, or one that is generated once for its owner's eyes."""
    if configured := os.environ.get("PACEGATE_SECRET_KEY"):
        return configured
    path = home / "secret-key"
    try:
        if not path.exists():
            # A temporary file has mode 600. A link appears whole, and fails if another process won.
            with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                os.link(draft.name, path)
        key = path.read_text().strip()
    except OSError as error:
        raise BadInput(
            f"Cannot use the secret key in {path}: {error.strerror}. Run this as the user that "
            "runs the server, or set PACEGATE_SECRET_KEY."
        ) from error
    if not key:
        raise BadInput(f"{path} is empty. Put the lab's key back, or remove it to get a new one.")
    return key


def database_url() -> str:
    return os.environ.get("DATABASE_URL", "").strip()


def postgresql_database(url: str) -> dict[str, Any]:
    """Returns Django's settings for it. No error repeats the URL, which holds a password."""
    database: dict[str, Any] = {}
    with suppress(ValueError):
        parts = urlsplit(url)
        # A stray / or @ in a password would put the rest of it in the host or the name.
        if parts.scheme in _POSTGRESQL and "@" not in parts.path + parts.fragment:
            database |= dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True)
    if not database.get("NAME"):
        raise BadInput(
            "DATABASE_URL does not name a PostgreSQL database. Write it as "
            "postgres://USER:PASSWORD@HOST:5432/NAME, with any @ / ? # or % in the password "
            "percent-encoded, or unset it to use SQLite."
        )
    database["OPTIONS"] = _NOTICE_A_LOST_SERVER | database.get("OPTIONS", {})
    return database | {"ENGINE": "lab.postgresql"}


def redis_url() -> str:
    url = os.environ.get("REDIS_URL", "").strip()
    if url and not _is_redis(url):
        raise BadInput(
            "REDIS_URL does not name a Redis server. Write it as redis://:PASSWORD@HOST:6379/0, or "
            "rediss:// for TLS, with any @ / ? # or % in the password percent-encoded."
        )
    return url


def _is_redis(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("redis", "rediss")
            and bool(parts.hostname)
            and parts.port != 0
            and (parts.path.lstrip("/") or "0").isdecimal()
            and "@" not in parts.query + parts.fragment
        )
    except ValueError:
        return False


def trusted_proxies() -> list[IPv4Network | IPv6Network]:
    text = os.environ.get("PACEGATE_TRUSTED_PROXIES", "")
    try:
        return [ip_network(entry, strict=False) for entry in text.replace(",", " ").split()]
    except ValueError as error:
        raise BadInput(
            f"PACEGATE_TRUSTED_PROXIES is {text!r}. Set it to addresses or networks, "
            "such as 127.0.0.1,10.0.0.0/24."
        ) from error


def log_level() -> str:
    text = os.environ.get("PACEGATE_LOG_LEVEL", "").strip() or "warning"
    if text.upper() not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise BadInput(f"PACEGATE_LOG_LEVEL is {text!r}. Set it to debug, info, warning or error.")
    return text.upper()


def positive_integer(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise BadInput(f"{name} is {text!r}. Set it to a whole number above 0, such as {default}.")
    return int(text)


def whole_number(name: str, default: int) -> int:
    """Reads a setting that 0 turns off."""
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) >= 10**9:
        raise BadInput(f"{name} is {text!r}. Set it to a whole number, such as {default}, or to 0.")
    return int(text)


def hour(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) > 23:
        raise BadInput(f"{name} is {text!r}. Set it to an hour from 0 to 23, such as {default}.")
    return int(text)


def public_url() -> str:
    """Returns the server's address in lower case, as a browser names its origin."""
    url = os.environ.get("PACEGATE_PUBLIC_URL", "").strip().rstrip("/")
    if url and not _is_origin(url):
        raise BadInput(
            f"PACEGATE_PUBLIC_URL is {shown_url(url)!r}. Set it to the server's address with no "
            "user and no path, such as https://pacegate.example.com."
        )
    return url.lower()


def _is_origin(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and not parts.path
            and set(url).isdisjoint("?#@ ")
        )
    except ValueError:
        return False
