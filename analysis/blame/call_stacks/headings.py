"""Tells what each column of a table of call stacks holds, from the words of its heading."""

import re

from analysis.errors import BadInput
from analysis.formats.tables import DELIMITERS, split_line
from analysis.stats.units import is_time

_HEADER_LINES = re.compile(r"(?:.{0,2000}\n?){0,50}")
_NUMBER_CELL = re.compile(r'(?:^|[,;\t|])[ "]*+[+-]?\.?\d')
_NOT_A_DURATION = r"(?!.*\b(?:start|end|begin|stamp|timestamp|date|unit|min|max)\b.*\w)"
_UNIT = r"(?:[nu\u03bcm]?s|(?:nano|micro|milli)?seconds|millis)"
# For each column, patterns for the words of its heading, the most telling first.
_HEADINGS = {
    "duration": (
        rf"{_NOT_A_DURATION}.*\b(?:response ?times?|durations?|latency|elapsed)\b",
        rf"{_NOT_A_DURATION}.*\b(?:time|runtime|rt|budget|expected|measured|value)\b(?! ?stamp)",
        rf"{_NOT_A_DURATION}(?:.* )?{_UNIT}$",
        rf"(?:max|end to end) (?:response ?time|duration|latency|time|{_UNIT})\b",
    ),
    "stack": (
        r".*(?:stack|path)(?!.*\b(?:id|depth)\b)",
        r"(?:call ?chain|frames|trace|calls?|functions?|methods?|operation|span|name)$",
    ),
    "iteration": (r"(?:iteration|run|trace ?id)(?: (?:id|no|number))?$",),
    "unit": (r"(?:time )?units?$",),
}
_UNIT_WORDS = {"millis": "ms", "micros": "us", "nanos": "ns", "secs": "s", "usec": "us"}


def find_headings(text: str) -> dict[str, str]:
    """Each column's heading, by its role. Empty if no line is a header.

    A title such as `Response times, by call stack` reads as a header, so the last one counts.
    """
    head = _HEADER_LINES.match(text)
    headings: dict[str, str] = {}
    for line in (head[0] if head else "").split("\n"):
        if headings and _NUMBER_CELL.search(line):
            break
        found = (_headings_in(line, delimiter) for delimiter in DELIMITERS)
        headings = next(filter(None, found), headings)
    return headings


def _headings_in(line: str, delimiter: str) -> dict[str, str]:
    cells = split_line(line, delimiter)
    free = {cell.strip(): " ".join(_words(cell)) for cell in cells}
    headings = {}
    for role, patterns in _HEADINGS.items():
        found = (cell for p in patterns for cell, words in free.items() if re.match(p, words))
        if heading := next(found, ""):
            headings[role] = heading
            del free[heading]
    return headings if "duration" in headings and "stack" in headings else {}


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading)
    return re.findall(r"[^\W_]+", spaced.casefold())


def unit_in(heading: str, source: str) -> str:
    words = [_UNIT_WORDS.get(word, word) for word in _words(heading)]
    unit = next(filter(is_time, reversed(words)), "")
    if not unit and (bracketed := re.search(r"[(\[](.+)[)\]]", heading)):
        raise BadInput(
            f"{source}: {bracketed[1]!r}, in the heading {heading!r}, is not a unit of time. "
            "Use ns, us, ms, s or min."
        )
    return unit
