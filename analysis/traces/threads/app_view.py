"""Arranges a system trace for blame: one app's spans, with what its main thread did in each.

A start becomes a root, and holds what the main thread did until the first frame. The runtime's
spans for locks, collections and classes have names that never repeat, so each is folded into the
span around it, as a use of that span's time.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

from analysis.formats.r8.mapping import Mapping
from analysis.traces.assembly import by_start
from analysis.traces.readers.process_names import as_process_of
from analysis.traces.spans import Iteration, Span, Trace, copies_of, walk
from analysis.traces.threads.activities import ThreadActivity, TimeUse
from analysis.traces.threads.runtime_spans import is_collection, use_in_span
from analysis.traces.threads.starts import (
    LAUNCHING,
    AppStart,
    alive_from_ns,
    find_starts,
    processes_of,
    started_packages,
)
from analysis.traces.threads.states import Schedule
from analysis.traces.threads.system_trace import EARLIEST_NS, LATEST_NS, SystemTrace
from analysis.traces.threads.time_uses import SpanStretch, awaited_uses, main_thread_uses, share_out

OUTSIDE = "main thread, outside any section"
"""A root for what the main thread did between its spans, other than sleep."""

_IDLE = (ThreadActivity.SLEEPING, ThreadActivity.NOT_STARTED)
_HOME_SCREENS = ("launcher", "com.miui.home")

UseInSpan = Callable[[str], TimeUse | None]


def app_view(trace: Trace, package: str | None, mapping: Mapping | None = None) -> Trace:
    """Returns a copy with the app's spans, or with all of them if it has no process there.

    The mapping restores only the names within the spans that are folded away.
    """
    if trace.system is None:
        return trace
    return Trace(trace.trace_id, _Arranger(trace, trace.system, package, mapping).roots())


def started_package(*sides: Sequence[Iteration]) -> str | None:
    """Returns the one app that starts in most of each side's traces. Going home is no start."""
    usual = []
    for side in sides:
        systems = (trace.system for iteration in side for trace in iteration if trace.system)
        seen = Counter(package for system in systems for package in started_packages(system))
        usual.append({package for package, count in seen.items() if 2 * count > len(side)})
    apps = [
        package
        for package in set.intersection(*usual)
        if not any(word in package for word in _HOME_SCREENS)
    ]
    return apps[0] if len(apps) == 1 else None


def has_process(side: Sequence[Iteration], package: str) -> bool:
    systems = (trace.system for iteration in side for trace in iteration if trace.system)
    return any(processes_of(it, package) or package in started_packages(it) for it in systems)


def is_start(span: Span) -> bool:
    return span.uses is not None and span.name.startswith(LAUNCHING)


def only_starts(iteration: Iteration) -> Iteration:
    """Leaves out what came before or after the app's start, if the iteration has one."""
    roots = [root for trace in iteration for root in trace.roots]
    if not any(map(is_start, roots)):
        return iteration
    return [Trace("", [root for root in roots if is_start(root) or root.follows])]


