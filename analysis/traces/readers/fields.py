"""Typed access to the JSON of a trace file, at a fraction of the cost of a model per span."""

import reprlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.traces.spans import NS_PER_US

_MAX_TIME_NS = 2**64
_EPOCH = datetime.fromtimestamp(0, UTC)


class Fields:
    """A JSON object. A null is the same as an absent field, and a wrong type is bad input."""

    __slots__ = ("values", "where")

    def __init__(self, value: JsonValue, where: str) -> None:
        if not isinstance(value, dict):
            raise BadInput(f"{where} is {reprlib.repr(value)}. It should be an object.")
        self.values = value
        self.where = where

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, str):
            return value
        if isinstance(value, dict | list):
            self.refuse(key, "text")
        return "" if value is None else str(value)

    def name(self, key: str) -> str:
        """Returns a text that many spans repeat, and keeps only one copy of it."""
        return sys.intern(self.text(key))

    def required(self, key: str) -> str:
        return self.text(key) or self.refuse(key, "given")

    def time_ns(self, key: str, unit_ns: int = 1) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        # JSON writers quote 64-bit integers, which a float would round.
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value) if value.isdecimal() else float(value)
        if isinstance(value, bool) or not isinstance(value, int | float):
            self.refuse(key, "a number")
        if not abs(value) * unit_ns < _MAX_TIME_NS:
            self.refuse(key, "a time that fits 64 bits of nanoseconds")
        return int(value) * unit_ns + round((value - int(value)) * unit_ns)

    def duration_ns(self, key: str, unit_ns: int) -> int | None:
        """Returns a duration, or None for a negative one, which marks work that had not ended."""
        duration_ns = self.time_ns(key, unit_ns)
        return None if duration_ns is None or duration_ns < 0 else duration_ns

    def iso_time_ns(self, key: str) -> int | None:
        """Returns the time since 1970. One that names no zone is taken as UTC."""
        if not (text := self.text(key)):
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            self.refuse(key, "an ISO 8601 time")
        since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
        return since_epoch // timedelta(microseconds=1) * NS_PER_US

    def child(self, key: str) -> "Fields":
        value = self.values.get(key)
        return Fields({} if value is None else value, f"{self.where}, {key}")

    def children(self, key: str) -> Iterator["Fields"]:
        return each(self.items(key), f"{self.where}, {key}")

    def items(self, key: str) -> list[JsonValue]:
        items = self.values.get(key)
        if items is not None and not isinstance(items, list):
            self.refuse(key, "a list")
        return items or []

    def refuse(self, key: str, expected: str) -> NoReturn:
        value = self.values.get(key)
        found = "missing" if value is None else reprlib.repr(value)
        raise BadInput(f"{self.where}: {key} is {found}. It should be {expected}.")


def each(items: list[JsonValue], where: str) -> Iterator[Fields]:
    return (Fields(item, f"{where} item {number}") for number, item in enumerate(items, start=1))


def elapsed_ns(start_ns: int | None, end_ns: int | None) -> int | None:
    if start_ns is None or end_ns is None or end_ns < start_ns:
        return None
    return end_ns - start_ns
