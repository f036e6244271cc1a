"""What the lab has learned of each scenario."""

from django.db import models

from analysis.models import Project
from analysis.stats.history.memory import SeriesMemory


class ScenarioMemory(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memories")
    setup = models.CharField(max_length=64)
    """A fingerprint of the app, the pool, the phone's conditions and how it is measured."""
    scenario = models.TextField()
    metrics_json = models.JSONField(default=dict)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "setup", "scenario"], name="one_memory_per_setup"
            )
        ]

    def __str__(self) -> str:
        return f"memory of {self.scenario}"

    @property
    def metrics(self) -> dict[str, SeriesMemory]:
        return {name: SeriesMemory.model_validate(it) for name, it in self.metrics_json.items()}
