"""One measurement from a user's phone, and the checks that it passes on the way in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from analysis.errors import BadInput
from analysis.formats.telemetry import DURATION
from analysis.limits import MAX_FIELD_VALUE
from analysis.stats.units import conversion_factor, is_time

_ON = frozenset({"", "on", "true", "1", "yes", "enabled"})
_OFF = frozenset({"off", "false", "0", "no", "disabled", "none", "null"})
_CONTROLS = frozenset({"control", "baseline", "holdout", "default"})
_LEAST_SHARE_OF_A_CONTROL = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class FieldSample:
    scenario: str
    value: float
    metric: str = DURATION
    unit: str = "ms"
    version: str = ""
    flags: tuple[str, ...] = ()
    """Those that are on, sorted. One with a variant is `name=variant`."""
    device_model: str = ""
    os_version: str = ""
    install: str = ""
    """What tells one install from another. It is never stored."""
    time: datetime | None = None


def in_stored_unit(value: float, unit: str, metric: str, where: str) -> tuple[float, str]:
    """Converts a time to ms and a size to bytes. Raises for a value that no sketch can hold."""
    if is_time(unit) or (not unit and metric == DURATION):
        stored = "ms"
    else:
        stored = "bytes" if unit and conversion_factor(unit, "bytes") else unit
    converted = value * (conversion_factor(unit, stored) or 1)
    if not 0 <= converted <= MAX_FIELD_VALUE:
        raise BadInput(f"{where}: the value {value:g} is negative or too large.")
    return converted, stored


def parse_flags(text: str) -> tuple[str, ...]:
    """Returns the flags that are on in a list such as `a;b`, `a=true, b=false` or `{"a":true}`."""
    flags = set()
    for item in re.split(r"[,;|]", re.sub(r"""[\[\]{}"']""", "", text)):
        for word in re.sub(r"\s*[=:]\s*", "=", item).split():
            name, _, state = word.partition("=")
            if name and state.lower() not in _OFF | _CONTROLS:
                flags.add(name if state.lower() in _ON else word)
    return tuple(sorted(flags))


def baseline_flags(flag: str, samples: Mapping[tuple[str, ...], int]) -> set[tuple[str, ...]]:
    """Returns the sets of flags to compare a flag with, given each set's number of samples.

    Its other variants count only where next to nobody has it off, since a faster one would make
    the rest look slow.
    """
    name = flag.partition("=")[0]
    without = {flags for flags in samples if flag not in flags}
    off = {flags for flags in without if all(it.partition("=")[0] != name for it in flags)}
    on = sum(count for flags, count in samples.items() if flag in flags)
    return off if sum(samples[it] for it in off) >= _LEAST_SHARE_OF_A_CONTROL * on else without


def os_release(text: str) -> str:
    """Returns one spelling for `14`, `14.0` and `Android 14`, so that they compare as alike."""
    return re.sub(r"(?i)^android\s*|(?:\.0)+$", "", text.strip())
