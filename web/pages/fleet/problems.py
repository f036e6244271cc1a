"""Which phones and hosts need a hand, why, and what to do about it."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from django.db.models import Case, Count, Expression, Q, QuerySet, When

from devices.models import Device, Host
from scheduler.health.monitor import stuck_phones
from web.pages.fleet.visibility import Sight, Work

UNSOUND_BATTERY = ("overheat", "dead", "over voltage", "failure")


class Trouble(IntEnum):
    """The most urgent first. A phone is listed for its most urgent one."""

    BATTERY = 1
    STUCK = 2
    QUARANTINED = 3
    UNUSABLE = 4
    MISSING = 5
    FAILED_ONBOARDING = 6
    SUSPECTED = 7
    NONE = 8


HAS_TROUBLE = Q(trouble__lt=Trouble.NONE)


@dataclass(frozen=True)
class Concern:
    tone: str
    word: str
    why: str
    advice: str = ""
    since: datetime | None = None


@dataclass(frozen=True)
class Reading:
    """A phone as one reader sees it now."""

    device: Device
    lease: Work | None
    step: str
    concern: Concern | None


class Survey:
    """One look at the fleet. The database ranks troubles, so they can be counted and paged."""

    def __init__(self, sight: Sight, now: datetime) -> None:
        self._sight = sight
        self._stuck = {stuck.device.pk: stuck for stuck in stuck_phones(now)}

    def devices(self) -> QuerySet[Device]:
        """Each has its `trouble`."""
        return Device.objects.select_related("host").annotate(trouble=self._trouble())

    def troubled(self) -> QuerySet[Device]:
        """The most urgent first."""
        # Paging needs the name, and mypy does not see annotations that another method added.
        return self.devices().filter(HAS_TROUBLE).order_by("trouble")  # type: ignore[misc]

    def read(self, devices: list[Device]) -> list[Reading]:
        """Of rows from `devices` or `troubled`."""
        leases, readings = self._sight.leases(devices), []
        for device in devices:
            lease = leases.get(device.pk)
            step = self._sight.step(device, lease)
            readings.append(Reading(device, lease, step, self._concern(device, lease, step)))
        return readings

    def _trouble(self) -> Expression:
        offline = Q(state=Device.State.OFFLINE)
        unsound = Q(vitals_json__battery_health__in=UNSOUND_BATTERY)
        return Case(
            When(duty=Device.Duty.RETIRED, then=Trouble.NONE),
            When(unsound & ~offline, then=Trouble.BATTERY),
            When(pk__in=list(self._stuck), then=Trouble.STUCK),
            When(quarantined_at__isnull=False, then=Trouble.QUARANTINED),
            # Someone has a drained or reserved phone in hand, and may well unplug it.
            When(~Q(duty=Device.Duty.IN_SERVICE), then=Trouble.NONE),
            When(state=Device.State.UNUSABLE, then=Trouble.UNUSABLE),
            When(offline & Q(host__online=True), then=Trouble.MISSING),
            When(offline, then=Trouble.NONE),
            When(
                onboarding_json__pool=None, onboarding_asked_at=None, then=Trouble.FAILED_ONBOARDING
            ),
            When(~Q(health_warning=""), then=Trouble.SUSPECTED),
            default=Trouble.NONE,
        )

    def _concern(self, device: Device, lease: Work | None, step: str) -> Concern | None:
        match vars(device)["trouble"]:
            case Trouble.BATTERY:
                health = device.vitals.battery_health if device.vitals else ""
                why = f"Android reports its battery's health as “{health}”."
                return Concern("bad", "Battery", why, "Unplug it, and check it for swelling.")
            case Trouble.STUCK:
                stuck = self._stuck[device.pk]
                where = f"“{stuck.step}”" if step or not device.step else "one step"
                why = f"It has not got past {where}. Phones on its host: {stuck.phones_on_host}."
                first = "Release it, and check" if lease else "Check"
                advice = device.problem or f"{first} its cable and its agent's log."
                return Concern("bad", "Stuck", why, advice, stuck.since)
            case Trouble.QUARANTINED:
                why, advice = self._parted(device.quarantine_reason, device.last_fault)
                return Concern("bad", "Quarantined", why, advice, device.quarantined_at)
            case Trouble.UNUSABLE:
                why, advice = self._parted(device.problem or "Its agent cannot use it yet.")
                return Concern("bad", "Unusable", why, advice, device.step_since)
            case Trouble.MISSING:
                why = f"{device.host} still reports, but no longer sees this phone."
                advice = "Check its cable and that it is on, or retire it."
                return Concern("warning", "Missing", why, advice, device.seen_at)
            case Trouble.FAILED_ONBOARDING:
                checks = device.onboarding.checks if device.onboarding else ()
                failed = [check for check in checks if check.status == "failed"]
                why = " ".join(["It failed its onboarding.", *(it.finding for it in failed)])
                advice = " ".join([*(it.fix for it in failed), "Then onboard it again."])
                return Concern("warning", "Failed checks", why, advice, device.onboarded_at)
            case Trouble.SUSPECTED:
                word = f"Seems {device.ailment}"
                return Concern(
                    "warning", word, *self._parted(device.health_warning, device.last_fault)
                )
        return None

    def _parted(self, diagnosis: str, last_fault: str = "") -> tuple[str, str]:
        """Its first sentence is the finding, and the rest is what to try."""
        why, stop, advice = self._sight.reason(diagnosis, last_fault).partition(". ")
        return why + stop.strip(), advice


def silent_hosts() -> QuerySet[Host]:
    """Each has the number of phones in service that are `out_of_reach`."""
    serving = Count("devices", filter=Q(devices__duty=Device.Duty.IN_SERVICE))
    hosts = Host.objects.filter(online=False).annotate(out_of_reach=serving)
    return hosts.filter(out_of_reach__gt=0).order_by("name")
