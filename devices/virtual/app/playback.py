"""Draws one iteration of a journey: which calls are made, and when each starts and ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from uuid import UUID

from devices.virtual.app.script import Journey, ScriptedCall

CALL_NOISE = 0.04
SMALLEST_HOT_SPOT_MS = 1.0


@dataclass(frozen=True)
class PlayedSpan:
    call: ScriptedCall
    path_id: int
    """What stands for `{id}` in its name and request."""
    start_ns: int
    end_ns: int
    children: tuple["PlayedSpan", ...]

    @property
    def name(self) -> str:
        return self.with_id(self.call.name)

    def with_id(self, template: str) -> str:
        return template.replace("{id}", str(self.path_id))


@dataclass(frozen=True)
class PlayedIteration:
    id: str
    journey: Journey
    start_ns: int
    end_ns: int
    steps: dict[str, PlayedSpan]

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    def traceparent(self, span: PlayedSpan) -> str:
        """Returns the W3C header of a request. Its trace id is the correlation id."""
        return f"00-{UUID(self.id).hex}-{span.path_id:016x}-01"

    def spans(self) -> Iterator[PlayedSpan]:
        pending = list(reversed(self.steps.values()))
        while pending:
            yield (span := pending.pop())
            pending += reversed(span.children)

    def markers(self, pid: int) -> Iterator[tuple[int, str]]:
        """Yields its atrace markers, in order of time."""
        yield self.start_ns, f"B|{pid}|{self.journey.name}"
        inner = [mark for span in self.steps.values() for mark in _markers(span, pid, nests=True)]
        yield from sorted(inner, key=lambda mark: mark[0])
        yield self.end_ns, f"E|{pid}"


def draw(
    journey: Journey, slow_pct: float, factor: float, start_ns: int, rng: Random
) -> PlayedIteration:
    """Draws an iteration that lasts its nominal time, plus `slow_pct`, times `factor`."""
    extra_ms = journey.nominal_ms * slow_pct / 100
    calls = [_varied(call, journey.hot_spot, extra_ms, rng) for call in journey.steps.values()]
    total_ns = (journey.nominal_ms + extra_ms) * factor * 1e6
    ns_per_ms = total_ns / sum(call.nominal_ms for call in calls)
    steps, at_ns = {}, start_ns
    for name, call in zip(journey.steps, calls, strict=True):
        steps[name] = _placed(call, at_ns, ns_per_ms, rng)
        at_ns = steps[name].end_ns
    correlation_id = str(UUID(int=rng.getrandbits(128), version=4))
    return PlayedIteration(correlation_id, journey, start_ns, at_ns, steps)


def _varied(call: ScriptedCall, hot_spot: str, extra_ms: float, rng: Random) -> ScriptedCall:
    self_ms = call.self_ms
    if call.name == hot_spot:
        self_ms = max(SMALLEST_HOT_SPOT_MS, self_ms + extra_ms)
    made = [child for child in call.children if rng.random() < child.chance]
    return call.model_copy(
        update={
            "self_ms": self_ms * rng.lognormvariate(0, CALL_NOISE),
            "children": tuple(_varied(child, hot_spot, extra_ms, rng) for child in made),
        }
    )


def _placed(call: ScriptedCall, start_ns: int, ns_per_ms: float, rng: Random) -> PlayedSpan:
    """Lays a call out in time, with half of its own time before its children and half after."""
    half_ns = round(call.self_ms * ns_per_ms / 2)
    first_ns = at_ns = start_ns + half_ns
    children = []
    for child in call.children:
        children.append(_placed(child, first_ns if call.parallel else at_ns, ns_per_ms, rng))
        at_ns = max(at_ns, children[-1].end_ns)
    return PlayedSpan(
        call, rng.randrange(1000, 100_000), start_ns, at_ns + half_ns, tuple(children)
    )


def _markers(span: PlayedSpan, pid: int, *, nests: bool) -> Iterator[tuple[int, str]]:
    # Sections of one thread must nest, so work that overlaps is traced as asynchronous.
    section = f"{pid}|{span.name}"
    yield span.start_ns, f"B|{section}" if nests else f"S|{section}|{span.path_id}"
    for child in span.children:
        yield from _markers(child, pid, nests=nests and not span.call.parallel)
    yield span.end_ns, f"E|{pid}" if nests else f"F|{section}|{span.path_id}"
