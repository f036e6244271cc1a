"""Searches for the commit behind a regression."""

from django.db import models
from django.utils import timezone

from analysis.models import Revision
from analysis.stats.bisection import Conclusion
from scheduler.models.jobs import Job


class Bisection(models.Model):
    """The search for the commit behind one regressed scenario. Its steps are jobs."""

    class State(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    job = models.ForeignKey(Job, models.CASCADE, related_name="bisections")
    scenario = models.TextField()
    metric = models.TextField()
    pool = models.TextField()
    state = models.CharField(
        max_length=10, choices=State.choices, default=State.RUNNING, db_index=True
    )
    conclusion_json = models.JSONField(null=True, blank=True)
    announced_json = models.JSONField(null=True, blank=True)
    """The last conclusion that the project's channels were told of."""
    culprits = models.ManyToManyField(Revision, blank=True, related_name="bisections")
    """The commits that regressed against their own parent."""
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "scenario"], name="one_bisection_per_scenario")
        ]

    def __str__(self) -> str:
        return f"bisection {self.pk}"

    @property
    def conclusion(self) -> Conclusion | None:
        return Conclusion.model_validate(self.conclusion_json) if self.conclusion_json else None
