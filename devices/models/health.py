"""What a phone's health is judged on."""

from django.db import models

from devices.models.fleet import Device


class HealthSample(models.Model):
    """A phone's vitals at one moment."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="samples", db_index=False)
    at = models.DateTimeField(db_index=True)
    busy = models.BooleanField()
    temperature_c = models.FloatField(null=True, blank=True)
    cpu_busy_pct = models.FloatField(null=True, blank=True)
    battery_pct = models.FloatField(null=True, blank=True)
    battery_health = models.CharField(max_length=20, blank=True)
    memory_free_mb = models.FloatField()
    storage_free_mb = models.FloatField()

    class Meta:
        indexes = [models.Index(fields=["device", "at"])]

    def __str__(self) -> str:
        return f"health sample {self.pk}"


class AttemptSummary(models.Model):
    """What one attempt says about its phone, small enough to read a whole pool's at once."""

    attempt = models.UUIDField(unique=True)
    device = models.ForeignKey(Device, models.CASCADE, related_name="summaries", db_index=False)
    job = models.PositiveBigIntegerField()
    shard = models.PositiveSmallIntegerField(default=1)
    fault = models.TextField(blank=True)
    paces = models.JSONField(default=list, blank=True)
    """For each piece of work: its fingerprint, level, spread and number of blocks."""
    at = models.DateTimeField(db_index=True)
    weighed = models.BooleanField(default=False)
    """True once its pool has been compared with it."""

    class Meta:
        db_table = "devices_outing"
        indexes = [
            models.Index(fields=["device", "-at"]),
            models.Index(fields=["device"], condition=models.Q(weighed=False), name="unweighed"),
        ]

    def __str__(self) -> str:
        return f"attempt summary {self.pk}"


class Calibration(models.Model):
    """The outcome of one onboarding."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="calibrations")
    at = models.DateTimeField()
    pool = models.TextField(blank=True)
    clocks = models.CharField(max_length=6, blank=True)
    median_ms = models.FloatField(null=True, blank=True)
    cov = models.FloatField(null=True, blank=True)
    temperature_c = models.FloatField(null=True, blank=True)
    finding = models.TextField(blank=True)
    """The check that failed or, in quarantine, how it was judged."""
    passed = models.BooleanField(null=True, blank=True)
    """None while that of a quarantined phone waits to be judged."""

    def __str__(self) -> str:
        return f"calibration {self.pk}"
