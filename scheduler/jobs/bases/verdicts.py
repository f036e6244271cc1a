"""What a job's verdict owes to its base and to other runs, and the verdicts that need no phone."""

from collections.abc import Sequence

from analysis.models import Revision, StoredComparison
from analysis.reports.wording import short_commit
from analysis.results.repeats import proposal_results
from analysis.stats.comparison import Comparison, FailureKind, Unjudged, Verdict
from analysis.stats.gate.other_changes import own_share, still_cleared
from analysis.stats.gate.verdicts import decide, identical_sides
from scheduler.jobs.bases.earlier_runs import (
    KnownChanges,
    MeasuredRun,
    changes_between,
    own_changes,
    passed_with_same_builds,
)
from scheduler.models import Job

_NOTHING_SCHEDULED = "The suite schedules no scenario for this commit, so no phone was used."
_FIRST = (
    "Stored the first build. Nothing was measured: later commits are compared with the main "
    "branch's builds, so submit each push to it."
)


class OtherChanges:
    """What is known of the changes between the two sides of a job or an import."""

    def __init__(self, run: MeasuredRun, between: KnownChanges | None = None) -> None:
        """`between` is what lies between a stand-in and the base. By default it is looked up."""
        self._run, self._own, self._between = run, own_changes(run), KnownChanges()
        search = run.base_search
        self.stand_in = search.stand_in
        # A branch answers for all of its commits. A pull request answers only for its own.
        self._takes_its_share = bool(run.pull_request and self.stand_in and self.stand_in.commit)
        if self.stand_in and self.stand_in.commit:
            self._between = between or changes_between(run, search.ancestors)
            unmeasured = {"unmeasured": self._between.unmeasured}
            self.stand_in = self.stand_in.model_copy(update=unmeasured)

    @property
    def repeated(self) -> list[Revision]:
        return [commit for change in self._own.changes for commit in change]

    def allow_for(self, comparison: Comparison) -> Comparison:
        if self._takes_its_share:
            comparison = own_share(comparison, list(map(self._results, self._between.changes)))
        if comparison.verdict is not Verdict.INCONCLUSIVE and not comparison.unjudged:
            return comparison
        if self._own.changes and not self._own.unmeasured:
            comparison = still_cleared(comparison, list(map(self._results, self._own.changes)))
        is_labs_fault = {it.kind for it in comparison.failures} == {FailureKind.LAB}
        is_lost = is_labs_fault and not comparison.metrics
        if is_lost and isinstance(self._run, Job) and not self._run.pull_request:
            earlier = passed_with_same_builds(self._run)
            return _taken_over(earlier) if earlier else comparison
        return comparison

    def _results(self, commits: Sequence[Revision]) -> list[Comparison]:
        run, asked = self._run, ("", "", self._run.phones)
        if isinstance(run, Job):
            asked = run.after.apk.package, run.flag, run.pool_and_labels
        results = (it for commit in commits for it in proposal_results(commit, *asked))
        return [it.comparison for it in results if it.comparison.metrics or _changed_nothing(it)]


def _changed_nothing(stored: StoredComparison) -> bool:
    """Whether it passed for its identical builds. A skip says nothing of what its change does."""
    if stored.imported:
        return False
    job = stored.job
    return job.has_identical_sides and not (job.skip or job.base_search.stand_in)


def verdict_without_phone(job: Job) -> Comparison:
    passed, search = identical_sides(job.work.policy, job.work.expected), job.base_search
    if job.same_as:
        return _taken_over(job.same_as)
    if job.skip:
        return passed.model_copy(update={"sentence": f"Skipped, and not measured: {job.skip}"})
    if search.is_first:
        return passed.model_copy(update={"sentence": _FIRST})
    if not job.has_scenarios:
        return passed.model_copy(update={"sentence": _NOTHING_SCHEDULED})
    if search.stand_in and not search.stand_in.commit:
        reason = (
            f"No build is stored of its base {short_commit(job.base)}, or of a known ancestor. In "
            "a shallow clone, fetch the history. This is measured once the base is stored: "
            f"pacegate submit --project {job.project} --store --after APK --commit {job.base}"
        )
        gap = Unjudged(scenario="this commit", reason=reason)
        return decide(passed.model_copy(update={"unjudged": (gap,)}))
    return passed


def _taken_over(earlier: Job) -> Comparison:
    assert earlier.comparison is not None
    comparison = earlier.comparison.comparison
    opening = f"As in {earlier} of pull request {earlier.pull_request}, which had the same builds."
    headline = comparison.parts.model_copy(update={"gist": f"{opening} {comparison.parts.gist}"})
    parts = {"sentence": f"{opening} {comparison.sentence}", "headline": headline}
    return comparison.model_copy(update=parts)
