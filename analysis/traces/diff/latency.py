"""Finds spans that got slower or faster, where the shift arises and not again in each caller."""

import math
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean, median

import numpy as np

from analysis.stats.yuen import trimmed_means
from analysis.traces.diff import phrases
from analysis.traces.diff.changes import ChangeKind, RawChange
from analysis.traces.diff.significance import (
    INSTALL_OFFSET,
    MIN_ITERATIONS,
    Noise,
    moderated_p_value,
    ratio_p_value,
    trimmed_mean,
)
from analysis.traces.diff.tallied_side import TalliedSide
from analysis.traces.paths import NO_PATH, CallPaths
from analysis.traces.spans import NS_PER_MS

FALSE_SHIFT_RATE = 0.005
"""Shared among all the tests of one diff."""
MIN_SHIFT = 0.10
MIN_SHIFT_NS = 50_000
MIN_SHARE_OF_SPAN = 0.05
"""A shift in a span's own time must also matter to the span as a whole."""
_NOISE_PATHS = 200
_NOISE_QUANTILE = 0.9
_MAX_BORROWED_FREEDOM = 30

_Durations = tuple[list[float], list[float]]
"""Before and after: for each iteration, the mean of a call."""


class Latency:
    def __init__(self, paths: CallPaths, before: TalliedSide, after: TalliedSide) -> None:
        self._paths = paths
        self._before, self._after = before, after
        self._callers = set(paths.parents) | paths.callers_of_excluded
        self._level = FALSE_SHIFT_RATE / (len(paths.parents) + len(self._callers))

    def shifts(self) -> Iterator[RawChange]:
        # For each path, how much of a call's shift is down to what is known of its callees.
        explained_ns = [0.0] * len(self._paths.parents)
        for path in reversed(range(len(explained_ns))):
            if path in self._paths.callers_of_excluded:
                explained_ns[path] = self._waiting_shift(path)
            finding = self._shift(path, explained_ns[path])
            if finding:
                yield finding
            parent = self._paths.parents[path]
            if parent != NO_PATH:
                explained_ns[parent] += self._passed_up(path, explained_ns[path], bool(finding))

    def _shift(self, path: int, explained_ns: float) -> RawChange | None:
        before, after = self._before, self._after
        total = before.per_call(before.total_ns, path), after.per_call(after.total_ns, path)
        if min(map(len, total)) < MIN_ITERATIONS:
            return None
        shift_ns = self._clear_shift(total, MIN_SHIFT_NS)
        if shift_ns and _is_unexplained(total, shift_ns, explained_ns):
            return self._finding(path, total, shift_ns, own=None)
        if path not in self._callers:
            return None
        # Callees that changed, or that come and go, can hide a shift in the span's own work.
        own = before.per_call(before.own_ns, path), after.per_call(after.own_ns, path)
        least_ns = max(MIN_SHIFT_NS, MIN_SHARE_OF_SPAN * trimmed_mean(total[0]))
        own_shift_ns = self._clear_shift(own, least_ns)
        if not own_shift_ns or _only_moved(total, own_shift_ns, explained_ns):
            return None
        return self._finding(path, total, own_shift_ns, own)

    def _clear_shift(self, durations: _Durations, least_ns: float) -> float:
        """The shift if it is both material and significant, and otherwise zero."""
        before, after = map(trimmed_mean, durations)
        if abs(after - before) < max(least_ns, MIN_SHIFT * before):
            return 0.0
        # The small addend gives a duration of zero a logarithm.
        lifted = [[max(ns, 0) + least_ns / 10 for ns in side] for side in durations]
        return after - before if self._is_significant(*lifted) else 0.0

    def _is_significant(self, before: list[float], after: list[float]) -> bool:
        return ratio_p_value(before, after, INSTALL_OFFSET) <= self._level or (
            moderated_p_value(before, after, INSTALL_OFFSET, self._usual_noise) <= self._level
        )

    @cached_property
    def _usual_noise(self) -> Noise:
        """What few paths exceed in their own time. Each other path lends a degree of freedom."""
        paths = range(len(self._paths.parents))
        variances = []
        for path in paths[:: math.ceil(len(paths) / _NOISE_PATHS)]:
            own = [side.per_call(side.own_ns, path) for side in (self._before, self._after)]
            if all(len(side) >= MIN_ITERATIONS and min(side) >= MIN_SHIFT_NS for side in own):
                variances.append(Noise.of(*own).variance)
        if not variances:
            return Noise(0.0, 0)
        variance = sorted(variances)[int(_NOISE_QUANTILE * len(variances))]
        return Noise(variance, min(len(variances) - 1, _MAX_BORROWED_FREEDOM))

    def _passed_up(self, path: int, explained_ns: float, has_shifted: bool) -> float:
        """What this path explains of the shift in one call of its parent."""
        parent = self._paths.parents[path]
        before, after = self._before.sums, self._after.sums
        were, are = before.calls[parent], after.calls[parent]
        if not were or not are:
            return 0.0
        each = after.calls[path] / are
        if has_shifted or each != before.calls[path] / were:
            return after.total_ns[path] / are - before.total_ns[path] / were
        return explained_ns * each

    def _waiting_shift(self, path: int) -> float:
        """Returns the shift in a call's wait for its callees, which covers excluded ones too."""
        before, after = (
            (sums.total_ns[path] - sums.own_ns[path]) / (sums.calls[path] or 1)
            for sums in (self._before.sums, self._after.sums)
        )
        return after - before

    def _finding(
        self, path: int, total: _Durations, shift_ns: float, own: _Durations | None
    ) -> RawChange:
        title = self._paths.identities[path].mention
        before_ms, after_ms = _medians_ms(total)
        if own:
            sentence = phrases.own_latency(title, *_medians_ms(own))
        else:
            sentence = phrases.latency(title, before_ms, after_ms)
        added_ns = shift_ns * self._after.usual_calls(path)
        return RawChange(ChangeKind.LATENCY, path, before_ms, after_ms, added_ns, sentence)


def _is_unexplained(total: _Durations, shift_ns: float, explained_ns: float) -> bool:
    """Whether callees explain under half, by the plain mean too, which measured their part."""
    mean_shift_ns = fmean(total[1]) - fmean(total[0])
    return all((whole - explained_ns) / shift_ns > 0.5 for whole in (shift_ns, mean_shift_ns))


def _only_moved(total: _Durations, own_shift_ns: float, explained_ns: float) -> bool:
    """Whether time only moved to or from a callee, as when existing work gets a span."""
    before, after = (trimmed_means(np.array([side], float)) for side in total)
    shift_ns = float(after.mean[0] - before.mean[0])
    if shift_ns / own_shift_ns > 0.5:
        return False
    is_precise = abs(shift_ns - own_shift_ns) > 3 * math.sqrt(
        before.variance[0] + after.variance[0]
    )
    return is_precise or explained_ns / own_shift_ns < -0.5


def _medians_ms(durations: _Durations) -> tuple[float, float]:
    before, after = (round(median(side) / NS_PER_MS, 3) for side in durations)
    return before, after
