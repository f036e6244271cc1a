"""Turns what ftrace recorded, whichever file held it, into the events of a timeline."""

import re
import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from analysis.traces.readers.gaps import Losses
from analysis.traces.readers.process_names import ThreadNames, process_name
from analysis.traces.readers.timeline import Event, Phase, Thread, Timeline

_MARKER = re.compile(r"([BESFGH])(?:\|(\d{0,10})(?:\|(.*))?)?", re.DOTALL | re.ASCII)
# system_server's spans for an app's start, which spell its package out.
_NAMES_A_PACKAGE = ("launching: ", "Start proc: ")


class Marker(NamedTuple):
    """What atrace wrote. ftrace calls the id of a thread its pid."""

    at_ns: int
    tid: int
    text: str


@dataclass
class Ftrace:
    markers: list[Marker] = field(default_factory=list)
    thread_names: ThreadNames = field(default_factory=ThreadNames)
    packages: set[str] = field(default_factory=set)
    """Those that the trace mentions, which complete a process name that is cut short."""
    losses: Losses = field(default_factory=Losses)

    def add_to(self, timeline: Timeline) -> None:
        self.markers.sort(key=attrgetter("at_ns"))
        # An end need not say which process it is in, so the thread's other markers do.
        pids = {marker.tid: int(parts[2]) for marker, parts in self._parsed() if parts[2]}
        threads = {tid: Thread(pid, tid) for tid, pid in pids.items()}
        gaps = self.losses.gaps()
        gaps_passed: dict[Hashable, int] = {}
        timeline.lost_events |= self.losses.reported
        for marker, parts in self._parsed():
            thread = threads.get(marker.tid) or Thread(0, marker.tid)
            event = _event(marker.at_ns, thread, *parts.groups(default=""))
            if event.name.startswith(_NAMES_A_PACKAGE):
                self.packages.add(event.name.partition(": ")[2].partition(":")[0])
            passed = gaps.passed(marker.at_ns)
            if passed is None:
                timeline.lost_events = True
                continue
            for async_id in {None, event.async_id} if passed else ():
                if gaps_passed.get(async_id or thread) != passed:
                    gaps_passed[async_id or thread] = passed
                    timeline.events.append(Event(Phase.GAP, thread, event.at_ns, async_id=async_id))
            timeline.events.append(event)
        self._name_processes(timeline.process_names, set(pids.values()))

    def _parsed(self) -> Iterator[tuple[Marker, re.Match[str]]]:
        """Counters, instants and free text are not spans."""
        for marker in self.markers:
            if parts := _MARKER.fullmatch(marker.text.rstrip()):
                yield marker, parts

    def _name_processes(self, names: dict[int | str, str], pids: set[int]) -> None:
        for pid in pids:
            names[pid] = process_name(names.get(pid, ""), self.thread_names.of(pid), self.packages)


def _event(at_ns: int, thread: Thread, letter: str, pid: str, rest: str) -> Event:
    """`B|pid|name`, `E|pid`, `S|pid|name|cookie` and `F|…`, or with a track:
    `G|pid|track|name|cookie` and `H|pid|track|cookie`, which may have a name too."""
    if letter == "B":
        return Event(Phase.BEGIN, thread, at_ns, sys.intern(rest))
    if letter == "E":
        return Event(Phase.END, thread, at_ns)
    name, _, cookie = rest.rpartition("|")
    track = name
    if letter in "GH":
        track, _, name = name.partition("|")
    phase = Phase.ASYNC_BEGIN if letter in "SG" else Phase.ASYNC_END
    return Event(phase, thread, at_ns, sys.intern(name), async_id=(pid, track, cookie))
