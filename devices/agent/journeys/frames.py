"""Finds an app's starts, input events and frames among Android's own trace markers."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.traces.readers.atrace import add_ftrace_text
from analysis.traces.readers.timeline import Phase, Thread, Timeline
from analysis.traces.readers.trace_file import TraceFormat
from analysis.traces.spans import Span

_SOURCE = "The journey's trace"
_DO_FRAME, _ASK_FOR_FRAME = "Choreographer#doFrame", "Choreographer#scheduleVsyncLocked"
_LAYOUTS = ("layout", "Compose:applyChanges")


class Period(NamedTuple):
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class DrawnFrame:
    start_ns: int
    end_ns: int
    lays_out: bool = False
    """Whether views moved or changed, as opposed to being only redrawn."""
    late_ns: int | None = 0
    """How long a busy main thread kept it from starting. None if only its end is known."""

    @property
    def duration_ns(self) -> int | None:
        return None if self.late_ns is None else self.end_ns - self.start_ns + self.late_ns


@dataclass(frozen=True)
class AppActivity:
    """What a trace shows of an app, each kind in order of start."""

    vsync_ns: int
    frames: Sequence[DrawnFrame] = ()
    events: Sequence[Period] = ()
    """The delivery of touches and keys."""
    launches: Sequence[Period] = ()
    other_work: Sequence[Period] = ()
    is_complete: bool = True


def read_activity(atrace: str, package: str, pids: Collection[int], vsync_ns: int) -> AppActivity:
    timeline = Timeline()
    add_ftrace_text(timeline, atrace, _SOURCE)
    timeline.as_file(TraceFormat.ATRACE, _SOURCE)  # Gives each span its end.
    threads: dict[Thread, list[Span]] = defaultdict(list)
    launches = []
    for event in timeline.events:
        if event.span is None or event.phase not in (Phase.BEGIN, Phase.ASYNC_BEGIN):
            continue
        if event.name == f"launching: {package}":
            launches.append(event.span)
        elif event.thread.pid in pids:
            threads[event.thread].append(event.span)
    spans = sorted((it for own in threads.values() for it in own), key=lambda it: it.start_ns)
    draws = _named(spans, "DrawFrame")
    frames = [it for own in threads.values() for it in _frames_of(own, draws, vsync_ns)]
    return AppActivity(
        vsync_ns,
        frames=sorted(frames, key=lambda it: it.start_ns),
        events=_periods(_named(spans, "deliverInputEvent")),
        launches=_periods(launches),
        other_work=_periods(spans),
        is_complete=not timeline.lost_events,
    )


def _frames_of(spans: Sequence[Span], draws: Sequence[Span], vsync_ns: int) -> list[DrawnFrame]:
    """Returns the frames that one thread began."""
    do_frames = [it for it in _named(spans, _DO_FRAME) if "resynced" not in it.name]
    if not do_frames and not _named(spans, "DrawFrame"):
        # Flutter, games and video draw on a surface of their own, and only hand in buffers.
        buffers = _named(spans, "queueBuffer")
        return [DrawnFrame(it.start_ns, it.end_ns, late_ns=None) for it in buffers]
    layouts, requests = [it for it in spans if it.name in _LAYOUTS], _named(spans, _ASK_FOR_FRAME)
    frames, previous_ns = [], 0
    for span in do_frames:
        # A callback that draws nothing, such as a timer of React Native, is no frame.
        if drawn := _starting(draws, span.start_ns, span.end_ns):
            asked = _starting(requests, previous_ns, span.start_ns)
            due_ns = asked[-1].start_ns + vsync_ns if asked else span.start_ns
            frames.append(
                DrawnFrame(
                    span.start_ns,
                    max(it.end_ns for it in (span, *drawn)),
                    lays_out=bool(_starting(layouts, span.start_ns, span.end_ns)),
                    late_ns=max(0, span.start_ns - max(due_ns, previous_ns)),
                )
            )
        previous_ns = span.start_ns
    return frames


def _named(spans: Sequence[Span], prefix: str) -> list[Span]:
    return [span for span in spans if span.name.startswith(prefix)]


def _starting(spans: Sequence[Span], from_ns: int, to_ns: int) -> Sequence[Span]:
    first, last = (
        bisect_left(spans, it, key=lambda span: span.start_ns) for it in (from_ns, to_ns)
    )
    return spans[first:last]


def _periods(spans: Sequence[Span]) -> list[Period]:
    return [Period(span.start_ns, span.end_ns) for span in spans]
