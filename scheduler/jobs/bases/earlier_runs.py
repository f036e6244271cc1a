"""Finds where pull requests and merge queues have measured the changes that a job holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from analysis.commits.answers import current_results
from analysis.models import Revision
from analysis.stats.comparison import Verdict
from analysis.stats.gate.strictness import loosenings
from devices.protocol.messages import Work
from scheduler.models import Job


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


def changes_between(job: Job, newest_first: Sequence[str]) -> KnownChanges:
    """Returns the changes in a chain of first parents, whose last commit is not counted."""
    proposals, git = proposals_like(job), job.base_search.git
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


def own_changes(job: Job) -> KnownChanges:
    """Returns the changes that a merge queue's or a branch's job measures again."""
    if job.revision is None or job.kind != Job.Kind.CHANGE or job.skip:
        return KnownChanges()
    proposals = proposals_like(job)
    if job.pull_request:
        commits = _commits_of(job, proposals)[1:] if job.merge_queue else []
        return KnownChanges([commits]) if commits else KnownChanges()
    chain = job.commits[::-1] or [job.revision.commit, job.base]
    alike = Q(patch=job.patch) if job.patch else Q(pk=0)
    if job.before_id != job.after_id:
        alike |= Q(before=job.before_id, after=job.after_id)
    # A push of one pull request's several commits is its change only as a whole.
    if job.base in chain and (whole := proposals.filter(alike).last()):
        rest = changes_between(job, chain[chain.index(job.base) :])
        found = KnownChanges([_commits_of(whole, proposals), *rest.changes], rest.unmeasured)
    else:
        found = changes_between(job, chain)
    fresh = [it for it in found.changes if not _landed_before(it, job, chain[:-1])]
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


def _commits_of(job: Job, proposals: QuerySet[Job]) -> list[Revision]:
    """Returns its commit, and the others on which its pull request's change was measured."""
    jobs, siblings = [job], proposals.filter(pull_request=job.pull_request)
    if job.merge_queue:
        heads = siblings.filter(merge_queue=False)
        head = heads.filter(patch=job.patch).last() if job.patch else None
        # Only a pull request's last push can enter a queue.
        if head := head or heads.last():
            jobs += [head] if head.patch == job.patch or not (head.patch and job.patch) else []
    if job.patch:
        jobs += siblings.filter(merge_queue=True, patch=job.patch).reverse()
    return list(dict.fromkeys(it.revision for it in jobs if it.revision))


def _landed_before(change: Sequence[Revision], job: Job, commits: Sequence[str]) -> bool:
    """Whether the branch took it once already, so that it has since been reverted."""
    landings = job.project.jobs.filter(
        comparison__repeats__in=change, pull_request=None, branch=job.branch
    ).exclude(revision=job.revision)
    return any(set(it[1:]).isdisjoint(commits) for it in landings.values_list("commits", flat=True))
