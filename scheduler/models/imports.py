"""What is kept of an import beside its comparison."""

from django.db import models

from analysis.models import Project, Revision, StoredComparison
from scheduler.models.jobs import BaseSearch


class ImportedChange(models.Model):
    """The change that an import measured. A field that `Job` has too means the same here."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imported_changes")
    comparison = models.OneToOneField(
        StoredComparison, models.CASCADE, related_name="imported_change"
    )
    revision = models.ForeignKey(Revision, models.CASCADE, null=True, blank=True, related_name="+")
    base = models.CharField(max_length=100, blank=True)
    branch = models.CharField(max_length=255, blank=True)
    pull_request = models.PositiveIntegerField(null=True, blank=True)
    merge_queue = models.BooleanField(default=False)
    patch = models.CharField(max_length=64, blank=True, db_index=True)
    fork = models.CharField(max_length=100, blank=True)
    commits = models.JSONField(default=list, blank=True)
    phones = models.TextField(blank=True)
    """The phone models that its files name."""
    backfill = models.BooleanField(default=False)
    awaited_until = models.DateTimeField(null=True, blank=True, db_index=True)
    """Set while the comparison only holds the place of results that another call may bring."""

    base_search = BaseSearch()
    """Not stored, since an import is judged at once."""

    def __str__(self) -> str:
        return f"import {self.pk}"
