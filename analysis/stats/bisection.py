"""Narrows a regression down to a commit. Each step follows from the outcomes so far."""

from collections.abc import Container, Sequence
from typing import Literal

from analysis.stats.comparison import PASSES, Verdict
from analysis.values import Value

MAX_COMPARISONS = 30
MAX_INCONCLUSIVE = 3
"""This many undecided commits among the suspects mean that the change sits at the threshold."""
EXPLAINED_SHARE = 0.7
"""When the culprit explains less of the whole change than this, a second one is sought."""


class CommitPair(Value):
    """A comparison to make."""

    before: str
    after: str


class PairOutcome(CommitPair):
    verdict: Verdict
    """Of the metric that regressed. `failed` marks after's build as broken."""
    change_pct: float | None = None


class Conclusion(Value):
    kind: Literal["culprit", "range", "not_reproduced"]
    suspects: tuple[str, ...]
    """The culprit alone, or the commits of the range, oldest first."""
    confirmed: tuple[str, ...] = ()
    """The suspects that regressed against their own parent."""
    sentence: str

    @property
    def finding(self) -> tuple[object, ...]:
        return self.kind, self.suspects, self.confirmed


def next_step(
    commits: Sequence[str], available: Container[str], outcomes: Sequence[PairOutcome]
) -> CommitPair | Conclusion:
    """What to compare next, or the answer.

    `commits` run from the last good one to the first one known to be bad, and `available` holds
    those with a stored build. `outcomes` are in the order they came. The comparison of the two
    ends, if it is among them, usually saves a step.
    """
    if commits[0] not in available or commits[-1] not in available:
        return _range(commits[1:], "the build at one end is not stored")
    search = _Search(commits, available, outcomes)
    step = search.next_step()
    if isinstance(step, CommitPair) and len(outcomes) >= MAX_COMPARISONS:
        return _range(commits[1 : search.bad + 1], f"{len(outcomes)} comparisons did not settle it")
    return step


class _Search:
    """Compares every commit with the first, so that small changes add up and are not lost."""

    def __init__(
        self, commits: Sequence[str], available: Container[str], outcomes: Sequence[PairOutcome]
    ) -> None:
        self.commits, self.available, self.outcomes = commits, available, outcomes
        self.last = len(commits) - 1
        latest = {o.after: o.verdict for o in outcomes if o.before == commits[0]}
        self.verdicts = [latest.get(commit) for commit in commits]
        reds = (at for at, verdict in enumerate(self.verdicts) if verdict is Verdict.REGRESSED)
        self.bad = next(reds, self.last)
        self.good = max((at for at in range(self.bad) if self._passed(at)), default=0)

    def next_step(self) -> CommitPair | Conclusion:
        if self._passed(self.bad):
            sentence = f"{self.commits[-1]} is no worse than {self.commits[0]} when measured again."
            return Conclusion(kind="not_reproduced", suspects=(), sentence=sentence)
        if self.bad - self.good > 1:
            return self._halve()
        against_parent = self._outcomes_of(self.good, self.bad)
        if not against_parent:
            return self._step(self.good, self.bad)
        if against_parent[-1].verdict is Verdict.REGRESSED:
            return self._look_beyond(against_parent[-1])
        # Either one of these three verdicts was wrong, or no single commit crosses the threshold.
        for before, after in ((0, self.good), (0, self.bad), (self.good, self.bad)):
            if before != after and len(self._outcomes_of(before, after)) < 2:
                return self._step(before, after)
        return _range(self.commits[1 : self.bad + 1], "no single commit accounts for it")

    def _halve(self) -> CommitPair | Conclusion:
        between = range(self.good + 1, self.bad)
        suspects = self.commits[self.good + 1 : self.bad + 1]
        undecided = sum(self.verdicts[at] is Verdict.INCONCLUSIVE for at in between)
        untried = [
            at for at in between if self.verdicts[at] is None and self.commits[at] in self.available
        ]
        if untried and undecided < MAX_INCONCLUSIVE:
            return self._step(0, min(untried, key=lambda at: abs(2 * at - self.good - self.bad)))
        if undecided:
            return _range(suspects, "comparisons within it were inconclusive")
        return _range(suspects, "the builds within it are missing or broken")

    def _look_beyond(self, confirmation: PairOutcome) -> CommitPair | Conclusion:
        """With one culprit confirmed, checks that the commits after it add nothing."""
        culprit = self.commits[self.bad]
        found = Conclusion(
            kind="culprit",
            suspects=(culprit,),
            confirmed=(culprit,),
            sentence=f"{culprit} is the culprit: it regressed against its parent.",
        )
        rest = self._outcomes_of(self.bad, self.last)
        if not rest:
            is_all = self.bad == self.last or self._explains_all(confirmation)
            return found if is_all else self._step(self.bad, self.last)
        if rest[0].verdict is not Verdict.REGRESSED:
            return found
        later = _Search(self.commits[self.bad :], self.available, self.outcomes).next_step()
        if isinstance(later, CommitPair):
            return later
        if not later.suspects:
            return found
        suspects = self.commits[self.bad : self.commits.index(later.suspects[-1]) + 1]
        confirmed = (culprit, *later.confirmed)
        reason = f"there is more than one culprit (confirmed: {', '.join(confirmed)})"
        return _range(suspects, reason, confirmed)

    def _explains_all(self, confirmation: PairOutcome) -> bool:
        whole = self._outcomes_of(0, self.last)
        part_pct, whole_pct = confirmation.change_pct, whole[-1].change_pct if whole else None
        if part_pct is None or whole_pct is None:
            return False
        return abs(part_pct) >= EXPLAINED_SHARE * abs(whole_pct)

    def _passed(self, at: int) -> bool:
        return self.verdicts[at] in PASSES

    def _outcomes_of(self, before: int, after: int) -> list[PairOutcome]:
        sides = self.commits[before], self.commits[after]
        return [outcome for outcome in self.outcomes if (outcome.before, outcome.after) == sides]

    def _step(self, before: int, after: int) -> CommitPair:
        return CommitPair(before=self.commits[before], after=self.commits[after])


def _range(suspects: Sequence[str], reason: str, confirmed: tuple[str, ...] = ()) -> Conclusion:
    where = f"{suspects[0]} to {suspects[-1]}" if len(suspects) > 1 else suspects[0]
    sentence = f"The cause lies in {where}: {reason}."
    return Conclusion(
        kind="range", suspects=tuple(suspects), confirmed=confirmed, sentence=sentence
    )
