"""Times each input of a journey, from its arrival in the app to the frame that settles it.

The driver's readings only say which events belong to which input. Every time is the trace's.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from analysis.traces.spans import NS_PER_MS
from devices.agent.journeys.frames import AppActivity, DrawnFrame, Period

T = TypeVar("T", DrawnFrame, Period)

_IDLE_CPU_MS = 30
_BLINK_NS = 500 * NS_PER_MS
_BLINK_SLACK_NS = 50 * NS_PER_MS
_ANIMATION_GAP_NS = 100 * NS_PER_MS
"""Frames closer than this belong to one animation."""


@dataclass
class SentInput:
    step: str
    is_timed: bool
    after_ns: int
    """A time shortly before it was sent."""
    is_held: bool = False
    """A long press, to which an app responds while the finger is still down."""
    polled_ns: int = 0
    """For how long after it the flow kept waiting for something."""
    cpu_ms: int = 0
    """What the app spent from then until the next input."""
    is_swipe: bool = False


@dataclass(frozen=True)
class InputResponse:
    duration_ns: int
    frames: Sequence[DrawnFrame] = ()
    has_settled: bool = True


def time_inputs(inputs: Sequence[SentInput], app: AppActivity, end_ns: int) -> list[InputResponse]:
    frames = _without_blinks(app)
    limits = [*(it.after_ns for it in inputs), end_ns]
    windows = list(map(Period, limits, limits[1:]))
    arrivals = [_arrival(app, window) for window in windows]
    # A frame that comes while the driver readies the next input still answers this one.
    starts = [
        window.start_ns if at_ns is None else at_ns
        for at_ns, window in zip(arrivals, windows, strict=True)
    ]
    ends = [*starts[1:], end_ns] if starts else []
    return [
        InputResponse(0) if at_ns is None else _response(sent, app, frames, Period(at_ns, until_ns))
        for sent, at_ns, until_ns in zip(inputs, arrivals, ends, strict=True)
    ]


def _arrival(app: AppActivity, window: Period) -> int | None:
    """Returns when the input reached the app. Of a turn of the screen, only the work shows."""
    firsts = [it for kind in (app.events, app.launches) for it in _within(kind, window)[:1]]
    return min((it.start_ns for it in firsts or _within(app.other_work, window)), default=None)


def _response(
    sent: SentInput, app: AppActivity, all_frames: Sequence[DrawnFrame], window: Period
) -> InputResponse:
    events, frames = _within(app.events, window), _within(all_frames, window)
    handled = [*events, *_within(app.launches, window)]
    # How long a finger moves, or text takes to type, is the driver's choice. So up to the last
    # event only the app's own work counts.
    last_event_ns = events[-1].start_ns if events else window.start_ns
    gesture = Period(window.start_ns, last_event_ns)
    during = _within(frames, gesture)
    gesture_ns = _busy_ns([*events, *(Period(it.start_ns, it.end_ns) for it in during)], gesture)
    if sent.is_held and during:
        gesture_ns = min(during[-1].end_ns, last_event_ns) - window.start_ns
    after = frames[len(during) :]
    has_settled = not _is_animating(after, window.end_ns)
    if not has_settled:
        # An endless animation would be timed for as long as the driver watched it.
        changes = [number for number, frame in enumerate(after) if frame.lays_out]
        after = after[: max(changes, default=0) + 1]
    handled_ns = max([last_event_ns, *(it.end_ns for it in handled)])
    settled_ns = max([handled_ns, *(it.end_ns for it in after)])
    if len(after) == 1 and 0 <= (wait_ns := after[0].start_ns - handled_ns) <= app.vsync_ns:
        # Where between two refreshes the input fell is chance, which would drown a short step.
        settled_ns += app.vsync_ns // 2 - wait_ns
    duration_ns = gesture_ns + settled_ns - last_event_ns
    if not frames and sent.cpu_ms > _IDLE_CPU_MS:
        # No frame marks the end of its work, so it takes as long as that work.
        duration_ns = max(duration_ns, sent.cpu_ms * NS_PER_MS)
    return InputResponse(duration_ns, [*during, *after], has_settled)


def _is_animating(frames: Sequence[DrawnFrame], at_ns: int) -> bool:
    return len(frames) > 2 and at_ns - frames[-3].end_ns < 3 * _ANIMATION_GAP_NS


def _without_blinks(app: AppActivity) -> list[DrawnFrame]:
    """Leaves out a text cursor's frames: lone redraws, half a second from another frame."""

    def is_blink(frame: DrawnFrame) -> bool:
        at_ns = frame.start_ns
        if frame.lays_out or _within(app.frames, Period(at_ns - _BLINK_SLACK_NS, at_ns)):
            return False
        events = _within(app.events, Period(at_ns - _ANIMATION_GAP_NS, at_ns))
        if events and not _within(app.frames, Period(events[-1].start_ns, at_ns)):
            return False  # The first answer to an input.
        return any(
            _within(app.frames, Period(beat_ns - _BLINK_SLACK_NS, beat_ns + _BLINK_SLACK_NS))
            for beat_ns in (at_ns - _BLINK_NS, at_ns + _BLINK_NS)
        )

    return [frame for frame in app.frames if not is_blink(frame)]


def _within(items: Sequence[T], window: Period) -> Sequence[T]:
    first, last = (bisect_left(items, it, key=lambda item: item.start_ns) for it in window)
    return items[first:last]


def _busy_ns(periods: Iterable[Period], window: Period) -> int:
    busy_ns, reached_ns = 0, window.start_ns
    for start_ns, end_ns in sorted(periods):
        until_ns = min(end_ns, window.end_ns)
        busy_ns += max(0, until_ns - max(start_ns, reached_ns))
        reached_ns = max(reached_ns, until_ns)
    return busy_ns
