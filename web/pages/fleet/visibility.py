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
class ShownAttempt:
    """An attempt, whose job, step and fault a page hides unless it is `visible`."""

    attempt: Attempt
    visible: bool


@dataclass(frozen=True)
class FleetAccess:
    projects: frozenset[int | None]
    """None stands for every project."""

    @property
    def sees_all(self) -> bool:
        return None in self.projects

    def work(self, attempt: Attempt) -> ShownAttempt:
        return ShownAttempt(attempt, self.sees_all or attempt.job.project_id in self.projects)

    def leases(self, devices: Iterable[Device]) -> dict[int | None, ShownAttempt]:
        """Returns the attempts that are running on these phones, by device id."""
        held = Attempt.objects.filter(state=Attempt.State.LEASED, device__in=list(devices))
        return {attempt.device_id: self.work(attempt) for attempt in for_list(held.order_by())}

    def step(self, device: Device, lease: ShownAttempt | None) -> str:
        """Returns the phone's step, unless it may name a scenario of a hidden project."""
        is_open = lease.visible if lease else self.sees_all or bool(device.checks_json)
        return device.step if is_open else ""

    def reason(self, text: str, last_fault: str) -> str:
        return with_fault(text, last_fault) if self.sees_all else text

    def message(self, event: FleetEvent) -> str:
        if event.kind == FleetEvent.Kind.STUCK and not self.sees_all:
            return "It stayed on one step for too long."
        return self.reason(event.message, event.last_fault)


def fleet_access(request: HttpRequest) -> FleetAccess:
    if is_lab_admin(request):
        return FleetAccess(frozenset([None]))
    if projects := frozenset(roles_by_project(request)):
        return FleetAccess(projects)
    raise PermissionDenied("The fleet is for members of a project. Ask an admin for a role.")


def for_list(attempts: QuerySet[Attempt]) -> QuerySet[Attempt]:
    """Selects what a row shows, and leaves out the large columns."""
    attempts = attempts.select_related("job__project", "job__revision")
    return attempts.defer("policy_json", "result_json", "job__work_json", "job__commits")
