"""A developer accepts a red or a missing verdict. It stays as measured, and no longer blocks."""

from datetime import datetime

from django.db import transaction
from django.db.models import Case, Value, When

from analysis.commits.answers import current_results, update_verdict
from analysis.errors import BadInput
from analysis.history.ingest import lock_project
from analysis.models import Acceptance, Alert, Revision, StoredComparison
from analysis.results.repeats import carried_acceptance, commits_repeating
from analysis.stats.comparison import PASSES, MetricComparison, Verdict


def is_acceptable(stored: StoredComparison) -> bool:
    return stored.can_be_accepted and _decides_its_commit(stored)


def _decides_its_commit(stored: StoredComparison) -> bool:
    return stored.revision is not None and stored in current_results(stored.revision)


@transaction.atomic
def accept(stored: StoredComparison, reason: str, by: str, now: datetime) -> Acceptance | None:
    """Returns the new acceptance. A comparison that is already accepted stays as it is."""
    if not (stored.acceptance_id or stored.can_be_accepted):
        raise BadInput(
            f"This result is {stored.verdict}, and only a regression or a missing verdict can be "
            "accepted. Fix what failed, or measure it again."
        )
    if not reason.strip():
        raise BadInput("Accepting a result needs a reason. Say why it is worth its cost.")
    lock_project(stored.project_id)
    _lock(stored)
    if stored.acceptance_id:
        return None
    if not _decides_its_commit(stored):
        raise BadInput(
            "This result decides no commit, so accepting it would turn no check green. "
            "Accept the result that the commit's page shows."
        )
    stored.acceptance = acceptance = stored.acceptances.create(reason=reason.strip(), by=by, at=now)
    stored.save(update_fields=["acceptance"])
    if stored.revision:
        for revision in (stored.revision, *commits_repeating(stored.revision)):
            update_commit(revision)
            _accept_step_alerts(revision, acceptance)
    return acceptance


@transaction.atomic
def withdraw(stored: StoredComparison, by: str, now: datetime) -> Acceptance | None:
    """Takes back and returns the acceptance of a comparison, for every result that it covers."""
    lock_project(stored.project_id)
    _lock(stored)
    acceptance = stored.acceptance
    if acceptance is None:
        return None
    acceptance.withdrawn_by, acceptance.withdrawn_at = by, now
    acceptance.save()
    StoredComparison.objects.filter(acceptance=acceptance).update(acceptance=None)
    # The step alerts that it excused took their triage from it.
    excused = stored.project.alerts.filter(triaged_by=acceptance.by, triaged_at=acceptance.at)
    excused.filter(note=acceptance.reason).update(note="", note_by="", note_at=None)
    state = Case(
        When(recovered_at=None, then=Value(Alert.State.OPEN)), default=Value(Alert.State.RECOVERED)
    )
    excused.update(state=state, triaged_by="", triaged_at=None)
    if stored.revision:
        source = acceptance.comparison.revision or stored.revision
        for revision in (source, *commits_repeating(source)):
            update_commit(revision)
    return acceptance


def update_commit(revision: Revision) -> None:
    """Extends a commit's acceptances to its results with nothing new, and updates its verdict."""
    Revision.objects.select_for_update().get(pk=revision.pk)
    acceptances = Acceptance.objects.filter(comparison__revision=revision, withdrawn_at=None)
    given = list(acceptances.select_related("comparison").order_by("id"))
    uncleared = revision.comparisons.exclude(verdict__in=PASSES)
    uncleared = uncleared if given else uncleared.exclude(repeats=None)
    for stored in uncleared.exclude(pk__in=[it.comparison_id for it in given]):
        stored.acceptance = _covering(stored, given) or carried_acceptance(stored)
        stored.save(update_fields=["acceptance"])
    update_verdict(revision)


def _accept_step_alerts(revision: Revision, acceptance: Acceptance) -> None:
    """Accepts the step alerts that a commit already has. One raised later starts as accepted."""
    accepted = revision.points.filter(
        comparison__acceptance=acceptance, verdict=Verdict.REGRESSED, flag=""
    )
    steps = revision.project.alerts.filter(kind=Alert.Kind.STEP, commit=revision.commit)
    for alert in steps.filter(state__in=Alert.UNRESOLVED, series__in=accepted.values("series")):
        alert.accept_with(acceptance)
        alert.save()


def _lock(stored: StoredComparison) -> None:
    if stored.revision_id:
        Revision.objects.select_for_update().get(pk=stored.revision_id)
    stored.refresh_from_db(from_queryset=StoredComparison.objects.select_for_update())


def _covering(stored: StoredComparison, given: list[Acceptance]) -> Acceptance | None:
    """The last acceptance that it takes to cover all that was not cleared, if they do cover it."""
    comparison = stored.comparison
    left, gaps = comparison.slowdowns, comparison.gaps
    # A fault of the whole job could hide anything, so it is accepted anew each time.
    if not (left or gaps) or any(failure.scenario is None for failure in comparison.failures):
        return None
    for acceptance in given:
        if (acceptance.comparison.flag, acceptance.comparison.app) == (stored.flag, stored.app):
            accepted = acceptance.comparison.comparison
            left = [it for it in left if not any(_covers(a, it) for a in accepted.slowdowns)]
            rows = (it for it in comparison.metrics if it.change is not None)
            # What was accepted as red may come out a little milder, and so undecided.
            milder = (it for it in rows if any(_covers(a, it) for a in accepted.slowdowns))
            gaps -= accepted.gaps | {(it.scenario, it.metric, "noise") for it in milder}
            if not (left or gaps):
                return acceptance
    return None


def _covers(accepted: MetricComparison, found: MetricComparison) -> bool:
    """Whether it is the same metric, and not worse than was accepted by a whole threshold."""
    if (accepted.scenario, accepted.metric) != (found.scenario, found.metric):
        return False
    if accepted.change_pct is not None and found.change_pct is not None:
        return abs(found.change_pct) <= abs(accepted.change_pct) + found.threshold_pct
    return abs(found.change or 0) <= abs(accepted.change or 0) * (1 + found.threshold_pct / 100)
