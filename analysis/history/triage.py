"""A project's alerts: what each says, and what people make of it."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from analysis.errors import BadInput
from analysis.history.culprits import culprits_of, with_culprits
from analysis.history.ingest import lock_project
from analysis.models import Alert, Project
from analysis.models.series import Triaged
from analysis.reports.wording import percent, quantity, short_commit
from analysis.stats.history.noise import PROBATION_COV

TRIAGE_STATES = (
    Alert.State.ACKNOWLEDGED,
    Alert.State.ACCEPTED,
    Alert.State.FALSE,
    Alert.State.OPEN,
)


def alerts_of(project: Project) -> QuerySet[Alert]:
    alerts = project.alerts.select_related("series__metric__scenario").defer("series__blocks")
    return with_culprits(alerts).order_by("-id")


def sentence_of(alert: Alert) -> str:
    """Words an alert that was read `with_culprits`."""
    retraction = " Later results no longer show this as a change of its own."
    return _finding_of(alert) + (retraction if alert.retracted else "")


def _finding_of(alert: Alert) -> str:
    if alert.before is None or alert.after is None:
        return f"Turned noisy, with a CoV of {PROBATION_COV:.0%} or more, and was put on probation."
    unit = alert.series.metric.unit
    before, after = quantity(alert.before, unit), quantity(alert.after, unit)
    first, last = short_commit(alert.commit), short_commit(alert.last_commit)
    amount = f" ({percent(alert.change_pct)})" if alert.change_pct is not None else ""
    if alert.kind == Alert.Kind.BUDGET and amount:
        return f"Went further past its budget of {before} at {first}, and reached {after}{amount}."
    if alert.kind == Alert.Kind.BUDGET:
        return f"Passed its budget of {before} at {first}, and reached {after}."
    if culprits := " and ".join(map(short_commit, culprits_of(alert))):
        return f"Stepped from {before} to {after}{amount} at {culprits}, found by bisection."
    if alert.kind == Alert.Kind.STEP:
        return f"Stepped from {before} to {after}{amount} at {first}."
    return f"Crept from {before} to {after}{amount} between {first} and {last}."


@transaction.atomic
def triage(alert: Triaged, state: str, note: str, by: str, now: datetime) -> None:
    if state not in TRIAGE_STATES:
        raise BadInput(f"An alert cannot be made {state!r}. Choose {', '.join(TRIAGE_STATES)}.")
    lock_project(alert.project_id)
    alert.refresh_from_db()
    if alert.recovered_at and state in Alert.UNRESOLVED:
        raise BadInput(f"The metric has recovered, so {alert} is closed. There is nothing to do.")
    alert.state, alert.triaged_by, alert.triaged_at = state, by, now
    alert.note = note.strip() or alert.note
    alert.save()
