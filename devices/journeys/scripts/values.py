"""JavaScript's values, conversions and operators, and the built-in functions that flows use."""

import math
import operator
import re
from collections.abc import Callable
from enum import Enum
from typing import Any
from urllib.parse import quote

from analysis.limits import MAX_FLOW_TEXT_CHARS


class Absent(Enum):
    UNDEFINED = "undefined"
    NULL = "null"


UNDEFINED = Absent.UNDEFINED
JsValue = Any
"""An `Absent`, a bool, a float, a str, or a list or dict of these."""
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_FRACTION_DIGITS = 11


def to_text(value: JsValue) -> str:
    if isinstance(value, Absent):
        return str(value.value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else repr(value)
    if isinstance(value, list):
        return _join(value)
    return value if isinstance(value, str) else "[object Object]"


def to_number(value: JsValue) -> float:
    if isinstance(value, bool | float):
        return float(value)
    text = "" if value is Absent.NULL else to_text(value).strip()
    return float(text or 0) if not text or _NUMBER.fullmatch(text) else math.nan


def is_truthy(value: JsValue) -> bool:
    if isinstance(value, float):
        return value != 0 and not math.isnan(value)
    return isinstance(value, list | dict) or (not isinstance(value, Absent) and bool(value))


def type_of(value: JsValue) -> str:
    names = {bool: "boolean", float: "number", str: "string"}
    return "undefined" if value is UNDEFINED else names.get(type(value), "object")


def check_length(length: float) -> None:
    if length > MAX_FLOW_TEXT_CHARS:
        raise OverflowError


def _identical(left: JsValue, right: JsValue) -> bool:
    if isinstance(left, list | dict):
        return left is right
    return type(left) is type(right) and bool(left == right)


def _equal(left: JsValue, right: JsValue) -> bool:
    if isinstance(left, Absent) or isinstance(right, Absent):
        return type(left) is type(right)
    if type(left) is type(right):
        return _identical(left, right)
    return to_number(left) == to_number(right)


def _add(left: JsValue, right: JsValue) -> JsValue:
    if isinstance(left, str | list | dict) or isinstance(right, str | list | dict):
        return to_text(left) + to_text(right)
    return to_number(left) + to_number(right)


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.inf


def _numeric(apply: Callable[[float, float], float]) -> Callable[[JsValue, JsValue], float]:
    return lambda left, right: apply(to_number(left), to_number(right))


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[JsValue, JsValue], bool]:
    def ordered(left: JsValue, right: JsValue) -> bool:
        if isinstance(left, str) and isinstance(right, str):
            return compare(left, right)
        return compare(to_number(left), to_number(right))

    return ordered


def _int(value: JsValue) -> int:
    return 0 if math.isnan(number := to_number(value)) else int(number)


def _parse_float(value: JsValue) -> float:
    return float(found[0]) if (found := _NUMBER.match(to_text(value).strip())) else math.nan


def _parse_int(value: JsValue, radix: JsValue = 10.0) -> float:
    base = _int(radix) or 10
    found = re.match(rf"[+-]?[{_DIGITS[:base]}]+", to_text(value).strip().lower())
    return float(int(found[0], base)) if found else math.nan


def _to_string(value: JsValue, radix: JsValue = 10.0) -> str:
    if (base := _int(radix)) == 10 or not isinstance(value, float):
        return to_text(value)
    if not 2 <= base <= len(_DIGITS):
        raise ValueError
    scaled, digits = int(abs(value) * float(base**_FRACTION_DIGITS)), ""
    if value.is_integer():
        scaled = int(abs(value)) * base**_FRACTION_DIGITS
    while scaled or len(digits) <= _FRACTION_DIGITS:
        scaled, digit = divmod(scaled, base)
        digits = _DIGITS[digit] + digits
    whole, fraction = digits[:-_FRACTION_DIGITS], digits[-_FRACTION_DIGITS:].rstrip("0")
    return "-" * (value < 0) + whole + (f".{fraction}" if fraction else "")


