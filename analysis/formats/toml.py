"""Parses the TOML that people write: suites and contracts."""

import math
import re
import tomllib
from typing import Any

from analysis.errors import BadInput
from analysis.limits import MAX_TOML_CHARS, MAX_TOML_KEY_PARTS, MIB

_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
# tomllib's time and memory grow with the square of the number of parts in a.b.c.
_DEEP_KEY = re.compile(rf"(?:^|[{{\[,])(?:{_KEY_PART}\.){{{MAX_TOML_KEY_PARTS}}}", re.MULTILINE)


class _NotFinite(Exception):
    """Holds the number as it was written."""


def parse_toml(text: str, source: str, fix: str = "Correct it there.") -> dict[str, Any]:
    """Parses TOML, refusing NaN and infinity. `fix` ends the message for a syntax error."""
    if len(text) > MAX_TOML_CHARS:
        raise BadInput(
            f"{source} holds more than {MAX_TOML_CHARS // MIB} MiB, the limit for TOML. "
            "Move large mocks or tables to files of their own."
        )
    if deep := _DEEP_KEY.search(text):
        raise BadInput(
            f"{_where(text, source, deep)}: a key has more than {MAX_TOML_KEY_PARTS} parts, the "
            "limit. Put a name that has dots in double quotes."
        )
    try:
        return tomllib.loads(text, parse_float=_finite)
    except _NotFinite as error:
        written = re.escape(str(error))
        found = re.search(rf"(?:^|[=\[,])[ \t]*+{written}[ \t]*+(?:$|[,\]}}#])", text, re.MULTILINE)
        raise BadInput(
            f"{_where(text, source, found)}: {error} is not a finite number. "
            "Write one that is, or remove it."
        ) from None
    except RecursionError:
        raise BadInput(f"{source} is nested too deeply. Check that it is the right file.") from None
    except ValueError as error:
        raise BadInput(f"{source} is not valid TOML: {error}. {fix}") from None


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise _NotFinite(literal)
    return number


def _where(text: str, source: str, found: re.Match[str] | None) -> str:
    if found is None:
        return source
    line = text.count("\n", 0, found.start()) + 1
    return f"{source}, line {line}"
