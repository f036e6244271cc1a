"""Lays out the blame graph and its box plots. Across is in percent, so that they fit any width."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from analysis.blame.findings import Blame, Durations, PathEvidence
from analysis.traces.paths import NO_PATH

MAX_FRAMES = 400
MAX_SUSPECTS = 20
MAX_HEAT = 4
ROW_PX = 24


class FlameFrame(NamedTuple):
    place: int
    """Among the blame's paths."""
    parent: int
    path: PathEvidence
    x_pct: float
    width_pct: float

    @property
    def y_px(self) -> int:
        return (len(self.path.path) - 1) * ROW_PX


class Quartiles(NamedTuple):
    """A box plot, on an axis that both sides share. The high whisker leaves out the top 1%."""

    low: float
    q1: float
    median: float
    q3: float
    high: float


class BoxPlots(NamedTuple):
    low_ms: float
    high_ms: float
    expected: Quartiles | None
    measured: Quartiles | None


def parents_of(paths: Sequence[PathEvidence]) -> list[int]:
    """Returns each path's caller: depth first, that is the last path that was one name shorter."""
    latest = {0: NO_PATH}
    parents = []
    for place, path in enumerate(paths):
        parents.append(latest[len(path.path) - 1])
        latest[len(path.path)] = place
    return parents


def widths_ms(
    sides: Sequence[Durations | None], parents: Sequence[int], *, sampled: bool
) -> list[float]:
    """Returns each path's median. One with no durations of its own is as wide as its callees.

    Sampled paths get their mean, as most iterations miss a short one.
    """
    widths = [(side.mean_ms if sampled else side.median_ms) if side else 0.0 for side in sides]
    for place in reversed(range(len(sides))):
        if parents[place] != NO_PATH and sides[parents[place]] is None:
            widths[parents[place]] += widths[place]
    return widths


def plot_frames(blame: Blame) -> list[FlameFrame]:
    """Lays out the frames, depth first. Callees that ran side by side shrink to fit."""
    parents = parents_of(blame.paths)
    widths = widths_ms([path.measured for path in blame.paths], parents, sampled=blame.sampled)
    callees_ms: dict[int, float] = defaultdict(float)
    for parent, width in zip(parents, widths, strict=True):
        callees_ms[parent] += width
    pct_per_ms = {NO_PATH: 100 / (callees_ms[NO_PATH] or 1)}
    next_pct = {NO_PATH: 0.0}
    frames = []
    for place, (parent, width) in enumerate(zip(parents, widths, strict=True)):
        x_pct, width_pct = next_pct[parent], width * pct_per_ms[parent]
        next_pct[parent], next_pct[place] = x_pct + width_pct, x_pct
        pct_per_ms[place] = width_pct / (max(width, callees_ms[place]) or 1)
        frames.append(FlameFrame(place, parent, blame.paths[place], x_pct, width_pct))
    return [frames[place] for place in sorted(_shown(blame, frames))]


def heats(blame: Blame) -> list[int]:
    """Returns how much each path changed, from 0 to `MAX_HEAT` for the largest change."""
    changes_ms = [abs(path.change_ms) for path in blame.paths]
    largest_ms = max(changes_ms, default=0) or 1
    return [round(MAX_HEAT * ms / largest_ms) for ms in changes_ms]


def plot_boxes(path: PathEvidence) -> BoxPlots:
    sides = path.expected, path.measured
    low_ms = min((side.min_ms for side in sides if side), default=0)
    high_ms = max((side.p99_ms for side in sides if side), default=0)

    def box(side: Durations) -> Quartiles:
        values = side.min_ms, side.q1_ms, side.median_ms, side.q3_ms, side.p99_ms
        return Quartiles(
            *(round(100 * (ms - low_ms) / (high_ms - low_ms or 1), 1) for ms in values)
        )

    return BoxPlots(low_ms, high_ms, *(box(side) if side else None for side in sides))


def _shown(blame: Blame, frames: list[FlameFrame]) -> set[int]:
    """The suspects, then the widest, each with its callers."""
    named = (suspect.index for suspect in (blame.suspects + blame.leads)[:MAX_SUSPECTS])
    drawn = (frame for frame in frames if frame.width_pct)
    widest = (frame.place for frame in sorted(drawn, key=lambda frame: -frame.width_pct))
    shown: set[int] = set()
    for place in chain(named, widest):
        while place != NO_PATH and place not in shown:
            if len(shown) == MAX_FRAMES:
                return shown
            shown.add(place)
            place = frames[place].parent
    return shown
