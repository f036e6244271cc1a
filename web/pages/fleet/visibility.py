"""What a reader may see of the fleet. Phones are the lab's; their work belongs to projects."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest

from devices.models import Device, FleetEvent
from devices.models.fleet import with_fault
from scheduler.models import Attempt
from web.accounts.roles import is_lab_admin, roles_by_project


@dataclass(frozen=True)
class Work:
    """An attempt. Unless it is `visible`, a page shows neither its job, its step nor its fault."""

    attempt: Attempt
    visible: bool


@dataclass(frozen=True)
class Sight:
    projects: frozenset[int | None]
    """None stands for every project."""

    @property
    def is_whole(self) -> bool:
        return None in self.projects

    def work(self, attempt: Attempt) -> Work:
        return Work(attempt, self.is_whole or attempt.job.project_id in self.projects)

    def leases(self, devices: Iterable[Device]) -> dict[int | None, Work]:
        """By device."""
        held = Attempt.objects.filter(state=Attempt.State.LEASED, device__in=list(devices))
        return {attempt.device_id: self.work(attempt) for attempt in listed(held.order_by())}

    def step(self, device: Device, lease: Work | None) -> str:
        """A step may name a scenario, even just after its lease has ended."""
        is_open = lease.visible if lease else self.is_whole or bool(device.checks_json)
        return device.step if is_open else ""

    def reason(self, text: str, last_fault: str) -> str:
        return with_fault(text, last_fault) if self.is_whole else text

    def message(self, event: FleetEvent) -> str:
        if event.kind == FleetEvent.Kind.STUCK and not self.is_whole:
            return "It stayed on one step for too long."
        return self.reason(event.message, event.last_fault)


def sight_of(request: HttpRequest) -> Sight:
    if is_lab_admin(request):
        return Sight(frozenset([None]))
    if projects := frozenset(roles_by_project(request)):
        return Sight(projects)
    raise PermissionDenied("The fleet is for members of a project. Ask an admin for a role.")


def listed(attempts: QuerySet[Attempt]) -> QuerySet[Attempt]:
    """With what a row shows, and without the large columns."""
    attempts = attempts.select_related("job__project", "job__revision")
    return attempts.defer("policy_json", "result_json", "job__work_json", "job__commits")
