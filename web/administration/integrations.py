"""What an admin does to a destination, from a page or the command line. All of it is audited."""

from django.db import transaction
from django.utils import timezone

from analysis.models import Project
from scheduler.models import Delivery, Destination
from scheduler.outbox.delivery import retry, try_out
from scheduler.outbox.destinations import describe, set_destination
from scheduler.outbox.encryption import Credentials
from web.administration.audit import audit


def save_destination(
    project: Project | None, kind: str, name: str, given: Credentials, by: object
) -> tuple[Destination, str | None]:
    """Saves and returns a destination, with the signing secret if one was generated for it."""
    destination, made = set_destination(project, kind, name, given, timezone.now())
    audit(by, f"set {describe(destination)}", project)
    return destination, made


def send_test(destination: Destination, by: object) -> Delivery:
    audit(by, f"tested {describe(destination)}", destination.project)
    return try_out(destination, timezone.now())


@transaction.atomic
def remove_destination(destination: Destination, by: object) -> None:
    audit(by, f"removed {describe(destination)}", destination.project)
    destination.delete()


@transaction.atomic
def retry_delivery(delivery: Delivery, by: object) -> bool:
    """Queues a delivery again, and returns whether there was anything to retry."""
    retried = retry(Delivery.objects.filter(pk=delivery.pk), timezone.now())
    if retried:
        audit(by, f"retried {delivery} to {delivery.destination}", delivery.destination.project)
    return bool(retried)
