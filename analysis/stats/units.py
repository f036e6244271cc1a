"""Converts between units of time, and between units of size."""

_NANOSECONDS = {
    name: size
    for size, names in {
        1: "ns nanosecond nanoseconds",
        10**3: "us \u03bcs microsecond microseconds",
        10**6: "ms msec millisecond milliseconds",
        10**9: "s sec second seconds",
        60 * 10**9: "min minute minutes",
    }.items()
    for name in names.split()
}
_BYTES = {"b": 1, "byte": 1, "bytes": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}


def is_time(unit: str) -> bool:
    return unit.casefold() in _NANOSECONDS


def is_convertible(unit: str) -> bool:
    return is_time(unit) or unit.casefold() in _BYTES


def conversion_factor(source: str, target: str) -> float | None:
    """What turns `source` into `target`, if anything. A blank unit is taken to be the other."""
    source, target = source.strip().casefold(), target.strip().casefold()
    if source == target or not source or not target:
        return 1.0
    for sizes in (_NANOSECONDS, _BYTES):
        if source in sizes and target in sizes:
            return sizes[source] / sizes[target]
    return None
