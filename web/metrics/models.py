"""What `/metrics` could not work out cheaply from the lab's other tables."""

from django.db import models


class Tally(models.Model):
    """A running total. It only grows, whatever is removed from the lab later."""

    class Of(models.TextChoices):
        WAITS = "waits"
        ATTEMPTS = "attempts"
        FAULTS = "faults"
        JOBS = "jobs"
        JOB_DURATIONS = "job_durations"
        PHONE_TIME = "phone_time"
        RESPONSES = "responses"

    of = models.CharField(max_length=20, choices=Of)
    subject = models.TextField()
    """A project, a pool, a priority or a part of the site."""
    kind = models.CharField(max_length=20, blank=True)
    """How it turned out or, in a histogram, the bucket."""
    count = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["of", "subject", "kind"], name="one_tally")]

    def __str__(self) -> str:
        return f"{self.of} {self.subject} {self.kind}"


class ChoreRun(models.Model):
    """When a chore last ran to its end."""

    chore = models.CharField(primary_key=True, max_length=20)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.chore
