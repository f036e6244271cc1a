"""Writes a log record as plain text or as JSON. No text can forge a line, or leak a secret."""

import json
import logging
import os
import re
from datetime import UTC, datetime

from analysis.errors import BadInput
from analysis.redaction import without_url_passwords

_SECRETS = re.compile(
    r"""(/login/)[\w-]{16,}          # A sign-in link.
      | (/oidc/callback/\?)\S+       # The code of a single sign-on.
      | \b(pg_)[\w-]{43}              # A token.
      | (Bearer\ )[\w.~+/=-]{16,}""",
    re.VERBOSE,
)
_BARE = re.compile(r"[\w./:@-]+", re.ASCII)


class Plain(logging.Formatter):
    """Formats text with tracebacks indented, so that only a record starts at the margin."""

    def format(self, record: logging.LogRecord) -> str:
        words = [f"{name}={_quoted(value)}" for name, value in _about(record).items()]
        if message := record.getMessage():
            words.append(f"message={_quoted(message)}" if words else _redacted(message))
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {' '.join(words)}"]
        if record.exc_info:
            traceback = _redacted(self.formatException(record.exc_info))
            lines += [f"    {line}" for line in traceback.splitlines()]
        return "\n".join(map(_printable, lines))


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            **_about(record),
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: _without_secrets(value) for name, value in fields.items()})


def chosen_format() -> type[logging.Formatter]:
    text = os.environ.get("PACEGATE_LOG_FORMAT", "").strip() or "plain"
    if not (formatter := {"plain": Plain, "json": Json}.get(text.lower())):
        raise BadInput(f"PACEGATE_LOG_FORMAT is {text!r}. Set it to plain or json.")
    return formatter


def log_events_by_default() -> None:
    """Turns the log of events on for a service. Call it before Django starts."""
    if not os.environ.get("PACEGATE_LOG_LEVEL", "").strip():
        os.environ["PACEGATE_LOG_LEVEL"] = "info"


def _about(record: logging.LogRecord) -> dict[str, object]:
    return getattr(record, "about", {})


def _quoted(value: object) -> str:
    text = _redacted(str(value))
    return text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _without_secrets(value: object) -> object:
    return _redacted(value) if isinstance(value, str) else value


def _redacted(text: str) -> str:
    text = without_url_passwords(text)
    return _SECRETS.sub(lambda found: f"{found[found.lastindex or 0]}[secret]", text)


def _printable(text: str) -> str:
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)
