"""Which way is better for a metric, judged from its name and unit."""

import re
from functools import lru_cache

from analysis.stats.policy import Direction
from analysis.stats.units import is_time

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_HIGHER = re.compile(
    r"\b(fps|qps|rps|tps|iops|[kmg]?bps|throughput|bandwidth|frame ?rate|hit (rate|ratio)|score"
    r"|success rate|per (s|ms|sec|second|min|minute))\b"
)
_HARM = re.compile(
    r"\b(jank|janky|drop|drops|dropped|missed|slow|frozen|errors?|failures?|faults?|crashes"
    r"|allocations?|allocated|gcs?|wakeups?|latency)\b"
)
_COST = re.compile(
    r"\b(time|ms|ns|us|cpu|hitch(es)?|stalls?|drain|energy|power|m?ah|m?wh?|m?j|leaks?|misses"
    r"|recompositions?|renders?|layouts?|invalidations?|retries|timeouts?)\b"
)
_NEITHER = re.compile(r"(gfx )?(total )?(frame (total )?count|frames)|iterations?( count)?")


@lru_cache(maxsize=4096)
def direction_of(metric: str, unit: str = "") -> Direction:
    """Guesses which way is better: lower, but for rates of useful work and counts of frames."""
    name = _words(metric)
    if _NEITHER.fullmatch(name):
        return Direction.NONE
    if _HARM.search(name):
        return Direction.LOWER
    if _is_cost_rate(f"{name} {_words(unit)}"):
        return Direction.LOWER
    if _HIGHER.search(_words(unit)):
        return Direction.HIGHER
    # "scoreScreenMs" is a duration, but "rowsPerSecond" is a rate whatever its unit says.
    if is_time(unit or name.rpartition(" ")[2]) and " per " not in name:
        return Direction.LOWER
    return Direction.HIGHER if _HIGHER.search(name) else Direction.LOWER


def _is_cost_rate(words: str) -> bool:
    """Whether it is a rate of something that is spent, such as milliseconds per second."""
    spent, per, _ = words.partition(" per ")
    return bool(per and _COST.search(spent))


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.replace("/", " per "))).lower()
