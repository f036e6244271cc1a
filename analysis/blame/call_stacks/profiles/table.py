"""Joins the profiles of both sides into one table: a row a call stack, a column an iteration."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from analysis.blame.call_stacks.profiles.activities import Activity, activity_of
from analysis.blame.call_stacks.profiles.frames import (
    NamedFrame,
    OwnCode,
    is_obfuscated,
    name_frame,
)
from analysis.blame.call_stacks.stacks import Names
from analysis.errors import BadInput
from analysis.formats.r8.mapping import Mapping
from analysis.formats.simpleperf.reader import SampledThread, SimpleperfProfile
from analysis.limits import MAX_PROFILE_VALUES
from analysis.stats.rows import Floats

MAIN_THREAD = "main thread"

_LOOP = "android.app.ActivityThread.main"
_THREAD_STARTS = ("__start_thread", "__pthread_start(void*)")
_BACKGROUND_WAITS = (Activity.IO, Activity.BINDER, Activity.CLASS_LOADING)
"""Any other wait of a background thread may be for work, and so as long as the recording."""


class NamedStack(NamedTuple):
    thread: str
    frames: tuple[NamedFrame, ...]
    on_cpu: bool


class ProfiledSide:
    """One side's profiles, with the names of its build restored. Each is an iteration."""

    def __init__(self, mapping: Mapping | None = None) -> None:
        self._name = cache(partial(name_frame, mapping=mapping))
        self.stacks: dict[NamedStack, int] = {}
        self.iterations: list[dict[int, float]] = []
        """The milliseconds of each stack, by its number."""
        self.package = ""
        self.has_off_cpu = True
        self.warnings: list[str] = []

    def add(self, profile: SimpleperfProfile) -> None:
        if not profile.samples:
            raise BadInput(f"{profile.source} has no samples. Record while the app is at work.")
        if not profile.is_timed:
            raise BadInput(
                f"{profile.source} counts {', '.join(profile.events) or 'an unknown event'}, not "
                "time. Record with `-e cpu-clock`."
            )
        if all(len(stack.frames) < 2 for stack in profile.times_ms):
            raise BadInput(
                f"{profile.source} has no call stacks. Record with -g, and convert it with "
                "--show-callchain."
            )
        times_ms: dict[int, float] = defaultdict(float)
        for (thread, frames, on_cpu), ms in profile.times_ms.items():
            stack = NamedStack(_thread_name(thread), tuple(map(self._name, frames)), on_cpu)
            times_ms[self.stacks.setdefault(stack, len(self.stacks))] += ms
        self.iterations.append(times_ms)
        self.package = self.package or profile.package
        self.has_off_cpu &= profile.has_off_cpu
        self.warnings += profile.warnings


class StackRow(NamedTuple):
    path: Names
    """The thread, and then its frames."""
    methods: Names
    """The frames that can be blamed, the outermost first."""
    activity: Activity


class StackTable(NamedTuple):
    rows: list[StackRow]
    before_ms: Floats
    after_ms: Floats
    is_obfuscated: bool


def join_sides(before: ProfiledSide, after: ProfiledSide) -> StackTable:
    """Returns the table, less the time in which a thread had nothing to do."""
    stacks = dict.fromkeys((*before.stacks, *after.stacks))
    frames = {frame for stack in stacks for frame in stack.frames}
    own = OwnCode(after.package or before.package, frames)
    with_waits = before.has_off_cpu and after.has_off_cpu
    rows: dict[StackRow, int] = {}
    places = {
        stack: rows.setdefault(row, len(rows))
        for stack in stacks
        if (stack.on_cpu or with_waits) and (row := _row(stack, own))
    }
    iterations = len(before.iterations) + len(after.iterations)
    if len(rows) * iterations > MAX_PROFILE_VALUES:
        raise BadInput(
            f"{len(rows):,} call stacks in {iterations:,} profiles are more than blame takes "
            f"({MAX_PROFILE_VALUES:,} values). Give fewer profiles, or shorter ones."
        )
    before_ms, after_ms = (_times_ms(side, places, len(rows)) for side in (before, after))
    return StackTable(list(rows), before_ms, after_ms, any(map(is_obfuscated, frames)))


def _times_ms(side: ProfiledSide, places: dict[NamedStack, int], rows: int) -> Floats:
    spare = rows  # It takes the stacks that have no row.
    row_of = np.array([places.get(stack, spare) for stack in side.stacks], dtype=np.int64)
    times_ms = np.zeros((rows + 1, len(side.iterations)))
    for column, iteration in enumerate(side.iterations):
        np.add.at(times_ms[:, column], row_of[list(iteration)], list(iteration.values()))
    return times_ms[:spare]


def _row(stack: NamedStack, own: OwnCode) -> StackRow | None:
    frames = stack.frames
    places = own.places(frames) or own.library_entry(frames)
    below = frames[places[-1] + 1 :] if places else frames
    activity = activity_of(_innermost(below), on_cpu=stack.on_cpu)
    is_busy = stack.on_cpu or stack.thread == MAIN_THREAD or activity in _BACKGROUND_WAITS
    if activity is Activity.IDLE or not is_busy:
        return None
    names = [frame.name for frame in frames if not frame.is_runtime]
    names = names[names.index(_LOOP) :] if _LOOP in names else names
    path = (stack.thread, *(name for name in names if name not in _THREAD_STARTS))
    return StackRow(path, tuple(frames[place].name for place in places), activity)


def _innermost(frames: Sequence[NamedFrame]) -> list[str]:
    """Returns the frames' names. The looper's poll is no sign of idling while it dispatches."""
    names = [frame.name for frame in frames]
    polls = [place for place, name in enumerate(names) if name.startswith("android::Looper::poll")]
    below = names[polls[-1] + 1 :] if polls else []
    return below if below and not any("epoll" in name for name in below) else names


def _thread_name(thread: SampledThread) -> str:
    """Returns a name that holds across iterations. Another process's main thread is background."""
    if thread.is_main and ":" not in thread.name:
        return MAIN_THREAD
    return re.sub(r"\d+", "N", thread.name) or "unnamed thread"
