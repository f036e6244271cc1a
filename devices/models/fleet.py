"""Hosts and their phones, as their agents last reported them."""

from django.db import models
from django.utils import timezone

from devices.inventory.problems import HealthProblem
from devices.protocol.messages import Check, Onboarding, Profile, Vitals


class Host(models.Model):
    name = models.CharField(max_length=100, unique=True)
    online = models.BooleanField(default=False)
    seen_at = models.DateTimeField(null=True, blank=True)
    offline_at = models.DateTimeField(null=True, blank=True)
    """Set when it is marked offline, until its silence is logged or it reports again."""
    agent_version = models.CharField(max_length=50, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Device(models.Model):
    class State(models.TextChoices):
        IDLE = "idle"
        BUSY = "busy"
        UNUSABLE = "unusable"
        OFFLINE = "offline"

    class Duty(models.TextChoices):
        """What an admin has decided, apart from what the phone is doing and from its health."""

        IN_SERVICE = "in_service"
        DRAINED = "drained"
        """It finishes its attempt, and takes no other."""
        RESERVED = "reserved"
        """It takes only jobs that name its serial."""
        RETIRED = "retired"

    host = models.ForeignKey(Host, models.CASCADE, related_name="devices")
    serial = models.CharField(max_length=200)
    """Unique on one host only: emulators and some cheap phones all report the same one."""
    state = models.CharField(max_length=10, choices=State.choices)
    problem = models.TextField(blank=True)
    step = models.TextField(blank=True)
    step_since = models.DateTimeField(null=True, blank=True)
    """When its state or its step last changed."""
    step_noticed = models.BooleanField(default=False)
    """Whether an event has said that this state and step have lasted too long."""
    pool = models.TextField(blank=True)
    virtual = models.BooleanField(default=False)
    labels = models.JSONField(default=list, blank=True)
    agent_labels = models.JSONField(default=list, blank=True)
    """Those of `labels` that its agent gives it."""
    duty = models.CharField(max_length=10, choices=Duty.choices, default=Duty.IN_SERVICE)
    duty_by = models.CharField(max_length=150, blank=True)
    duty_reason = models.TextField(blank=True)
    duty_at = models.DateTimeField(null=True, blank=True)
    quarantined_at = models.DateTimeField(null=True, blank=True)
    quarantine_reason = models.TextField(blank=True)
    ailment = models.CharField(
        max_length=10, choices=[(it.value, it.title()) for it in HealthProblem], blank=True
    )
    """What it is quarantined for or, with `health_warning`, suspected of."""
    health_warning = models.TextField(blank=True)
    """What is wrong with a phone that stays in service, and why it does."""
    last_fault = models.TextField(blank=True)
    """Of a failing phone. It may be any job's, so only those who see every project may read it."""
    next_calibration_at = models.DateTimeField(null=True, blank=True)
    calibration_tries = models.PositiveIntegerField(default=0)
    returned_at = models.DateTimeField(null=True, blank=True)
    """From its last quarantine. Older evidence no longer counts."""
    deviation_pct = models.FloatField(null=True, blank=True)
    """How much slower than its pool it is on the same work."""
    spread_ratio = models.FloatField(null=True, blank=True)
    """How many times its pool's its spread between iterations is."""
    compared_blocks = models.PositiveIntegerField(default=0)
    failure_rate_pct = models.FloatField(null=True, blank=True)
    """The share of its latest attempts that ended in a fault of its own."""
    compared_at = models.DateTimeField(null=True, blank=True)
    idle_sampled_at = models.DateTimeField(null=True, blank=True)
    busy_sampled_at = models.DateTimeField(null=True, blank=True)
    profile_json = models.JSONField(null=True, blank=True)
    vitals_json = models.JSONField(null=True, blank=True)
    onboarding_json = models.JSONField(null=True, blank=True)
    checks_json = models.JSONField(default=list, blank=True)
    onboarding_asked_at = models.DateTimeField(null=True, blank=True)
    """Set from the press of the button until the onboarding's findings arrive."""
    onboarded_at = models.DateTimeField(null=True, blank=True)
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["host", "serial"], name="one_device_per_serial")
        ]

    def __str__(self) -> str:
        return f"{self.host}/{self.serial}"

    @property
    def profile(self) -> Profile | None:
        return Profile.model_validate(self.profile_json) if self.profile_json else None

    @property
    def vitals(self) -> Vitals | None:
        return Vitals.model_validate(self.vitals_json) if self.vitals_json else None

    @property
    def onboarding(self) -> Onboarding | None:
        return Onboarding.model_validate(self.onboarding_json) if self.onboarding_json else None

    @property
    def live_checks(self) -> list[Check]:
        """What the onboarding that is running has found so far."""
        return [Check.model_validate(check) for check in self.checks_json]


class FleetEvent(models.Model):
    """Something that happened to a phone or, with no device, to its host."""

    class Kind(models.TextChoices):
        QUARANTINED = "quarantined"
        SUSPECTED = "suspected"
        CALIBRATED = "calibrated"
        RETURNED = "returned"
        STUCK = "stuck"
        MISSING = "missing"
        HOST_SILENT = "host_silent"
        HOST_BACK = "host_back"
        DRAINED = "drained"
        RESERVED = "reserved"
        RELEASED = "released"
        RETIRED = "retired"
        LABELLED = "labelled"
        CANCELLED = "cancelled"

    host = models.ForeignKey(Host, models.CASCADE, related_name="events")
    device = models.ForeignKey(Device, models.CASCADE, null=True, blank=True, related_name="events")
    kind = models.CharField(max_length=20)
    message = models.TextField()
    last_fault = models.TextField(blank=True)
    needs_a_hand = models.BooleanField(default=False)
    """Whether it is worth an alert to the lab's admins."""
    by = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["device", "-id"])]

    def __str__(self) -> str:
        return with_fault(self.message, self.last_fault)


def with_fault(text: str, last_fault: str) -> str:
    return f"{text} The last fault: {last_fault}" if last_fault else text
