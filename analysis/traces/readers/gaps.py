"""Finds the times in which an ftrace recording lost events.

Each CPU has its own buffer, and a thread moves between CPUs. So while one CPU's events are
missing, any thread's begins and ends may be.
"""

from bisect import bisect_right
from collections.abc import Iterable


class Gaps:
    """Open intervals of time, in ns, between which the recording is whole."""

    def __init__(self, intervals: Iterable[tuple[int, int]]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start_ns, end_ns in sorted(intervals):
            if self._ends and start_ns < self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end_ns)
            else:
                self._starts.append(start_ns)
                self._ends.append(end_ns)

    def intervals(self) -> list[tuple[int, int]]:
        return list(zip(self._starts, self._ends, strict=True))

    def passed(self, at_ns: int) -> int | None:
        """Returns how many gaps lie before this time, or None if it is inside one."""
        count = bisect_right(self._ends, at_ns)
        return None if count < len(self._starts) and self._starts[count] < at_ns else count


class Losses:
    """Follows each CPU's events in order. A loss lasts from one that was kept to the next."""

    def __init__(self) -> None:
        self.reported = False
        self._last_ns: dict[int, int] = {}
        self._open_until_ns: dict[int, int] = {}
        self._intervals: list[tuple[int, int]] = []

    def lose(self, cpu: int) -> None:
        self.reported = True
        self._open_until_ns[cpu] = max(self._last_ns.values(), default=0) + 1

    def lose_on_every_cpu(self) -> None:
        for cpu in self._last_ns:
            self.lose(cpu)

    def keep(self, cpu: int, first_ns: int, last_ns: int, previous_ns: int = 0) -> None:
        """Notes a run of events. `previous_ns` is the event before it, if the recorder says."""
        kept_ns = self._last_ns.get(cpu)
        if self._open_until_ns.pop(cpu, None):
            self._intervals.append((min(kept_ns or 0, first_ns), first_ns))
        elif kept_ns is None and previous_ns:
            # A ring buffer overwrote this CPU's first events.
            self._intervals.append((0, previous_ns))
        self._last_ns[cpu] = last_ns

    def gaps(self) -> Gaps:
        still_open = ((self._last_ns.get(cpu, 0), ns) for cpu, ns in self._open_until_ns.items())
        return Gaps([*self._intervals, *still_open])
