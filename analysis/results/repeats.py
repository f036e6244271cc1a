"""Carries a pull request's acceptance to the merge queue's and the branch's runs of its change."""

from collections import defaultdict

from django.db.models import QuerySet

from analysis.commits.answers import current_results
from analysis.models import Acceptance, Revision, StoredComparison
from analysis.stats.gate.other_changes import is_within_accepted


def commits_repeating(revision: Revision) -> QuerySet[Revision]:
    later = Revision.objects.filter(comparisons__repeats=revision).exclude(pk=revision.pk)
    return later.distinct().order_by("id")


def proposal_results(
    revision: Revision, app: str, flag: str, phones: str
) -> list[StoredComparison]:
    """Returns the results that stand for a commit as a pull request's, or as a queue's entry."""
    return [
        it
        for it in current_results(revision)
        if it.pull_request and (it.app, it.flag, it.phones) == (app, flag, phones)
    ]


def carried_acceptance(stored: StoredComparison) -> Acceptance | None:
    """Returns the last acceptance of the changes that it repeats, if together they cover it."""
    changes: dict[int | None, list[StoredComparison]] = defaultdict(list)
    for revision in stored.repeats.order_by("-id"):
        for earlier in proposal_results(revision, stored.app, stored.flag, stored.phones):
            if earlier != stored:
                changes[earlier.pull_request].append(earlier)
    # Each is read where it was given, so that a slowdown cannot grow from one run to the next.
    given = [[it.acceptance for it in runs if it.acceptance] for runs in changes.values()]
    acceptances = sorted((it for change in given for it in change), key=lambda it: -it.pk)
    if copied := [it for it in acceptances if _is_a_copy(stored, it.comparison)]:
        return copied[0]
    accepted = [[it.comparison.comparison for it in change] for change in given if change]
    others = [
        [it.comparison for it in runs]
        for runs, change in zip(changes.values(), given, strict=True)
        if not change
    ]
    return acceptances[0] if is_within_accepted(stored.comparison, accepted, others) else None


def _is_a_copy(stored: StoredComparison, earlier: StoredComparison) -> bool:
    """Whether it found the very same of the same builds, as when it took over a result."""
    own, theirs = stored.comparison, earlier.comparison
    findings = ("metrics", "failures", "unjudged")
    is_alike = all(getattr(own, name) == getattr(theirs, name) for name in findings)
    return is_alike and stored.judged == earlier.judged
