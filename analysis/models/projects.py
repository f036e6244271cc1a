"""Projects, their commits and ancestry, and the names of what they measure."""

from django.db import models
from django.utils import timezone


class Project(models.Model):
    name = models.CharField(max_length=100, unique=True)
    no_verdict_blocks = models.BooleanField(default=True)
    """If false, a job that the lab or the noise leaves without a verdict only warns."""
    allows_skips = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Revision(models.Model):
    """A commit of a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="revisions")
    commit = models.CharField(max_length=100)
    base = models.CharField(max_length=100, blank=True)
    """The commit that it is compared with: its parent, or a pull request's merge-base."""
    branch = models.CharField(max_length=255, blank=True)
    pull_request = models.PositiveIntegerField(null=True, blank=True)
    author = models.CharField(max_length=255, blank=True)
    title = models.CharField(max_length=255, blank=True)
    deciding = models.ForeignKey(
        "StoredComparison", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    """The comparison that gives the commit its verdict."""
    outcome = models.CharField(max_length=20, blank=True, default="")
    """That comparison's, repeated here so that an index can filter commits by it."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "commit"], name="one_revision_per_commit")
        ]
        indexes = [
            models.Index(fields=["project", "-id"]),
            models.Index(fields=["project", "pull_request"]),
            # One for each mix of the filters that can match many commits, or none.
            models.Index(fields=["project", "branch", "-id"]),
            models.Index(fields=["project", "author", "-id"]),
            models.Index(fields=["project", "outcome", "-id"]),
            models.Index(fields=["project", "branch", "author", "-id"]),
            models.Index(fields=["project", "branch", "outcome", "-id"]),
            models.Index(fields=["project", "author", "outcome", "-id"]),
            models.Index(fields=["project", "branch", "author", "outcome", "-id"]),
        ]

    def __str__(self) -> str:
        return self.commit

    @property
    def branches(self) -> list[str]:
        """Returns each branch that it was submitted for."""
        names = (it.branch for it in self.former_branches.all())
        return list(dict.fromkeys(filter(None, (self.branch, *names))))

    @property
    def pull_requests(self) -> list[int]:
        numbers = (it.pull_request for it in self.former_branches.all())
        return list(dict.fromkeys(filter(None, (self.pull_request, *numbers))))


class FormerBranch(models.Model):
    """A branch or pull request that a commit was submitted for, before the one that it names."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="former_branches")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="former_branches")
    branch = models.CharField(max_length=255, blank=True)
    pull_request = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "branch"]),
            models.Index(fields=["project", "pull_request"]),
        ]

    def __str__(self) -> str:
        return self.branch


class Link(models.Model):
    """Says that one commit descends from another. Neither needs to have been submitted."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="links")
    commit = models.CharField(max_length=100)
    ancestor = models.CharField(max_length=100)
    is_parent = models.BooleanField()
    """False for a base, which may lie any number of commits back."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "commit", "ancestor", "is_parent"], name="one_link_per_pair"
            )
        ]
        indexes = [models.Index(fields=["project", "-id"])]

    def __str__(self) -> str:
        return f"{self.ancestor}..{self.commit}"


class Scenario(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="scenarios")
    name = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_scenario_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class Metric(models.Model):
    """What a scenario measures. A new unit makes a new metric, as values cannot share a series."""

    scenario = models.ForeignKey(Scenario, models.CASCADE, related_name="metrics")
    name = models.TextField()
    unit = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["scenario", "name", "unit"], name="one_metric_per_name")
        ]

    def __str__(self) -> str:
        return self.name
