"""Seeded call trees for the trace benchmarks: how they are drawn, played and changed."""

import copy
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from analysis.traces.spans import Iteration, Span, SpanKind, Trace

NOISE = 0.07
INSTALL_NOISE = 0.015
CACHE_HITS = 0.3
FAULTS = {
    "duplicate request": "count",
    "N+1": "count",
    "lost call": "removed",
    "new error": "error",
    "50% slower": "latency",
}
"""Each with the kind of change that it should be reported as."""

_SERVICES = ("app", "gateway", "users", "chat", "search", "store")


@dataclass
class Call:
    name: str
    """As a diff should show it. Each `{id}` is recorded as a fresh one."""
    service: str
    own_ms: float
    is_parallel: bool = False
    is_cached: bool = False
    fails: bool = False
    added_share: float = 0.0
    children: list["Call"] = field(default_factory=list)


def draw_tree(random: Random, size: int, cached_share: float = 0.1) -> Call:
    calls = [Call("open_chat", "app", 20)]
    for number in range(1, size):
        parent = random.choice(calls)
        word = "".join(random.choices("ghjkmnpqrstvwxz", k=6))
        is_request = number == 1 or random.random() < 0.3
        call = Call(
            name=f"GET /{word}/{{id}}" if is_request else f"Store.{word}",
            service=random.choice(_SERVICES) if is_request else parent.service,
            own_ms=random.lognormvariate(1.5, 0.8),
            is_parallel=random.random() < 0.4,
            is_cached=number > 1 and random.random() < cached_share,
        )
        parent.children.append(call)
        calls.append(call)
    return calls[0]


def play(tree: Call, random: Random, iterations: int) -> list[Iteration]:
    """The iterations of one install."""
    pace = random.lognormvariate(0, INSTALL_NOISE)
    return [[Trace("", [_span(tree, 0, pace, random)])] for _ in range(iterations)]


def plant(tree: Call, fault: str, random: Random, cached: bool) -> tuple[Call, tuple[str, ...]]:
    """A changed copy, and the path of the change: behind a cache, or not. Raises IndexError if
    the tree has no such place."""
    tree = copy.deepcopy(tree)
    needs_request = FAULTS[fault] == "count"
    parent, call, path = random.choice(
        [
            (parent, call, path)
            for parent, call, path, is_behind_cache in _places(tree, (tree.name,), False)
            if is_behind_cache == cached and (call.name.startswith("GET") or not needs_request)
        ]
    )
    if fault == "lost call":
        parent.children.remove(call)
    elif fault == "new error":
        call.fails = True
    elif fault == "50% slower":
        call.added_share = 0.5
    else:
        parent.children += [call] * (11 if fault == "N+1" else 1)
    return tree, path


def _places(
    parent: Call, path: tuple[str, ...], is_behind_cache: bool
) -> Iterator[tuple[Call, Call, tuple[str, ...], bool]]:
    for call in parent.children:
        place = (*path, call.name), is_behind_cache or call.is_cached
        yield parent, call, *place
        yield from _places(call, *place)


def _span(call: Call, start_ns: int, pace: float, random: Random) -> Span:
    span = Span(call.name, call.service, start_ns=start_ns, error="HTTP 503" if call.fails else "")
    if call.name.startswith("GET"):
        fresh = random.choice(
            (random.randrange(10**6), uuid.UUID(int=random.getrandbits(128), version=4))
        )
        span.name = call.name.replace("{id}", str(fresh))
        span.kind, span.method, span.route = SpanKind.CLIENT, "GET", span.name.removeprefix("GET ")
    hits = {child.name: child.is_cached and random.random() < CACHE_HITS for child in call.children}
    children = [child for child in call.children if not hits[child.name]]
    if call.is_parallel:
        random.shuffle(children)
    end_ns = start_ns
    for place, child in enumerate(children):
        begins_ns = start_ns + place * 1000 if call.is_parallel else end_ns
        span.children.append(_span(child, begins_ns, pace, random))
        end_ns = max(end_ns, span.children[-1].end_ns)
    own_ns = call.own_ms * 1e6 * pace * random.lognormvariate(0, NOISE)
    span.duration_ns = round((end_ns - start_ns + own_ns) * (1 + call.added_share))
    return span
