"""Finds spans added and removed, changed call counts and new errors, each where it arises."""

import math
from collections.abc import Iterator
from functools import cached_property

from analysis.traces.diff import phrases
from analysis.traces.diff.changes import ChangeKind, RawChange
from analysis.traces.diff.significance import (
    Proportion,
    fisher_p_value,
    is_all_or_none,
    most_uneven,
)
from analysis.traces.diff.tallied_side import TalliedSide, usual
from analysis.traces.paths import NO_PATH, CallPaths, flow_roots

FALSE_CHANGE_RATE = 0.005
"""Shared among the paths whose calls vary between iterations."""
FALSE_ABSENCE_RATE = 0.01
"""Shared among the paths that chance could keep off one side. So few counts are possible that
Fisher's test spends about a quarter of it."""
FALSE_STEP_RATE = 0.05
"""For a clean step in a count, in a diff where no count wanders."""
FALSE_ERROR_RATE = 0.05
"""For each path. An error is rare and serious, so less evidence is asked of it."""


class Structure:
    def __init__(self, paths: CallPaths, before: TalliedSide, after: TalliedSide) -> None:
        self._paths = paths
        self._before, self._after = self._sides = before, after
        self._roots = flow_roots(paths.parents)

    def changed_calls(self) -> Iterator[RawChange]:
        for path, calls in enumerate(zip(self._before.calls, self._after.calls, strict=True)):
            if calls[0] == calls[1] or not self._is_shared(self._paths.parents[path]):
                continue
            if not self._is_shared(path):
                finding = self._added_or_removed(path)
            else:
                finding = self._count_change(path) or self._frequency_change(path)
            if finding:
                yield finding

    def errors(self) -> tuple[list[RawChange], list[str]]:
        """Returns the new errors, and warnings of those too rare to be called new."""
        new, warnings = [], []
        for path, errors in enumerate(self._after.sums.errors):
            if not errors or self._before.sums.errors[path] or not self._is_shared(path):
                continue
            before, after = (self._failing(side, path) for side in self._sides)
            always = after.hits == after.chances and self._is_steady(path)
            if always or fisher_p_value(before, after) <= FALSE_ERROR_RATE:
                failed = usual(self._after.errors[path])
                sentence = phrases.error(self._title(path), after)
                new.append(self._finding(ChangeKind.ERROR, path, 0, failed, sentence))
            else:
                warnings.append(phrases.rare_error(self._title(path), after))
        # A caller that fails because its callee does is the same news.
        callers = {self._paths.parents[finding.path] for finding in new}
        return [finding for finding in new if finding.path not in callers], warnings

    def _added_or_removed(self, path: int) -> RawChange | None:
        is_root = self._paths.parents[path] == NO_PATH
        leads = is_root and any(path in side.leading_flows for side in self._sides)
        if not leads and not self._is_absence_clear(path):
            return None
        before, after = (side.usual_calls(path) for side in self._sides)
        if before:
            sentence = phrases.removed(self._title(path), is_root)
            return self._finding(ChangeKind.REMOVED, path, before, after, sentence)
        fails = self._after.sums.errors[path] > 0
        sentence = phrases.added(self._title(path), is_root, after, fails)
        return self._finding(ChangeKind.ADDED, path, before, after, sentence)

    def _is_absence_clear(self, path: int) -> bool:
        shares = self._presence(path)
        if is_all_or_none(*shares):
            is_steady = self._is_steady(self._paths.parents[path])
            return is_steady or fisher_p_value(*shares) <= FALSE_CHANGE_RATE
        return fisher_p_value(*shares) <= FALSE_ABSENCE_RATE / self._scarce_paths

    def _count_change(self, path: int) -> RawChange | None:
        """Finds a changed count, in the iterations that call it, so that no cache blurs it."""
        before, after = (side.usual_calls(path) for side in self._sides)
        if before == after or self._follows_caller(path, before, after):
            return None
        counts = [[calls for calls in side.calls[path] if calls] for side in self._sides]
        above = [
            Proportion(sum(2 * n > before + after for n in side), len(side)) for side in counts
        ]
        gap = max(map(min, counts)) - min(map(max, counts))
        stands_out = gap > 2 * sum(max(side) - min(side) for side in counts)
        is_step = stands_out and (self._is_steady(path) or self._is_lone_step(*above))
        if not is_step and not self._differ(*above):
            return None
        sentence = phrases.count(self._title(path), before, after)
        return self._finding(ChangeKind.COUNT, path, before, after, sentence)

    def _frequency_change(self, path: int) -> RawChange | None:
        """Finds an occasional call now made every time, as when a cache breaks; or the reverse."""
        before, after = self._presence(path)
        if (before.hits == before.chances) == (after.hits == after.chances):
            return None
        if self._is_steady(path) or self._growth(self._paths.parents[path]):
            return None
        if not self._differ(before, after):
            return None
        means = [
            round(sum(side.calls[path]) / share.chances, 2)
            for side, share in zip(self._sides, (before, after), strict=True)
        ]
        sentence = phrases.frequency(self._title(path), before, after)
        return self._finding(ChangeKind.COUNT, path, means[0], means[1], sentence)

    def _follows_caller(self, path: int, before: int, after: int) -> bool:
        parent = self._paths.parents[path]
        growth = self._growth(parent)
        each = math.ceil(before / self._before.usual_calls(parent))
        return growth != 0 and 0 < (after - before) / growth <= each

    def _is_lone_step(self, before: Proportion, after: Proportion) -> bool:
        return fisher_p_value(before, after) <= FALSE_STEP_RATE and not self._has_wandering_counts

    def _differ(self, before: Proportion, after: Proportion) -> bool:
        tests = 1 if is_all_or_none(before, after) else self._varying_paths
        return fisher_p_value(before, after) <= FALSE_CHANGE_RATE / tests

    @cached_property
    def _has_wandering_counts(self) -> bool:
        """Whether some path, in the iterations that have it, is called now more, now less."""
        rows = zip(self._before.calls, self._after.calls, strict=True)
        return any(all(len(set(calls) - {0}) > 1 for calls in row) for row in rows)

    @cached_property
    def _scarce_paths(self) -> int:
        """Counts the tests by Tarone's rule: none for a path too common or too rare to pass."""
        shares = (
            self._presence(path)
            for path, parent in enumerate(self._paths.parents)
            if self._is_shared(parent)
        )
        occasional = (pair for pair in shares if not is_all_or_none(*pair))
        return sum(most_uneven(*pair) <= FALSE_ABSENCE_RATE for pair in occasional) or 1

    @cached_property
    def _varying_paths(self) -> int:
        """Counts the paths whose calls vary, less those that only vary with their caller."""
        varying = {
            path
            for calls in (self._before.calls, self._after.calls)
            for path, parent in enumerate(self._paths.parents)
            if len(set(calls[path])) > 1 and (parent == NO_PATH or calls[path] != calls[parent])
        }
        return len(varying) or 1

    def _is_steady(self, path: int) -> bool:
        """Whether every run of its flow has it, on both sides."""
        if path == NO_PATH:
            return True
        root = self._roots[path]
        return all(
            root in side.leading_flows and side.seen(path) == side.seen(root)
            for side in self._sides
        )

    def _is_shared(self, path: int) -> bool:
        return path == NO_PATH or all(side.sums.calls[path] for side in self._sides)

    def _presence(self, path: int) -> tuple[Proportion, Proportion]:
        parent = self._paths.parents[path]
        before, after = (Proportion(side.seen(path), side.seen(parent)) for side in self._sides)
        return before, after

    def _growth(self, path: int) -> int:
        return self._after.usual_calls(path) - self._before.usual_calls(path)

    @staticmethod
    def _failing(side: TalliedSide, path: int) -> Proportion:
        return Proportion(side.iterations - side.errors[path].count(0), side.seen(path))

    def _title(self, path: int) -> str:
        return self._paths.identities[path].mention

    def _finding(
        self, kind: ChangeKind, path: int, before: float, after: float, sentence: str
    ) -> RawChange:
        added_ns = self._after.mean_ns(path) - self._before.mean_ns(path)
        return RawChange(kind, path, before, after, added_ns, sentence)
