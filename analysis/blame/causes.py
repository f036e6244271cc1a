"""Finds the paths in which extra time arises, and why. Their callers merely pass it on."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from analysis.blame.findings import Cause
from analysis.blame.significance import Rise, ks_test, rise
from analysis.blame.timings import SCENARIO, Timings
from analysis.stats.rows import Flags, Floats, Ints, counts, means, ratio, sum_by_parent
from analysis.stats.yuen import trimmed_means
from analysis.traces.diff.significance import INSTALL_OFFSET, MIN_ITERATIONS

FALSE_SUSPECT_RATE = 0.01
"""For each kind of test, shared among the paths that it could name."""
MIN_SHARE = 0.005
"""Of the scenario. Less extra work than this is never named."""
MIN_LEAD_SHARE = 0.03
MIN_LEAD_RISE = 0.25
"""Where nothing can be tested, a path's rise must be this large to be worth a look."""

_CONFIRMATION_LEVEL = 0.05
"""For a second test of a path that one test has already singled out."""
_SAME_WITHIN = 0.001
_MIN_SAME_PATHS = 2


class Proof(Enum):
    """What tells a rise from chance."""

    TESTS = auto()
    EXACTNESS = auto()
    """Too few iterations for a test, but no noise either, as in a model or an edited trace."""
    NONE = auto()


class ExtraWork(NamedTuple):
    """What one cause adds to each path, and the figures that show it."""

    work_ms: Floats
    """In an iteration. Zero where the cause was not found."""
    before: Floats
    after: Floats


def proof_for(before: Timings, after: Timings) -> Proof:
    if min(before.iterations, after.iterations) >= MIN_ITERATIONS:
        return Proof.TESTS
    old, new = (means(side.per_call(side.own_ms)) for side in (before, after))
    timed = (old > 0) & (new > 0)
    same = np.isclose(old[timed], new[timed], rtol=_SAME_WITHIN).sum()
    return Proof.EXACTNESS if same >= max(_MIN_SAME_PATHS, timed.sum() / 2) else Proof.NONE


