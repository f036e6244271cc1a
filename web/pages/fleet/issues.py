"""Which phones and hosts need attention, why, and what to do about it."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from django.db.models import Case, Count, Expression, Q, QuerySet, When

from devices.models import Device, Host
from scheduler.health.monitor import stuck_phones
from web.pages.fleet.visibility import FleetAccess, ShownAttempt

BAD_BATTERY_HEALTH = ("overheat", "dead", "over voltage", "failure")


class IssueKind(IntEnum):
    """What can be wrong with a phone, most urgent first. It is listed for its most urgent one."""

    BATTERY = 1
    STUCK = 2
    QUARANTINED = 3
    UNUSABLE = 4
    MISSING = 5
    SUSPECTED = 6
    NONE = 7


HAS_ISSUE = Q(issue_kind__lt=IssueKind.NONE)


@dataclass(frozen=True)
class Issue:
    tone: str
    word: str
    why: str
    advice: str = ""
    since: datetime | None = None


@dataclass(frozen=True)
class PhoneStatus:
    """A phone as one user may see it now."""

    device: Device
    lease: ShownAttempt | None
    step: str
    issue: Issue | None


class FleetStatus:
    """The fleet's state now. The database ranks issues, so they can be counted and paged."""

    def __init__(self, access: FleetAccess, now: datetime) -> None:
        self._access = access
        self._stuck = {stuck.device.pk: stuck for stuck in stuck_phones(now)}

    def devices(self) -> QuerySet[Device]:
        """Returns all phones, annotated with `issue_kind`."""
        return Device.objects.select_related("host").annotate(issue_kind=self._issue_kind())

    def with_issues(self) -> QuerySet[Device]:
        """Returns the phones that need attention, most urgent first."""
        # Paging needs the name, and mypy does not see annotations that another method added.
        return self.devices().filter(HAS_ISSUE).order_by("issue_kind")  # type: ignore[misc]

    def read(self, devices: list[Device]) -> list[PhoneStatus]:
        """Returns the status of each phone, which must come from `devices` or `with_issues`."""
        leases, phones = self._access.leases(devices), []
        for device in devices:
            lease = leases.get(device.pk)
            step = self._access.step(device, lease)
            phones.append(PhoneStatus(device, lease, step, self._issue(device, lease, step)))
        return phones

    def _issue_kind(self) -> Expression:
        offline = Q(state=Device.State.OFFLINE)
        bad_battery = Q(vitals_json__battery_health__in=BAD_BATTERY_HEALTH)
        return Case(
            When(duty=Device.Duty.RETIRED, then=IssueKind.NONE),
            When(bad_battery & ~offline, then=IssueKind.BATTERY),
            When(pk__in=list(self._stuck), then=IssueKind.STUCK),
            When(quarantined_at__isnull=False, then=IssueKind.QUARANTINED),
            # Someone has a drained or reserved phone in hand, and may well unplug it.
            When(~Q(duty=Device.Duty.IN_SERVICE), then=IssueKind.NONE),
            When(state=Device.State.UNUSABLE, then=IssueKind.UNUSABLE),
            When(offline & Q(host__online=True), then=IssueKind.MISSING),
            When(offline, then=IssueKind.NONE),
            When(~Q(health_warning=""), then=IssueKind.SUSPECTED),
            default=IssueKind.NONE,
        )

    def _issue(self, device: Device, lease: ShownAttempt | None, step: str) -> Issue | None:
        match vars(device)["issue_kind"]:
            case IssueKind.BATTERY:
                health = device.vitals.battery_health if device.vitals else ""
                why = f"Android reports its battery's health as “{health}”."
                return Issue("bad", "Battery", why, "Unplug it, and check it for swelling.")
            case IssueKind.STUCK:
                stuck = self._stuck[device.pk]
                where = f"“{stuck.step}”" if step or not device.step else "one step"
                why = f"It has not got past {where}. Phones on its host: {stuck.phones_on_host}."
                first = "Release it, and check" if lease else "Check"
                advice = device.problem or f"{first} its cable and its agent's log."
                return Issue("bad", "Stuck", why, advice, stuck.since)
            case IssueKind.QUARANTINED:
                why, advice = self._split_advice(device.quarantine_reason, device.last_fault)
                return Issue("bad", "Quarantined", why, advice, device.quarantined_at)
            case IssueKind.UNUSABLE:
                why, advice = self._split_advice(device.problem or "Its agent cannot use it yet.")
                return Issue("bad", "Unusable", why, advice, device.step_since)
            case IssueKind.MISSING:
                why = f"{device.host} still reports, but no longer sees this phone."
                advice = "Check its cable and that it is on, or retire it."
                return Issue("warning", "Missing", why, advice, device.seen_at)
            case IssueKind.SUSPECTED:
                word = f"Seems {device.ailment}"
                return Issue(
                    "warning", word, *self._split_advice(device.health_warning, device.last_fault)
                )
        return None

    def _split_advice(self, diagnosis: str, last_fault: str = "") -> tuple[str, str]:
        """Splits a diagnosis into its first sentence, the finding, and the rest, what to try."""
        why, stop, advice = self._access.reason(diagnosis, last_fault).partition(". ")
        return why + stop.strip(), advice


def silent_hosts() -> QuerySet[Host]:
    """Returns the offline hosts with phones in service, whose number is `out_of_reach`."""
    serving = Count("devices", filter=Q(devices__duty=Device.Duty.IN_SERVICE))
    hosts = Host.objects.filter(online=False).annotate(out_of_reach=serving)
    return hosts.filter(out_of_reach__gt=0).order_by("name")
