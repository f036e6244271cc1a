"""Where a commit stands now, over all its jobs and imports, as a forge is to show it."""

from dataclasses import dataclass
from enum import Enum, auto

from django.db.models import QuerySet

from analysis.commits.answers import current_results
from analysis.commits.revisions import SHORTEST_PREFIX
from analysis.models import Project, Revision, StoredComparison
from analysis.reports.comparison.outline import headline
from analysis.reports.wording import short_commit
from analysis.stats.comparison import PASSES, FailureKind, Verdict
from analysis.stats.sentences import counted
from scheduler.models import ImportedChange, Job
from scheduler.outbox.links import link_to


class CheckState(Enum):
    PENDING = auto()
    PASSED = auto()
    WARNING = auto()
    """No verdict through the lab or the noise, in a project that lets that pass."""
    UNDECIDED = auto()
    """Any other lack of a verdict."""
    FAILED = auto()


@dataclass(frozen=True)
class CommitCheck:
    revision: Revision
    answers: list[StoredComparison]
    """Those that no rerun has replaced, worst first."""
    open_jobs: int
    awaited: tuple[str, ...] = ()
    """The phone models whose imports it still expects."""

    @property
    def is_pending(self) -> bool:
        return bool(self.open_jobs or (self.awaited and not self.blocks))

    @property
    def state(self) -> CheckState:
        if self.is_pending:
            return CheckState.PENDING
        worst = self.answers[0]
        if worst.outcome == Verdict.INCONCLUSIVE:
            return CheckState.UNDECIDED if worst.blocks else CheckState.WARNING
        return CheckState.FAILED if worst.blocks else CheckState.PASSED

    @property
    def blocks(self) -> bool:
        return any(answer.blocks for answer in self.answers)

    @property
    def virtual(self) -> bool:
        return any(answer.virtual for answer in self.answers)

    @property
    def link(self) -> str:
        return link_to(self.revision)

    @property
    def description(self) -> str:
        if self.open_jobs:
            return f"Measuring: {counted(self.open_jobs, 'job')} to go."
        if self.is_pending:
            return f"Waiting for the results from {', '.join(self.awaited)}."
        worst = self.answers[0]
        sentence = headline(worst.comparison)
        job = job_of(worst)
        if job and job.superseded_by and (newer := job.superseded_by.revision):
            sentence = f"No verdict: the newer commit {short_commit(newer.commit)} took its place."
        elif job and job.pool_group:
            pools = counted(len(job.on_each_pool()), "pool")
            is_clear = worst.verdict in PASSES
            sentence = f"{f'{pools} passed' if is_clear else f'On {job.phones}'}. {sentence}"
        notes = {
            "Warning": self.state is CheckState.WARNING,
            "Accepted": worst.acceptance_id is not None,
            f"Against {short_commit(worst.compared_with)}": worst.compared_with
            not in (worst.base, ""),
            "Virtual phones": self.virtual,
        }
        return "".join(f"[{note}] " for note, holds in notes.items() if holds) + sentence

    @property
    def is_worth_a_comment(self) -> bool:
        return any(map(_is_news, self.answers))


def check_of(revision: Revision) -> CommitCheck:
    # Jobs are read first: one that ends between the two queries is then seen twice, not missed.
    open_jobs = _judging(revision).filter(state__in=Job.OPEN).count()
    answers = current_results(revision)
    held = ImportedChange.objects.filter(
        comparison__in=[it for it in answers if it.imported and it.blocks and not it.measured]
    )
    awaited = dict(held.exclude(awaited_until=None).values_list("comparison", "phones"))
    answers = [it for it in answers if it.pk not in awaited]
    return CommitCheck(revision, answers, open_jobs, tuple(sorted(awaited.values())))


def job_of(stored: StoredComparison) -> Job | None:
    return getattr(stored, "job", None)


def pull_requests_of(revision: Revision) -> list[int]:
    numbers = {
        *_judging(revision).values_list("pull_request", flat=True),
        *_answers(revision).values_list("pull_request", flat=True),
    }
    return sorted(filter(None, numbers))


def newest_revision(project: Project, pull_request: int, head: str) -> Revision:
    """Returns the pull request's head if it was submitted, or else its commit last added."""
    submitted = {
        pk
        for rows in (_judging(project), _answers(project))
        for pk in rows.filter(pull_request=pull_request).values_list("revision", flat=True)
    }
    revisions = list(project.revisions.filter(pk__in=submitted - {None}).order_by("-id"))
    return next((it for it in revisions if is_commit(it.commit, head)), revisions[0])


def is_commit(name: str, sha: str) -> bool:
    return len(name) >= SHORTEST_PREFIX and sha.startswith(name.lower())


def _judging(owner: Project | Revision) -> QuerySet[Job]:
    """Returns the jobs that judge a commit, which A/A checks and bisections' steps do not."""
    return owner.jobs.filter(kind=Job.Kind.CHANGE)


def _answers(owner: Project | Revision) -> QuerySet[StoredComparison]:
    return owner.comparisons.exclude(informs__in=StoredComparison.NO_ANSWER)


def _is_news(answer: StoredComparison) -> bool:
    comparison = answer.comparison
    if any(failure.kind is FailureKind.CANCELLED for failure in comparison.failures):
        return False
    let_by = any(it.exempt and it.verdict is Verdict.REGRESSED for it in comparison.metrics)
    is_notable = let_by or comparison.why or comparison.build_changes or comparison.loosened
    return comparison.verdict is not Verdict.UNCHANGED or bool(is_notable)
