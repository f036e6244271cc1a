"""Builds, jobs, attempts and bisections. The waiting attempts are the phone queue."""

import uuid

from django.db import models
from django.utils import timezone

from analysis.formats.apk import Apk
from analysis.models import Project, Revision, SampleSet, StoredComparison, StoredSamples
from analysis.revisions import Placement
from analysis.stats.bisection import Conclusion
from analysis.stats.policy import Policy
from devices.messages import AttemptResult, Work
from devices.models import Device


class Build(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="builds")
    sha256 = models.CharField(max_length=64)
    name = models.CharField(max_length=255)
    size_bytes = models.PositiveBigIntegerField()
    apk_json = models.JSONField()
    mapping = models.CharField(max_length=64, blank=True)
    """The SHA-256 of its stored R8 mapping."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "sha256"], name="one_build_per_hash")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def apk(self) -> Apk:
        return Apk.model_validate(self.apk_json)


class CommitBuild(models.Model):
    """Which build a commit has, of each of the project's apps."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="commit_builds")
    commit = models.CharField(max_length=100)
    package = models.TextField()
    app = models.ForeignKey(Build, models.CASCADE, related_name="commits")
    tests = models.ForeignKey(Build, models.RESTRICT, null=True, blank=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "commit", "package"], name="one_build_per_commit_and_app"
            )
        ]

    def __str__(self) -> str:
        return f"{self.package} at {self.commit}"


class Priority(models.IntegerChoices):
    """The lowest number is served first."""

    PULL_REQUEST = 1, "pull_request"
    BRANCH = 2, "branch"
    BACKGROUND = 3, "background"


class Job(models.Model):
    class Kind(models.TextChoices):
        CHANGE = "change"
        AA = "aa"
        BISECTION = "bisection"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    OPEN = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    revision = models.ForeignKey(
        Revision, models.CASCADE, null=True, blank=True, related_name="jobs"
    )
    base = models.CharField(max_length=100, blank=True)
    branch = models.CharField(max_length=255, blank=True)
    pull_request = models.PositiveIntegerField(null=True, blank=True)
    """With `base` and `branch`: as they were submitted. The commit's own may have moved on."""
    state = models.CharField(
        max_length=10, choices=State.choices, default=State.QUEUED, db_index=True
    )
    kind = models.CharField(max_length=10, choices=Kind.choices, default=Kind.CHANGE)
    priority = models.PositiveSmallIntegerField(choices=Priority.choices, default=Priority.BRANCH)
    commits = models.JSONField(default=list, blank=True)
    """From before's commit to after's, oldest first. Empty unless all of them are known."""
    bisection = models.ForeignKey(
        "Bisection", models.CASCADE, null=True, blank=True, related_name="steps"
    )
    before = models.ForeignKey(Build, models.RESTRICT, related_name="+")
    after = models.ForeignKey(Build, models.RESTRICT, related_name="+")
    before_tests = models.ForeignKey(
        Build, models.RESTRICT, null=True, blank=True, related_name="+"
    )
    after_tests = models.ForeignKey(Build, models.RESTRICT, null=True, blank=True, related_name="+")
    flag = models.CharField(max_length=200, blank=True)
    serial = models.CharField(max_length=200, blank=True)
    pool = models.CharField(max_length=200, blank=True)
    work_json = models.JSONField()
    warnings = models.JSONField(default=list, blank=True)
    backend_traces = models.JSONField(default=dict, blank=True)
    """How many spans each stored file has, by its SHA-256."""
    idempotency_key = models.CharField(max_length=255, blank=True)
    request_fingerprint = models.CharField(max_length=64)
    comparison = models.OneToOneField(
        StoredComparison, models.RESTRICT, null=True, blank=True, related_name="job"
    )
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_job_per_idempotency_key",
            )
        ]
        indexes = [
            models.Index(fields=["project", "-id"]),
            models.Index(fields=["kind", "-created_at"]),
        ]

    def __str__(self) -> str:
        return f"job {self.pk}"

    @property
    def work(self) -> Work:
        return Work.model_validate(self.work_json)

    @property
    def placement(self) -> Placement:
        return Placement(self.revision, self.base, self.branch, self.pull_request)

    @property
    def builds(self) -> list[Build]:
        sides = (self.before, self.after, self.before_tests, self.after_tests)
        return [build for build in sides if build is not None]

    @property
    def needs_phone(self) -> bool:
        work = self.work
        return self.kind == self.Kind.AA or work.before != work.after

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN


class Attempt(models.Model):
    """Leased at most once. A retry is a new attempt, so its id fences out a late writer."""

    class State(models.TextChoices):
        WAITING = "waiting"
        LEASED = "leased"
        MEASURED = "measured"
        FAULTED = "faulted"
        EXPIRED = "expired"
        CANCELLED = "cancelled"

    OPEN = (State.WAITING, State.LEASED)
    REPORTED = (State.MEASURED, State.FAULTED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveSmallIntegerField(default=1)
    priority = models.PositiveSmallIntegerField(choices=Priority.choices, default=Priority.BRANCH)
    """Its job's, so that one index orders the queue."""
    confirms = models.ForeignKey("self", models.CASCADE, null=True, blank=True, related_name="+")
    """The attempt whose red scenarios this one measures again, on a second phone."""
    only = models.JSONField(null=True, blank=True)
    """Its scenarios, when they are not all of the job's."""
    state = models.CharField(max_length=10, choices=State.choices, default=State.WAITING)
    device = models.ForeignKey(
        Device, models.PROTECT, null=True, blank=True, related_name="attempts"
    )
    os_build = models.TextField(blank=True)
    """The phone's build fingerprint when it was leased."""
    policy_json = models.JSONField(null=True, blank=True)
    """With the gates as they stood at the lease: the agent stops by it, so the verdict needs it."""
    stored_samples = models.ManyToManyField(StoredSamples, blank=True, related_name="+")
    """The blocks of earlier jobs that its lease offered, to screen against."""
    expires_at = models.DateTimeField()
    """When its wait for a phone times out or, once it is leased, when the lease does."""
    step = models.TextField(blank=True)
    done_pct = models.PositiveSmallIntegerField(default=0)
    result_json = models.JSONField(default=dict, blank=True)
    """Without the samples, which are in the sample set."""
    retried = models.BooleanField(default=False)
    """Another attempt took over, so this one's fault is not the job's outcome."""
    sample_set = models.OneToOneField(
        SampleSet, models.SET_NULL, null=True, blank=True, related_name="attempt"
    )
    evidence = models.CharField(max_length=64, blank=True)
    """The SHA-256 of a stored zip."""
    created_at = models.DateTimeField(default=timezone.now)
    leased_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["job_id", "number"]
        constraints = [
            models.UniqueConstraint(
                fields=["device"], condition=models.Q(state="leased"), name="one_lease_per_device"
            )
        ]
        indexes = [
            models.Index(fields=["state", "priority", "job", "number"]),
            models.Index(fields=["state", "expires_at"]),
            models.Index(fields=["device", "-leased_at"]),
            models.Index(fields=["ended_at"]),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of job {self.job_id}"

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.policy_json) if self.policy_json else self.job.work.policy

    @property
    def result(self) -> AttemptResult:
        return AttemptResult.model_validate(self.result_json)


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
