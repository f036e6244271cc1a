"""Finds the starts of apps in a system trace, and the main thread of each."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple, cast

from analysis.traces.readers.process_names import as_process_of
from analysis.traces.spans import NS_PER_MS, Span, walk
from analysis.traces.threads.states import Schedule, ThreadState
from analysis.traces.threads.system_trace import SystemTrace
from analysis.values import Value

StartKind = Literal["cold", "warm", "hot"]

LAUNCHING = "launching: "

# From Android 13, ActivityMetricsLogger says how each `launchingActivity#ID` ended.
_RESULT = re.compile(r"(launchingActivity#\d+):(completed|canceled|failed)-?([\w-]*):?(.*)")
# What ActivityThread does first in each kind of start, the coldest kind first.
_FIRST_STEPS: dict[str, StartKind] = {
    "bindApplication": "cold",
    "activityStart": "warm",
    "activityResume": "hot",
}


class AppStart(NamedTuple):
    package: str
    kind: StartKind | None
    start_ns: int
    end_ns: int
    tid: int | None
    """Of its main thread."""


class StateTimes(Value):
    """In a cold start they add up to less than the whole, which begins before the process does."""

    running_ms: float | None = None
    runnable_ms: float | None = None
    sleeping_ms: float | None = None
    io_ms: float | None = None


class StartSummary(Value):
    package: str
    kind: StartKind | None
    duration_ms: float
    main_thread: StateTimes


def summarise_starts(system: SystemTrace) -> list[StartSummary]:
    schedule = Schedule(system)
    return [
        StartSummary(
            package=start.package,
            kind=start.kind,
            duration_ms=_ms(start.end_ns - start.start_ns),
            main_thread=_state_times(start, system, schedule),
        )
        for start in find_starts(system, schedule)
    ]


def find_starts(system: SystemTrace, schedule: Schedule) -> list[AppStart]:
    """Returns the starts that finished, in order. One activity opening another is no start."""
    threads = _MainThreads(system, schedule)
    return [threads.start(*launch) for launch in _launches(system)]


def started_packages(system: SystemTrace) -> set[str]:
    return {package for package, _, _ in _launches(system)}


def alive_from_ns(start: AppStart, schedule: Schedule) -> int:
    """Returns when the main thread began. Without the task events, its first event tells."""
    if start.kind != "cold" or start.tid is None:
        return start.start_ns
    events_ns = schedule.states_of(start.tid).at_ns[1:]
    return min(max(start.start_ns, int(events_ns[0]) if len(events_ns) else 0), start.end_ns)


def _launches(system: SystemTrace) -> Iterator[tuple[str, str, Span]]:
    """Yields each start's package, its kind if Android names one, and its span."""
    results = {it[1]: it for it in map(_RESULT.fullmatch, system.launch_results) if it}
    ended = [span for span in system.launches if span.duration_ns]
    named = [span for span in ended if span.name.startswith(LAUNCHING)]
    begins_ns = [span.start_ns for span in named]
    found = {span: (span.name.removeprefix(LAUNCHING).strip(), "") for span in named}
    for outer in ended:
        if not (result := results.get(outer.name)):
            continue
        _, outcome, kind, package = result.groups()
        within = named[
            bisect_left(begins_ns, outer.start_ns) : bisect_left(begins_ns, outer.end_ns)
        ]
        own = [span for span in within if span.name == LAUNCHING + package]
        if outcome != "completed" or kind == "same-process":
            for span in own[:1]:
                found.pop(span, None)
        else:
            found[(own or within or [outer])[0]] = package, kind
    for span in sorted(found, key=lambda it: it.start_ns):
        yield *found[span], span


class _MainThreads:
    def __init__(self, system: SystemTrace, schedule: Schedule) -> None:
        self._system, self._schedule = system, schedule
        self._named = cache(partial(processes_of, system))

    def start(self, package: str, named_kind: str, span: Span) -> AppStart:
        first, last = (bisect_left(self._steps, (ns,)) for ns in (span.start_ns, span.end_ns))
        steps: dict[int, set[str]] = defaultdict(set)
        for _, pid, name in self._steps[first:last]:
            steps[pid].add(name)
        tid = self._by_steps(package, steps) or self._by_name(package, span)
        kinds = (kind for name, kind in _FIRST_STEPS.items() if name in steps.get(tid or 0, ()))
        kind = cast(StartKind, named_kind) if named_kind in _FIRST_STEPS.values() else None
        if span.start_ns <= self._system.births_ns.get(tid or 0, -1):
            kind = kind or "cold"
        return AppStart(package, kind or next(kinds, None), span.start_ns, span.end_ns, tid)

    @cached_property
    def _steps(self) -> list[tuple[int, int, str]]:
        return sorted(
            (span.start_ns, owner.pid, span.name)
            for root, owner in self._system.owners.items()
            if owner.tid == owner.pid
            for span in walk([root])
            if span.name in _FIRST_STEPS
        )

    def _by_steps(self, package: str, steps: dict[int, set[str]]) -> int | None:
        """Returns the process that resumed the activity, whatever its manifest named it."""
        name_of = self._system.process_name
        resumed = [tid for tid, names in steps.items() if "activityResume" in names]
        own = [tid for tid in resumed if as_process_of(package, name_of(tid))]
        if own or package in self._named(package).values():
            return own[-1] if own else None
        return resumed[0] if len(resumed) == 1 else None

    def _by_name(self, package: str, span: Span) -> int | None:
        """Returns the busiest process of that name, as the one before it may have been killed."""

        def running_ns(tid: int) -> int:
            times = self._schedule.states_of(tid).during(span.start_ns, span.end_ns)
            return times.get(ThreadState.RUNNING, 0)

        named = [tid for tid, name in self._named(package).items() if name == package]
        return max(named, key=running_ns, default=None)


def processes_of(system: SystemTrace, package: str) -> dict[int, str]:
    """Returns the full name of each of an app's processes, by pid."""
    found = {
        pid: full
        for pid, name in system.process_names.items()
        if (full := as_process_of(package, name))
    }
    if found:
        return found
    # A thread takes its maker's name until it is given one, so the lowest id is the main thread.
    alike = (
        tid
        for tid, name in system.thread_names.items()
        if as_process_of(package, name) == package and system.pid_of(tid) in (tid, None)
    )
    return dict.fromkeys(sorted(alike)[:1], package)


def _state_times(start: AppStart, system: SystemTrace, schedule: Schedule) -> StateTimes:
    if start.tid is None:
        return StateTimes()
    times = schedule.states_of(start.tid).during(alive_from_ns(start, schedule), start.end_ns)
    if ThreadState.UNKNOWN in times:
        return StateTimes()

    def total_ms(*states: ThreadState) -> float:
        return _ms(sum(times.get(state, 0) for state in states))

    return StateTimes(
        running_ms=total_ms(ThreadState.RUNNING),
        runnable_ms=total_ms(ThreadState.RUNNABLE) if system.has_wakings else None,
        sleeping_ms=total_ms(ThreadState.SLEEPING, ThreadState.BINDER),
        io_ms=total_ms(ThreadState.IO, ThreadState.UNINTERRUPTIBLE),
    )


def _ms(ns: int) -> float:
    return round(ns / NS_PER_MS, 3)
