"""Puts the parts of a JSON schema into words."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from docs.generator.markdown import codes

Schema = Mapping[str, Any]

_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}
_FORMATS = {"binary": "file", "date-time": "time", "uri": "URL"}
_COLUMN_SIZE = 2**31 - 1
"""A bound this large is a database column's, and tells a reader nothing."""


def references(schema: object) -> Iterator[str]:
    """Yields the name of each definition that the schema refers to."""
    yield from re.findall(r'"\$ref": "[^"]*/([^"/]+)"', json.dumps(schema))


def description(schema: Schema) -> str:
    """Returns the description, without the list of choices that drf-spectacular appends."""
    text = schema.get("description") or schema.get("items", {}).get("description", "")
    return re.sub(r"^\* `.*", "", text, flags=re.MULTILINE).strip()


def type_name(schema: Schema, definitions: Schema, link: Callable[[str], str]) -> str:
    """Returns the type in words. `link` names a definition that has keys of its own."""

    def named(part: Schema) -> str:
        if "$ref" in part:
            name = part["$ref"].rpartition("/")[2]
            return link(name) if "properties" in definitions[name] else named(definitions[name])
        if options := part.get("anyOf") or part.get("oneOf") or part.get("allOf"):
            return " or ".join(dict.fromkeys(map(named, options)))
        if "enum" in part:
            return codes(
                it if isinstance(it, str) and it else json.dumps(it) for it in part["enum"]
            )
        if isinstance(kind := part.get("type", "any"), list):
            return " or ".join(named({**part, "type": it}) for it in kind)
        if kind == "null":
            return "null"
        if kind == "array":
            return f"list of {named(part['items'])}" if "items" in part else "list"
        if kind == "object":
            values = [*part.get("patternProperties", {}).values(), part.get("additionalProperties")]
            return f"map of {named(values[0])}" if isinstance(values[0], dict) else "object"
        return _FORMATS.get(part.get("format"), kind) + _bounds(part)

    return named(schema)


def _bounds(schema: Schema) -> str:
    given = {word: schema[key] for key, word in _BOUNDS.items() if key in schema}
    return "".join(f" {word} {it:,.10g}" for word, it in given.items() if abs(it) < _COLUMN_SIZE)
