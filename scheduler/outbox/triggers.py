"""Queues deliveries. Call each function in the transaction of the change that it announces."""

from collections.abc import Iterable

from django.db.models import QuerySet

from analysis.models import Alert, Revision, StoredComparison
from analysis.reports.wording import short_commit
from analysis.stats.bisection import Conclusion
from devices.models import FleetEvent
from scheduler.models import Bisection, Delivery, Destination
from scheduler.tasks.wakeups import Task, wake

Event = Delivery.Event


def announce_commit(revision: Revision | None, what: str) -> None:
    if revision is not None:
        forges = Destination.objects.filter(
            project=revision.project_id, kind__in=Destination.FORGES
        )
        _queue(forges, Event.COMMIT, revision.pk, f"Commit {short_commit(revision.commit)}: {what}")


def announce_result(stored: StoredComparison, what: str) -> None:
    """Tells the forges of a verdict or an acceptance, unless it says nothing of its commit."""
    if stored.informs != StoredComparison.Informs.NOTHING:
        announce_commit(stored.revision, what)


def announce_alerts(changed: Iterable[Alert]) -> None:
    for alert in changed:
        channels = _channels(alert.project_id)
        if alert.is_unresolved:
            _queue(channels, Event.ALERT_OPENED, alert.pk, f"Alert {alert.pk} opened")
        elif alert.state == Alert.State.RECOVERED:
            _queue(channels, Event.ALERT_RECOVERED, alert.pk, f"Alert {alert.pk} recovered")


def announce_bisection(bisection: Bisection) -> None:
    """Tells the channels of its finding once, however often it is resumed."""
    new = bisection.conclusion
    old = bisection.announced_json and Conclusion.model_validate(bisection.announced_json)
    if new and not (old and old.finding == new.finding):
        bisection.announced_json = bisection.conclusion_json
        bisection.save(update_fields=["announced_json"])
        label = f"Bisection {bisection.pk}: {new.sentence}"
        _queue(_channels(bisection.job.project_id), Event.BISECTION, bisection.pk, label)


def announce_fleet_event(event: FleetEvent) -> None:
    if event.needs_a_hand:
        _queue(
            _channels(None), Event.FLEET, event.pk, f"{event.device or event.host} needs attention"
        )


def _channels(project_id: int | None) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project_id).exclude(kind__in=Destination.FORGES)


def _queue(destinations: QuerySet[Destination], event: Event, subject_id: int, label: str) -> None:
    queued = Delivery.objects.bulk_create(
        Delivery(destination_id=pk, event=event, subject_id=subject_id, label=label)
        for pk in destinations.values_list("pk", flat=True)
    )
    if queued:
        wake(Task.DELIVER)
