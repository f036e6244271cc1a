"""Writes deliveries in the transaction of the change that causes them."""

from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from analysis.models import Acceptance, Alert, Revision, StoredComparison
from analysis.reports.wording import short_commit
from devices.models import FleetEvent
from scheduler.models import Bisection, Delivery, Destination, Job
from scheduler.tasks.wakeups import Chore, wake

Event = Delivery.Event


@receiver(post_save, sender=Job)
def _job_saved(instance: Job, created: bool, raw: bool, **_: object) -> None:
    """Its end is heard of through its comparison."""
    if created and not raw and instance.kind == Job.Kind.CHANGE:
        _commit_changed(instance.revision, f"{instance} queued")


@receiver(post_save, sender=StoredComparison)
def _comparison_saved(instance: StoredComparison, created: bool, raw: bool, **_: object) -> None:
    if created and not raw and instance.informs != StoredComparison.Informs.NOTHING:
        _commit_changed(instance.revision, instance.verdict)


@receiver(post_save, sender=Acceptance)
def _acceptance_saved(instance: Acceptance, raw: bool, **_: object) -> None:
    # An A/A check can be accepted too, and no forge has heard of it.
    if not raw and instance.comparison.informs != StoredComparison.Informs.NOTHING:
        what = "acceptance withdrawn" if instance.withdrawn_at else "accepted"
        _commit_changed(instance.comparison.revision, what)


@receiver(post_save, sender=Alert)
def _alert_saved(
    instance: Alert, created: bool, raw: bool, update_fields: frozenset[str] | None, **_: object
) -> None:
    if raw or not (created or "recovered_at" in (update_fields or ())):
        return
    channels = _channels(instance.project_id)
    if instance.is_unresolved:
        _owe(channels, Event.ALERT_OPENED, instance.pk, f"Alert {instance.pk} opened")
    elif instance.state == Alert.State.RECOVERED:
        _owe(channels, Event.ALERT_RECOVERED, instance.pk, f"Alert {instance.pk} recovered")


@receiver(post_save, sender=Bisection)
def _bisection_saved(instance: Bisection, raw: bool, **_: object) -> None:
    """It is saved again whenever a build arrives. Only a new finding is news."""
    if raw or instance.conclusion is None:
        return
    label = f"Bisection {instance.pk}: {instance.conclusion.sentence}"
    told = Delivery.objects.filter(event=Event.BISECTION, subject_id=instance.pk, label=label)
    channels = _channels(instance.job.project_id).exclude(deliveries__in=told)
    _owe(channels, Event.BISECTION, instance.pk, label)


@receiver(post_save, sender=FleetEvent)
def _fleet_event_saved(instance: FleetEvent, created: bool, raw: bool, **_: object) -> None:
    if created and not raw and instance.needs_a_hand:
        label = f"{instance.device or instance.host} needs a hand"
        _owe(_channels(None), Event.FLEET, instance.pk, label)


def _commit_changed(revision: Revision | None, what: str) -> None:
    if revision is not None:
        forges = Destination.objects.filter(
            project=revision.project_id, kind__in=Destination.FORGES
        )
        _owe(forges, Event.COMMIT, revision.pk, f"Commit {short_commit(revision.commit)}: {what}")


def _channels(project_id: int | None) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project_id).exclude(kind__in=Destination.FORGES)


def _owe(destinations: QuerySet[Destination], event: Event, subject_id: int, label: str) -> None:
    owed = Delivery.objects.bulk_create(
        Delivery(destination_id=pk, event=event, subject_id=subject_id, label=label)
        for pk in destinations.values_list("pk", flat=True)
    )
    if owed:
        wake(Chore.DELIVER)
