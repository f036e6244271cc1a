"""A developer accepts a regression. The verdict stays as measured, and no longer blocks."""

from datetime import datetime

from django.db import transaction

from analysis.commits.revisions import update_verdict
from analysis.errors import BadInput
from analysis.history.ingest import lock_project
from analysis.models import Acceptance, Alert, Revision, StoredComparison
from analysis.stats.comparison import Comparison, MetricComparison, Verdict


@transaction.atomic
def accept(stored: StoredComparison, reason: str, by: str, now: datetime) -> None:
    """A comparison that is already accepted stays as it is."""
    if stored.verdict != Verdict.REGRESSED:
        raise BadInput(
            f"This result is {stored.verdict}, and only a regression can be accepted. "
            "Fix what failed, or measure it again."
        )
    if not reason.strip():
        raise BadInput("Accepting a regression needs a reason. Say why it is worth its cost.")
    lock_project(stored.project_id)
    _lock(stored)
    if stored.acceptance_id:
        return
    stored.acceptance = acceptance = stored.acceptances.create(reason=reason.strip(), by=by, at=now)
    stored.save(update_fields=["acceptance"])
    if stored.revision:
        settle(stored.revision)
        _excuse_steps(stored.revision, acceptance)


@transaction.atomic
def withdraw(stored: StoredComparison, by: str, now: datetime) -> None:
    """Takes back the acceptance that covers a comparison, for every result that it covers."""
    lock_project(stored.project_id)
    _lock(stored)
    acceptance = stored.acceptance
    if acceptance is None:
        return
    acceptance.withdrawn_by, acceptance.withdrawn_at = by, now
    acceptance.save()
    StoredComparison.objects.filter(acceptance=acceptance).update(acceptance=None)
    # The step alerts that it excused took their triage from it.
    excused = stored.project.alerts.filter(triaged_by=acceptance.by, triaged_at=acceptance.at)
    excused.filter(recovered_at=None).update(
        state=Alert.State.OPEN, note="", triaged_by="", triaged_at=None
    )
    if stored.revision:
        settle(stored.revision)


def settle(revision: Revision) -> None:
    """Extends a commit's acceptances to its results with nothing new, and updates its verdict."""
    Revision.objects.select_for_update().get(pk=revision.pk)
    acceptances = Acceptance.objects.filter(comparison__revision=revision, withdrawn_at=None)
    if given := list(acceptances.select_related("comparison").order_by("id")):
        regressed = revision.comparisons.filter(verdict=Verdict.REGRESSED)
        for stored in regressed.exclude(pk__in=[it.comparison_id for it in given]):
            stored.acceptance = _covering(stored, given)
            stored.save(update_fields=["acceptance"])
    update_verdict(revision)


def _excuse_steps(revision: Revision, acceptance: Acceptance) -> None:
    """Those already raised. One that is raised later starts as accepted."""
    accepted = revision.points.filter(
        comparison__acceptance=acceptance, verdict=Verdict.REGRESSED, flag=""
    )
    steps = revision.project.alerts.filter(kind=Alert.Kind.STEP, commit=revision.commit)
    steps.filter(state__in=Alert.UNRESOLVED, series__in=accepted.values("series")).update(
        state=Alert.State.ACCEPTED,
        note=acceptance.reason,
        triaged_by=acceptance.by,
        triaged_at=acceptance.at,
    )


def _lock(stored: StoredComparison) -> None:
    if stored.revision_id:
        Revision.objects.select_for_update().get(pk=stored.revision_id)
    stored.refresh_from_db(from_queryset=StoredComparison.objects.select_for_update())


def _covering(stored: StoredComparison, given: list[Acceptance]) -> Acceptance | None:
    """The last acceptance that it takes to cover every regression, if they are all covered."""
    left = _regressions(stored.comparison)
    for acceptance in given:
        if acceptance.comparison.flag == stored.flag:
            accepted = _regressions(acceptance.comparison.comparison)
            left = [found for found in left if not any(_covers(a, found) for a in accepted)]
            if not left:
                return acceptance
    return None


def _regressions(comparison: Comparison) -> list[MetricComparison]:
    return [m for m in comparison.metrics if m.gating and m.verdict is Verdict.REGRESSED]


def _covers(accepted: MetricComparison, found: MetricComparison) -> bool:
    """The same metric, and not worse than was accepted by a whole threshold."""
    if (accepted.scenario, accepted.metric) != (found.scenario, found.metric):
        return False
    if accepted.change_pct is not None and found.change_pct is not None:
        return abs(found.change_pct) <= abs(accepted.change_pct) + found.threshold_pct
    return abs(found.change or 0) <= abs(accepted.change or 0) * (1 + found.threshold_pct / 100)
