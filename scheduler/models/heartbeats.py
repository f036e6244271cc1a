"""When each part of the lab was last seen alive."""

from django.db import models


class ProcessHeartbeat(models.Model):
    class Part(models.TextChoices):
        SERVER = "server"
        WORKER = "worker"

    part = models.CharField(primary_key=True, max_length=20, choices=Part)
    at = models.DateTimeField()
    resumed_at = models.DateTimeField(null=True)
    """When its last outage ended."""
    secret_fingerprint = models.CharField(max_length=64)

    class Meta:
        db_table = "scheduler_pulse"

    def __str__(self) -> str:
        return self.part
