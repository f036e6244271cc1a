"""Turns what ftrace recorded, whichever file held it, into the events of a timeline."""

import re
import sys
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter

from analysis.traces.readers.gaps import Losses
from analysis.traces.readers.process_names import ThreadNames, process_name
from analysis.traces.readers.timeline import Event, Phase, Thread, Timeline
from analysis.traces.threads.system_trace import SystemTrace

_MARKER = re.compile(r"([BESFGH])(?:\|(\d{0,10})(?:\|(.*))?)?", re.DOTALL | re.ASCII)
_SEARCH_DEPTH = 20
_CACHED_MARKERS = 4096
# system_server's spans for an app's start spell its package out, and so does its install folder.
_PACKAGE = re.compile(r"(?:launching: |Start proc: |/data/app/(?:~~[\w=-]++/)?)(\w++\.[\w.]++)")

FtraceMarker = tuple[int, int, str]
"""When a thread wrote to atrace, its id, and the text. A NamedTuple is slow to make by millions."""


@dataclass
class Ftrace:
    markers: list[FtraceMarker] = field(default_factory=list)
    thread_names: ThreadNames = field(default_factory=ThreadNames)
    packages: set[str] = field(default_factory=set)
    """Those that the trace mentions, which complete a process name that is cut short."""
    losses: Losses = field(default_factory=Losses)
    system: SystemTrace = field(default_factory=SystemTrace)
    compact_events: int = 0

    def mark(self, at_ns: int, cpu: int, tid: int, text: str) -> None:
        # Each CPU has an idle task of its own, and all have the id 0.
        self.markers.append((at_ns, tid or -1 - cpu, sys.intern(text)))

    def add_to(self, timeline: Timeline) -> None:
        self.markers.sort(key=itemgetter(0))
        # An end need not say which process it is in, so the thread's other markers do.
        named = {tid: it[1] for _, tid, text in self.markers if (it := _parts(text)) and it[1]}
        pids = {tid: int(pid) for tid, pid in named.items()}
        threads = {tid: Thread(pid, tid) for tid, pid in pids.items()}
        gaps = self.losses.gaps()
        has_gaps = bool(gaps.intervals())
        named_ends = _NamedEnds()
        gaps_passed: dict[Hashable, int] = {}
        timeline.lost_events |= self.losses.reported
        for at_ns, tid, text in self.markers:
            if not (parts := _parts(text)):
                continue
            thread = threads.get(tid) or Thread(0, tid)
            event = _event(at_ns, thread, *parts)
            passed = gaps.passed(at_ns) if has_gaps else 0
            if passed is None:
                timeline.lost_events = True
                continue
            for async_id in {None, event.async_id} if passed else ():
                if gaps_passed.get(async_id or thread) != passed:
                    gaps_passed[async_id or thread] = passed
                    gap = Event(Phase.GAP, thread, event.at_ns, async_id=async_id)
                    timeline.events += named_ends.checked(gap)
            timeline.events += named_ends.checked(event)
        for name in {event.name for event in timeline.events}:
            self.packages.update(_PACKAGE.findall(name))
        self._name_processes(timeline.process_names, set(pids.values()))
        self._complete_system(pids, gaps.intervals(), has_lost=timeline.lost_events)
        timeline.system = self.system

    def _complete_system(
        self, pids: dict[int, int], gaps: list[tuple[int, int]], *, has_lost: bool
    ) -> None:
        system = self.system
        # A kernel driver writes markers for other processes, so what the recorder listed wins.
        system.pids = pids | system.pids
        system.thread_names = self.thread_names.all()
        system.gaps += gaps
        if has_lost and system.has_switches:
            # A ring buffer drops the oldest events, and each CPU's at its own pace.
            firsts_ns = (cpu.switch_ns[0] for cpu in system.cpus.values() if cpu.switch_ns)
            system.gaps.append((0, max(firsts_ns)))
        results = (text for _, _, text in self.markers if "|launchingActivity#" in text)
        system.launch_results = [
            text.split("|")[2].rstrip()
            for text in results
            if text[0] in "IB" and text.count("|") > 1
        ]

    def _name_processes(self, names: dict[int | str, str], pids: set[int]) -> None:
        for pid in pids - {0}:  # The idle task, which has another name on each CPU.
            names[pid] = process_name(names.get(pid, ""), self.thread_names.of(pid), self.packages)


class _NamedEnds:
    """Holds an end that names its span to that span.

    Qualcomm's display driver writes such ends, some of them for a span that it never began.
    """

    def __init__(self) -> None:
        self._open: dict[Thread, list[str]] = defaultdict(list)
        self._naming: set[Thread] = set()

    def checked(self, event: Event) -> list[Event]:
        """Returns the events that take this one's place."""
        names = self._open[event.thread]
        if event.phase is Phase.BEGIN:
            names.append(event.name)
        elif event.phase is Phase.END and names and not event.name:
            names.pop()
        elif event.phase is Phase.GAP and not event.async_id:
            names.clear()
        elif event.phase is Phase.END and names:
            skipped = self._spans_within(event, names)
            if skipped is None:
                return []
            del names[-1 - skipped :]
            missing = (Event(Phase.MISSING_END, event.thread, event.at_ns) for _ in range(skipped))
            return [*missing, event]
        return [event]

    def _spans_within(self, end: Event, names: list[str]) -> int | None:
        """Returns how many open spans lie inside the one that ends, or None if none ends."""
        # Chrome and React Native put a span's arguments after a bar.
        if not (name := end.name.partition("|")[0]):
            return 0
        for depth, begun in enumerate(reversed(names[-_SEARCH_DEPTH:])):
            if begun.partition("|")[0] == name:
                self._naming.add(end.thread)
                return depth
        return None if end.thread in self._naming else 0


@lru_cache(maxsize=_CACHED_MARKERS)
def _parts(text: str) -> tuple[str, ...]:
    """Returns a span's marker as its letter, its pid and the rest. Most markers repeat.

    A counter, an instant or free text gives nothing.
    """
    found = _MARKER.fullmatch(text.rstrip())
    return found.groups(default="") if found else ()


def _event(at_ns: int, thread: Thread, letter: str, pid: str, rest: str) -> Event:
    """Parses `B|pid|name`, `E|pid`, `S|pid|name|cookie` and `F|…`, or with a track:
    `G|pid|track|name|cookie` and `H|pid|track|cookie`, which may have a name too."""
    if letter == "B":
        return Event(Phase.BEGIN, thread, at_ns, sys.intern(rest))
    if letter == "E":
        return Event(Phase.END, thread, at_ns, rest)
    name, _, cookie = rest.rpartition("|")
    track = name
    if letter in "GH":
        track, _, name = name.partition("|")
    phase = Phase.ASYNC_BEGIN if letter in "SG" else Phase.ASYNC_END
    return Event(phase, thread, at_ns, sys.intern(name), async_id=(pid, track, cookie))
