"""Holds paths to plain budgets: the median call must take no longer."""

from collections.abc import Sequence

import numpy as np

from analysis.blame import sentences
from analysis.blame.call_stacks.stacks import Names
from analysis.blame.contracts import Budget
from analysis.blame.findings import Cause, PathEvidence, PathStatus, Suspect
from analysis.blame.timings import Timings
from analysis.stats.rows import means, medians
from analysis.traces.diff.significance import INSTALL_OFFSET
from analysis.traces.paths import CallPaths


class Budgets:
    def __init__(
        self,
        budgets: Sequence[Budget],
        paths: CallPaths,
        measured: Timings,
        evidence: dict[int, PathEvidence],
    ) -> None:
        self._parents = paths.parents
        self._evidence = evidence
        self._each_ms = medians(measured.per_call(measured.total_ms))
        self._calls = means(measured.when_run(measured.calls))
        limits_ms = {budget.path: budget.limit_ms for budget in budgets}
        lengths = sorted({len(end) for end in limits_ms if end})
        ends = {
            path: [seen.path[-size:] for size in lengths if seen.path[-size:] in limits_ms]
            for path, seen in evidence.items()
            if seen.measured
        }
        used = {end for found in ends.values() for end in found}
        self.unmatched: tuple[Names, ...] = tuple(end for end in limits_ms if end not in used)
        # Of several budgets, the one that names most of the path holds.
        self.limits_ms = {path: limits_ms[found[-1]] for path, found in ends.items() if found}

    def evidence(self) -> dict[int, PathEvidence]:
        return {
            path: self._judged(path, seen) if path in self.limits_ms else seen
            for path, seen in self._evidence.items()
        }

    def suspects(self) -> list[Suspect]:
        """Returns the paths over budget. A caller counts only for what its callees do not."""
        places = {path: index for index, path in enumerate(self._evidence)}
        below_ms = np.zeros(len(self._parents) + 1)
        found = []
        for path in reversed(range(len(self._parents))):
            over_ms, excused_ms = self._over_ms(path), below_ms[path]
            noise_ms = INSTALL_OFFSET * self._each_ms[path] * self._calls[path] if excused_ms else 0
            if over_ms > excused_ms + noise_ms:
                found.append(self._suspect(path, places[path], round(over_ms - excused_ms, 6)))
            below_ms[self._parents[path]] += max(over_ms, excused_ms)
        return found

    def _over_ms(self, path: int) -> float:
        if path not in self.limits_ms:
            return 0.0
        return float(round(self._each_ms[path] - self.limits_ms[path], 6) * self._calls[path])

    def _judged(self, path: int, seen: PathEvidence) -> PathEvidence:
        within = seen.status if seen.expected else PathStatus.GREEN
        status = PathStatus.RED if self._over_ms(path) > 0 else within
        return seen.model_copy(update={"status": status, "budget_ms": self.limits_ms[path]})

    def _suspect(self, path: int, index: int, over_ms: float) -> Suspect:
        seen = self._evidence[path]
        return Suspect(
            path=seen.path,
            cause=Cause.SELF_TIME,
            added_ms=over_ms,
            work_ms=over_ms,
            index=index,
            sentence=sentences.over_budget(seen.title, self._each_ms[path], self.limits_ms[path]),
        )
