"""Compares JSON by meaning: key order is nothing, 1 is 1.0, and true is not 1."""

import json
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from analysis.limits import MAX_CALL_NESTING

_Path = tuple[str, ...]


class TooDeep(Exception):
    """JSON is nested past MAX_CALL_NESTING, the limit that lets this module recurse."""


def canonical(value: JsonValue, room: int = MAX_CALL_NESTING) -> JsonValue:
    """The one form of all the values that mean the same."""
    if isinstance(value, dict | list) and room == 0:
        raise TooDeep
    if isinstance(value, dict):
        return {key: canonical(value[key], room - 1) for key in sorted(value)}
    if isinstance(value, list):
        return [canonical(item, room - 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def key_of(value: JsonValue) -> str:
    """Returns text that is equal for equal canonical values. Python's own == takes true for 1."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def distinct(values: Iterable[JsonValue]) -> list[JsonValue]:
    """Returns each value once, in an order that does not depend on the order given."""
    by_key = {key_of(value): value for value in values}
    return [by_key[key] for key in sorted(by_key)]


def without(value: JsonValue, fields: tuple[str, ...], path: str = "") -> JsonValue:
    """Removes fields: keys at any depth, or keys joined by dots. Arrays add nothing to a path."""
    if not fields:
        return value
    if isinstance(value, list):
        return [without(item, fields, path) for item in value]
    if not isinstance(value, dict):
        return value
    endings = tuple(f".{field}" for field in fields)
    return {
        key: without(item, fields, f"{path}.{key}")
        for key, item in value.items()
        if not f"{path}.{key}".endswith(endings)
    }


def differing_fields(one: JsonValue, other: JsonValue, path: _Path = ()) -> Iterator[str]:
    """Yields the fields in which two values differ, named as `without` takes them."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in sorted(one.keys() | other.keys()):
            if key in one and key in other:
                yield from differing_fields(one[key], other[key], (*path, key))
            else:
                yield ".".join((*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for pair in zip(one, other, strict=True):
            yield from differing_fields(*pair, path)
    elif path and key_of(one) != key_of(other):
        yield ".".join(path)