def _substring(text: str, start: JsValue, end: JsValue = UNDEFINED) -> str:
    low, high = sorted((max(_int(start), 0), len(text) if end is UNDEFINED else max(_int(end), 0)))
    return text[low:high]


def _slice(items: JsValue, start: JsValue = 0.0, end: JsValue = UNDEFINED) -> JsValue:
    return items[_int(start) : None if end is UNDEFINED else _int(end)]


def _pad_start(text: str, length: JsValue, fill: JsValue = " ") -> str:
    check_length(missing := max(_int(length) - len(text), 0))
    return (to_text(fill) * (missing // max(len(to_text(fill)), 1) + 1))[:missing] + text


def _repeat(text: str, count: JsValue) -> str:
    check_length(len(text) * _int(count))
    return str.__mul__(text, _int(count))


def _replace_all(text: str, old: str, new: JsValue) -> str:
    check_length(text.count(old) * len(to_text(new)))
    return text.replace(old, to_text(new))


def _join(items: list[JsValue], separator: JsValue = ",") -> str:
    parts, length = [], 0
    for item in items:
        parts.append("" if isinstance(item, Absent) else to_text(item))
        check_length(length := length + len(parts[-1]) + len(to_text(separator)) + 1)
    return to_text(separator).join(parts)


def _rounding(apply: Callable[[float], int]) -> Callable[[JsValue], float]:
    return lambda it: float(apply(n)) if math.isfinite(n := to_number(it)) else n


BINARY: dict[str, Callable[[JsValue, JsValue], JsValue]] = {
    "===": _identical,
    "!==": lambda left, right: not _identical(left, right),
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "+": _add,
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(_divide),
    "%": _numeric(lambda left, right: math.fmod(left, right) if right else math.nan),
}
UNARY: dict[str, Callable[[JsValue], JsValue]] = {
    "!": lambda it: not is_truthy(it),
    "-": lambda it: -to_number(it),
    "+": to_number,
    "typeof": type_of,
}
FUNCTIONS: dict[str, Callable[..., JsValue]] = {
    "Boolean": is_truthy,
    "Number": to_number,
    "String": to_text,
    "isNaN": lambda it: math.isnan(to_number(it)),
    "parseInt": _parse_int,
    "parseFloat": _parse_float,
    "encodeURIComponent": lambda it: quote(to_text(it), safe="!*'()"),
    "relativePoint": lambda *at: ",".join(f"{math.ceil(to_number(it) * 100)}%" for it in at),
    "console.log": lambda *_: UNDEFINED,
    "Math.abs": lambda it: abs(to_number(it)),
    "Math.ceil": _rounding(math.ceil),
    "Math.floor": _rounding(math.floor),
    "Math.round": _rounding(lambda it: math.floor(it + 0.5)),
    "Math.max": lambda *values: max(map(to_number, values)),
    "Math.min": lambda *values: min(map(to_number, values)),
}
METHODS: dict[str, Callable[..., JsValue]] = {
    "charAt": lambda text, at: _substring(text, at, to_number(at) + 1),
    "endsWith": lambda text, part: text.endswith(to_text(part)),
    "includes": lambda whole, part: (to_text(part) if isinstance(whole, str) else part) in whole,
    "indexOf": lambda text, part: float(text.find(to_text(part))),
    "join": _join,
    "padStart": _pad_start,
    "repeat": _repeat,
    "replace": lambda text, old, new: text.replace(old, to_text(new), 1),
    "replaceAll": _replace_all,
    "slice": _slice,
    "split": lambda text, separator: text.split(separator) if separator else list(text),
    "startsWith": lambda text, part: text.startswith(to_text(part)),
    "substring": _substring,
    "toFixed": lambda number, digits=0.0: f"{number:.{min(_int(digits), 100)}f}",
    "toLowerCase": str.lower,
    "toString": _to_string,
    "toUpperCase": str.upper,
    "trim": str.strip,
}
