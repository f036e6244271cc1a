"""The suites whose nightly scenarios the server runs by itself."""

from django.db import models

from analysis.models import Project
from devices.suite.schema import Suite


class NightlySuite(models.Model):
    """A suite with nightly scenarios, as the newest commit of the main branch has it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="nightly_suites")
    app = models.TextField()
    name = models.TextField(blank=True)
    """Of its file."""
    phones = models.TextField(blank=True)
    """The pool and labels that it was submitted for."""
    first_commit = models.CharField(max_length=100)
    """What the first night compares with."""
    commit = models.CharField(max_length=100)
    suite_json = models.JSONField()
    mocks = models.CharField(max_length=64, blank=True)
    """The SHA-256 of its stored mocks."""
    allow = models.JSONField(default=list, blank=True)
    job_fields = models.JSONField(default=dict, blank=True)
    """The phones and the run time-out that its commit's job asked for."""
    night = models.DateField()
    """The last one that was seen to."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "app", "name", "phones"], name="one_nightly_per_suite"
            )
        ]

    def __str__(self) -> str:
        return f"nightly suite {self.pk}"

    @property
    def suite(self) -> Suite:
        return Suite.model_validate(self.suite_json)
