"""Finds where pull requests and merge queues have measured the changes of a job or an import."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from analysis.commits.answers import current_results
from analysis.models import Revision
from analysis.stats.comparison import Verdict
from analysis.stats.gate.strictness import loosenings
from devices.protocol.messages import Work
from scheduler.models import ImportedChange, Job

MeasuredRun = Job | ImportedChange


@dataclass(frozen=True)
class KnownChanges:
    changes: Sequence[Sequence[Revision]] = ()
    """For each, the commits that it was measured on."""
    unmeasured: int = 0
    """How many commits belong to none of them."""


def proposals_like(job: Job) -> QuerySet[Job]:
    """Returns the other jobs of pull requests that measure this app, on these phones."""
    jobs = job.project.jobs.filter(kind=Job.Kind.CHANGE, skip="", flag=job.flag, pool=job.pool)
    jobs = jobs.filter(after__apk_json__package=job.after.apk.package).exclude(pk=job.pk or 0)
    return jobs.exclude(pull_request=None).exclude(revision=None).order_by("id")


def _proposals(run: MeasuredRun) -> QuerySet[Any]:
    if isinstance(run, Job):
        return proposals_like(run)
    alike = run.project.imported_changes.filter(phones=run.phones)
    return alike.exclude(pull_request=None).exclude(revision=None).order_by("id")


def changes_between(run: MeasuredRun, newest_first: Sequence[str]) -> KnownChanges:
    """Returns the changes in a chain of first parents, whose last commit is not counted."""
    proposals, git = _proposals(run), run.base_search.git
    changes, unmeasured, at = [], 0, 0
    while at < len(newest_first) - 1:
        commit, source = newest_first[at], git.of(newest_first[at])
        older = list(newest_first[at + 1 :])
        if found := proposals.filter(revision__commit=commit, fork__in=older).last():
            at += 1 + older.index(found.fork)
        else:
            at += 1
            merged = proposals.filter(revision__commit=source.merged)
            found = proposals.filter(patch=source.patch).last() if source.patch else None
            found = found or merged.filter(Q(patch="") if source.patch else Q()).last()
        if found:
            changes.append(_commits_of(found, proposals))
        else:
            unmeasured += 1
    return KnownChanges(changes, unmeasured)


def own_changes(run: MeasuredRun) -> KnownChanges:
    """Returns the changes that a merge queue's or a branch's run measures again."""
    if run.revision is None or (isinstance(run, Job) and (run.kind != Job.Kind.CHANGE or run.skip)):
        return KnownChanges()
    proposals = _proposals(run)
    if run.pull_request:
        commits = _commits_of(run, proposals)[1:] if run.merge_queue else []
        return KnownChanges([commits]) if commits else KnownChanges()
    chain = run.commits[::-1] or [run.revision.commit, run.base]
    alike = Q(patch=run.patch) if run.patch else Q(pk=0)
    if isinstance(run, Job) and run.before_id != run.after_id:
        alike |= Q(before=run.before_id, after=run.after_id)
    # A push of one pull request's several commits is its change only as a whole.
    if run.base in chain and (whole := proposals.filter(alike).last()):
        rest = changes_between(run, chain[chain.index(run.base) :])
        found = KnownChanges([_commits_of(whole, proposals), *rest.changes], rest.unmeasured)
    else:
        found = changes_between(run, chain)
    fresh = [it for it in found.changes if not _landed_before(it, run, chain[:-1])]
    return KnownChanges(fresh, found.unmeasured + len(found.changes) - len(fresh))


def passed_with_same_builds(job: Job) -> Job | None:
    """Returns a pull request's job that did the very same work, and was cleared or accepted."""
    commits = [it for change in own_changes(job).changes for it in change]
    for earlier in proposals_like(job).filter(revision__in=commits).reverse():
        if earlier.base_search.stand_in or job.base_search.stand_in or not _is_settled(earlier):
            continue
        # An accepted fault of the whole job covers no other bytes.
        had_a_fault = earlier.comparison is None or not earlier.comparison.measured
        same = earlier.builds == job.builds if had_a_fault else earlier.identities == job.identities
        if same and earlier.subject == job.subject and _asked_as_much(earlier.work, job.work):
            return earlier
    return None


def _is_settled(job: Job) -> bool:
    """Whether its result stands, as a pass or accepted, and no other blocks its commit."""
    results = current_results(job.revision) if job.revision else []
    if job.comparison is None or job.comparison not in results:
        return False
    return job.comparison.outcome != Verdict.INCONCLUSIVE and not any(it.blocks for it in results)


def _asked_as_much(earlier: Work, work: Work) -> bool:
    is_alike = (earlier.suite, earlier.mocks) == (work.suite, work.mocks)
    return is_alike and not any(loosenings(earlier.policy, work.policy))


def _commits_of(run: MeasuredRun, proposals: QuerySet[Any]) -> list[Revision]:
    """Returns its commit, and the others on which its pull request's change was measured."""
    runs, siblings = [run], proposals.filter(pull_request=run.pull_request)
    if run.merge_queue:
        heads = siblings.filter(merge_queue=False)
        head = heads.filter(patch=run.patch).last() if run.patch else None
        # Only a pull request's last push can enter a queue.
        if head := head or heads.last():
            runs += [head] if head.patch == run.patch or not (head.patch and run.patch) else []
    if run.patch:
        runs += siblings.filter(merge_queue=True, patch=run.patch).reverse()
    return list(dict.fromkeys(it.revision for it in runs if it.revision))


def _landed_before(change: Sequence[Revision], run: MeasuredRun, commits: Sequence[str]) -> bool:
    """Whether the branch took it once already, so that it has since been reverted."""
    runs: QuerySet[Any] = type(run).objects.filter(project=run.project)
    landings = runs.filter(
        comparison__repeats__in=change, pull_request=None, branch=run.branch
    ).exclude(revision=run.revision)
    return any(set(it[1:]).isdisjoint(commits) for it in landings.values_list("commits", flat=True))
