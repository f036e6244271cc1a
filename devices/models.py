"""Hosts and their phones, as their agents last reported them."""

from django.db import models
from django.utils import timezone

from devices.messages import Onboarding, Profile, Vitals


class Host(models.Model):
    name = models.CharField(max_length=100, unique=True)
    online = models.BooleanField(default=False)
    seen_at = models.DateTimeField(null=True, blank=True)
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
    pool = models.TextField(blank=True)
    virtual = models.BooleanField(default=False)
    labels = models.JSONField(default=list, blank=True)
    duty = models.CharField(max_length=10, choices=Duty.choices, default=Duty.IN_SERVICE)
    quarantined_at = models.DateTimeField(null=True, blank=True)
    quarantine_reason = models.TextField(blank=True)
    profile_json = models.JSONField(null=True, blank=True)
    vitals_json = models.JSONField(null=True, blank=True)
    onboarding_json = models.JSONField(null=True, blank=True)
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


class FleetEvent(models.Model):
    """Something that happened to a phone or, with no device, to its host."""

    host = models.ForeignKey(Host, models.CASCADE, related_name="events")
    device = models.ForeignKey(Device, models.CASCADE, null=True, blank=True, related_name="events")
    kind = models.CharField(max_length=20)
    message = models.TextField()
    needs_a_hand = models.BooleanField(default=False)
    """Whether it is worth an alert to the lab's admins."""
    by = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["device", "-id"])]

    def __str__(self) -> str:
        return self.message
