"""Reads an object as Node's `console.dir` prints it, which is not JSON."""

import re

from pydantic import JsonValue

from analysis.errors import BadInput

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\\n]|\\.)*+`"""
_TOKEN = re.compile(
    rf"(?P<key>{_STRING}|\w++): |(?P<value>{_STRING}|[\w.+-]++)|(?P<open>[{{\[])|(?P<close>[}}\]])"
)
_COLOUR = re.compile(r"\x1b\[\d*m")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def parse_node_object(text: str, where: str) -> JsonValue:
    """Returns the object that `text` starts with. Values are text, and arrays come back empty.

    Of a text of several lines, which Node prints in parts, only the first is kept.
    """
    opened: list[dict[str, JsonValue]] = []
    key = None
    for token in _TOKEN.finditer(_COLOUR.sub("", text)):
        if token["key"]:
            key = _unquoted(token["key"])
            continue
        if token["open"]:
            inner: dict[str, JsonValue] = {}
            if key:
                opened[-1][key] = inner
            opened.append(inner)
        elif token["close"]:
            closed = opened.pop()
            if not opened:
                return closed
        elif key and token["value"] not in ("undefined", "null"):
            opened[-1][key] = _unquoted(token["value"])
        key = None
    raise BadInput(f"{where}: the span is cut off.")


def _unquoted(token: str) -> str:
    if token[0] not in "'\"`":
        return token
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), token[1:-1])