class Causes:
    def __init__(self, parents: Ints, before: Timings, after: Timings, proof: Proof) -> None:
        self._proof = proof
        self._parents = parents
        self._before, self._after = self._sides = before, after
        share = MIN_LEAD_SHARE if proof is Proof.NONE else MIN_SHARE
        self._least_ms = share * trimmed_means(before.total_ms[SCENARIO:]).mean[0]
        self._calls = means(after.calls)
        self._was_called, self._is_called = (means(side.calls) > 0 for side in self._sides)
        self._rates = [self._per_caller(side, side.calls) for side in self._sides]
        self._more_calls, self._fewer_calls = self._changed_calls()

    def extras(self) -> dict[Cause, ExtraWork]:
        found = {
            Cause.SELF_TIME: self._self_time(),
            Cause.CALLS: self._repeated(),
            Cause.NEW: self._new(),
            Cause.COMPOSITION: self._composition(),
        }
        for extra in found.values():
            extra.work_ms[~(extra.work_ms > self._least_ms)] = 0
            extra.work_ms[SCENARIO] = 0
        return found

    def _self_time(self) -> ExtraWork:
        before, after = (side.per_call(side.own_ms) for side in self._sides)
        each = rise(before, after)
        work_ms = each.shift * self._calls
        is_slower = self._is_clear(each, before, self._level([s.own_ms for s in self._sides]))
        # Ten calls merged into one make it slower, and the scenario no slower.
        summed = rise(*(side.own_ms for side in self._sides))
        merged_ms = np.minimum(work_ms, summed.shift) * self._is_clear(summed, self._before.own_ms)
        work_ms = np.where(self._fewer_calls, merged_ms, work_ms)
        usual = trimmed_means(before).mean
        return ExtraWork(work_ms * is_slower, usual, usual + each.shift)

    def _repeated(self) -> ExtraWork:
        before, after = map(means, self._rates)
        each_ms = trimmed_means(self._before.per_call(self._before.total_ms)).mean
        # One call split into ten short ones adds nothing.
        totals = [self._per_caller(side, side.total_ms) for side in self._sides]
        summed = rise(*totals)
        work_ms = np.minimum((after - before) * each_ms, summed.shift) * self._calls[self._parents]
        is_found = self._more_calls & self._is_clear(summed, totals[0])
        return ExtraWork(work_ms * is_found, before, after)

    def _new(self) -> ExtraWork:
        """Less what it replaces: a span that was renamed, or its caller's work that got a span."""
        is_new = self._more_calls & ~self._was_called
        is_gone = self._was_called & ~self._is_called
        own = [side.per_call(side.own_ms) for side in self._sides]
        has_shed = self._is_clear(rise(own[1], own[0]), own[1], least_rise=0)
        old, new = (
            side.per_call(
                sum_by_parent(np.nan_to_num(side.total_ms) * changed[:, None], self._parents)
                + side.own_ms * has_shed[:, None]
            )
            for side, changed in zip(self._sides, (is_gone, is_new), strict=True)
        )
        net = rise(old, new)
        is_net_rise = self._is_clear(net, old, FALSE_SUSPECT_RATE) | (means(old) == 0)
        total_ms = trimmed_means(self._after.total_ms).mean * is_new
        share = ratio(net.shift * self._calls, sum_by_parent(total_ms, self._parents))
        work_ms = total_ms * (np.clip(share, 0, 1) * is_net_rise)[self._parents]
        return ExtraWork(work_ms, np.zeros_like(total_ms), total_ms)

    def _composition(self) -> ExtraWork:
        """Finds callees that overlap less and queue more. A mere change of speed does one."""
        overlaps = [side.per_call(side.overlap_ms) for side in self._sides]
        queues = [side.per_call(side.queue_ms) for side in self._sides]
        lost, queued = rise(overlaps[1], overlaps[0]), rise(*queues)
        level = self._level([side.overlap_ms for side in self._sides])
        is_found = self._is_clear(lost, overlaps[1], level) & self._is_clear(queued, queues[0])
        work_ms = np.minimum(lost.shift, queued.shift) * self._calls
        before, after = (trimmed_means(side.per_call(side.total_ms)).mean for side in self._sides)
        return ExtraWork(work_ms * is_found, before, after)

    def _changed_calls(self) -> tuple[Flags, Flags]:
        """Flags the paths called more, and less, per call of their caller. A cache varies them."""
        before, after = self._rates
        if self._proof is not Proof.TESTS:
            shift = (means(after) - means(before)) * (counts(before) * counts(after) > 0)
            return shift > 0, shift < 0
        p_values = ks_test(before, after)
        low, high = (
            np.array([extreme.reduce(side, axis=1) for side in self._rates])
            for extreme in (np.fmin, np.fmax)
        )
        level = level_among(high.max(axis=0) > low.min(axis=0))
        # The tests ignore that a count never wavered. At best, a coin would have to fall one way
        # all through before and the other way all through after.
        is_step = (low == high).all(axis=0) & (low[1] > high[0])
        is_step &= 0.5 ** (counts(before) + counts(after)) <= 2 * level
        return is_step | (p_values.higher <= level), p_values.lower <= _CONFIRMATION_LEVEL

    def _per_caller(self, side: Timings, values: Floats) -> Floats:
        return ratio(values, side.calls[self._parents])

    def _level(self, sides_ms: list[Floats]) -> float:
        """Returns the significance level. Paths too short to be named cost the rest no power."""
        longest_ms = np.fmax.reduce(np.concatenate(sides_ms, axis=1), axis=1)
        return level_among(longest_ms > self._least_ms)

    def _is_clear(
        self,
        found: Rise,
        base: Floats,
        level: float = _CONFIRMATION_LEVEL,
        least_rise: float = MIN_LEAD_RISE,
    ) -> Flags:
        return is_clear(self._proof, found, base, level, least_rise)


def is_clear(
    proof: Proof, found: Rise, base: Floats, level: float, least_rise: float = MIN_LEAD_RISE
) -> Flags:
    """Flags the rises that are not chance, by the proof that the iterations allow."""
    if proof is Proof.TESTS:
        return found.p_value <= level
    if proof is Proof.EXACTNESS:
        least_rise = min(least_rise, INSTALL_OFFSET)
    return (counts(base) > 0) & (found.shift > least_rise * np.abs(means(base)))


def level_among(tested: Flags) -> float:
    """Returns the significance level of each test, by Bonferroni's correction."""
    return FALSE_SUSPECT_RATE / max(1, int(tested.sum()))