class _Arranger:
    def __init__(
        self, trace: Trace, system: SystemTrace, package: str | None, mapping: Mapping | None
    ) -> None:
        self._system, self._schedule = system, Schedule(system)
        self._use_in_span = cache(partial(_restored_use, system.thread_names, mapping))
        self._package = package or ""
        starts = find_starts(system, self._schedule) if package else ()
        self._starts: list[AppStart] = []
        for start in starts:
            is_apart = not self._starts or self._starts[-1].end_ns <= start.start_ns
            if start.package == package and start.tid and is_apart:
                self._starts.append(start)
        self._own = processes_of(system, package) if package else {}
        started = {start.tid for start in self._starts if start.tid}
        self._own |= dict.fromkeys(started - self._own.keys(), self._package)
        self._threads: dict[int, dict[int | None, list[Span]]] = defaultdict(dict)
        """The roots of each process, by thread."""
        for root in system.owners if self._own else trace.roots:
            pid, tid = system.owners.get(root, (0, None))
            if pid in self._own or not self._own:
                self._threads[pid].setdefault(tid, []).append(root)
        for pid in self._own:
            self._threads[pid].setdefault(pid, [])

    def roots(self) -> list[Span]:
        roots: list[Span] = []
        outside: list[Span] = []
        for pid, threads in self._threads.items():
            found, rest = self._main_thread(pid) if pid in threads else ([], Span(OUTSIDE))
            for tid, spans in threads.items():
                found += self._other_thread(tid, spans) if tid != pid else ()
            if service := self._own.get(pid):
                for span in walk([*found, rest]):
                    span.service = as_process_of(self._package, span.service) or service
            roots += found
            if rest.duration_ns and (self._own or len(self._threads) == 1):
                outside.append(rest)
        # That time is scattered. Placed after the rest, it adds to the scenario and hides nothing.
        end_ns = max((root.end_ns for root in roots), default=0)
        for rest in outside:
            rest.start_ns, end_ns = end_ns, end_ns + (rest.duration_ns or 0)
        return sorted(roots, key=by_start) + outside

    def _main_thread(self, pid: int) -> tuple[list[Span], Span]:
        """Returns its roots, and a span for its work outside them."""
        threads, states = self._threads[pid], self._schedule.states_of(pid)
        collections = [
            (tid, span)
            for tid, roots in threads.items()
            if tid and tid != pid
            for span in walk(roots)
            if is_collection(span.name)
        ]
        collections.sort(key=lambda it: it[1].start_ns)
        own_pids = self._own or {pid}
        timeline = main_thread_uses(states, self._system, own_pids, collections)
        spans = threads[pid]
        rest = Span(OUTSIDE, service=spans[0].service if spans else "")
        starts = [start for start in self._starts if start.tid == pid]
        roots, stretches = [], []
        edges_ns = [EARLIEST_NS, *(ns for it in starts for ns in (it.start_ns, it.end_ns))]
        for place, (from_ns, to_ns) in enumerate(pairwise([*edges_ns, LATEST_NS])):
            holder = rest
            if place % 2:
                holder = Span(LAUNCHING + self._package, start_ns=from_ns, uses={})
                holder.duration_ns = to_ns - from_ns
                roots.append(holder)
                alive_ns = alive_from_ns(starts[place // 2], self._schedule)
                stretches.append(SpanStretch(from_ns, holder, TimeUse(ThreadActivity.NOT_STARTED)))
                from_ns = alive_ns
            stretches += _copy_into(holder, spans, from_ns, to_ns, self._use_in_span)
        # Before its first event and after its last, the thread's state has no known length.
        known_ns = [
            *states.at_ns[1:2].tolist(),
            *states.at_ns[1:][-1:].tolist(),
            *(it.at_ns for it in stretches[1:2] + stretches[1:][-1:]),
        ]
        if known_ns:
            first = SpanStretch(min(known_ns), rest)
            share_out(timeline, [first, *stretches[1:], SpanStretch(max(known_ns), None)])
        roots, rest.children = roots + rest.children, []
        rest.uses = {use: ns for use, ns in (rest.uses or {}).items() if use.activity not in _IDLE}
        rest.duration_ns = sum(rest.uses.values())
        return roots, rest

    def _other_thread(self, tid: int | None, roots: list[Span]) -> list[Span]:
        """Returns copies. A start waits for them only as far as its main thread does."""
        if not self._own:
            return roots
        holder = Span("")
        stretches = _copy_into(holder, roots, EARLIEST_NS, LATEST_NS, lambda _: None)[1:]
        begins_ns = [start.start_ns for start in self._starts]
        mains = set()
        for root in holder.children:
            place = bisect_left(begins_ns, max(root.end_ns, root.start_ns + 1)) - 1
            if place >= 0 and root.start_ns < self._starts[place].end_ns:
                root.follows = True
                mains.add(self._starts[place].tid)
        if tid and stretches:
            name = self._system.thread_names.get(tid, "")
            for main in filter(None, mains):
                share_out(awaited_uses(self._schedule.states_of(main), tid, name), stretches)
        return holder.children


def _restored_use(threads: dict[int, str], mapping: Mapping | None, name: str) -> TimeUse | None:
    use = use_in_span(name, threads)
    return use_in_span(mapping.restore_name(name), threads) or use if use and mapping else use


def _copy_into(
    holder: Span, roots: list[Span], from_ns: int, to_ns: int, use_of: UseInSpan
) -> list[SpanStretch]:
    """Copies what lies between two times under `holder`. Returns which span was innermost when."""
    stretches = [SpanStretch(from_ns, holder)]
    pending: list[tuple[Span, SpanStretch, Iterator[Span], int | None]]
    pending = [(holder, stretches[0], _between(roots, from_ns, to_ns), None)]
    while pending:
        parent, around, siblings, parent_end_ns = pending[-1]
        span = next(siblings, None)
        if span is None:
            pending.pop()
            if parent_end_ns is not None:
                stretches.append(pending[-1][1]._replace(at_ns=parent_end_ns))
            continue
        if span.follows:
            parent.children.append(copies_of([span])[span])
            continue
        start_ns = max(span.start_ns, from_ns)
        end_ns = None if span.duration_ns is None else min(span.end_ns, to_ns)
        use = use_of(span.name)
        if around.use and not (use and use.activity is not around.use.activity):
            use = around.use
        copy = parent
        if use is None:
            duration_ns = None if end_ns is None else end_ns - start_ns
            copy = replace(span, start_ns=start_ns, duration_ns=duration_ns, children=[])
            parent.children.append(copy)
        if end_ns is not None:
            stretches.append(around := SpanStretch(start_ns, copy, use))
        pending.append((copy, around, _between(span.children, from_ns, to_ns), end_ns))
    return stretches


def _between(siblings: list[Span], from_ns: int, to_ns: int) -> Iterator[Span]:
    """Yields those that begin between two times, and the one that is still open at the first."""
    first = bisect_left(siblings, from_ns, key=by_start)
    earlier = (siblings[place] for place in reversed(range(first)))
    last = next((span for span in earlier if not span.follows), None)
    if last and (last.end_ns > from_ns or (last.duration_ns is None and last.children)):
        yield last
    yield from siblings[first : bisect_left(siblings, to_ns, key=by_start)]
