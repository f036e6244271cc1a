"""Reads the phone's clock and an app's CPU time from /proc, which the app does not notice."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from shlex import quote

TICK_MS = 10

_UPTIME = re.compile(r"(\d+)\.(\d\d) \d+\.\d+")
# The name can hold spaces and brackets. User and system time are fields 14 and 15.
_STAT = re.compile(r"(\d+) \(.*\) \S(?: -?\d+){10} (\d+) (\d+) .*")


@dataclass(frozen=True)
class CpuReading:
    at_ns: int
    """Since boot, as in a trace, but rounded down to 10 ms."""
    ticks: Mapping[int, int]
    """Of each of the app's processes."""

    def ticks_since(self, earlier: "CpuReading") -> int:
        return sum(max(0, now - earlier.ticks.get(pid, 0)) for pid, now in self.ticks.items())


def read_script(package: str, pids: Collection[int] = ()) -> str:
    """Returns a script for one reading. Without `pids` it searches every process, which is slow."""
    pattern = quote(f"^{re.escape(package)}([: ]|$)")
    which = " ".join(map(str, pids)) or f"$(pgrep -f {pattern})"
    return f"cat /proc/uptime; for pid in {which}; do cat /proc/$pid/stat; done"


def parse_readings(output: str) -> list[CpuReading]:
    readings: list[tuple[int, dict[int, int]]] = []
    for line in output.splitlines():
        if uptime := _UPTIME.fullmatch(line):
            readings.append((int(uptime[1] + uptime[2]) * 10**7, {}))
        elif readings and (stat := _STAT.fullmatch(line)):
            readings[-1][1][int(stat[1])] = int(stat[2]) + int(stat[3])
    return [CpuReading(*reading) for reading in readings]
