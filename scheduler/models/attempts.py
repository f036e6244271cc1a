"""Attempts. The waiting ones are the phone queue."""

import uuid

from django.db import models
from django.utils import timezone

from analysis.models import SampleSet, StoredSamples
from analysis.stats.policy import Policy
from devices.models import Device
from devices.protocol.messages import AttemptResult
from scheduler.dispatch.policy.matching import Needs
from scheduler.models.jobs import Job, Priority


class Attempt(models.Model):
    """One try on one phone. A retry is a new attempt, so its id fences out a late writer."""

    class State(models.TextChoices):
        WAITING = "waiting"
        LEASED = "leased"
        MEASURED = "measured"
        FAULTED = "faulted"
        EXPIRED = "expired"
        CANCELLED = "cancelled"

    OPEN = (State.WAITING, State.LEASED)
    REPORTED = (State.MEASURED, State.FAULTED)
    ENDED = (*REPORTED, State.EXPIRED, State.CANCELLED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveSmallIntegerField(default=1)
    """Counts all of its job's attempts."""
    shard = models.PositiveSmallIntegerField(default=1)
    """Which share of the job's scenarios it has. A retry and a confirmation keep the number."""
    priority = models.PositiveSmallIntegerField(choices=Priority.choices, default=Priority.BRANCH)
    queued_at = models.DateTimeField(default=timezone.now)
    """With `priority`: its job's, so that a retry keeps the job's place."""
    needs_json = models.JSONField(default=dict, blank=True)
    lane = models.CharField(max_length=64, blank=True)
    """The same for attempts of one project and priority that the same phones could take."""
    meant_for = models.ForeignKey(
        Device, models.SET_NULL, null=True, blank=True, related_name="+", db_index=False
    )
    """The free phone that this shard was planned for."""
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
    rooted = models.BooleanField(null=True, blank=True)
    """Whether the phone had root then."""
    policy_json = models.JSONField(null=True, blank=True)
    """With the gates as they stood at the lease: the agent stops by it, so the verdict needs it."""
    stored_samples = models.ManyToManyField(StoredSamples, blank=True, related_name="+")
    """The blocks of earlier jobs that its lease offered, to screen against."""
    baselines_json = models.JSONField(default=list, blank=True)
    """What the lab had learned of its metrics by then."""
    expires_at = models.DateTimeField()
    """When its wait for a phone times out or, once it is leased, when the lease does."""
    run_ends_at = models.DateTimeField(null=True, blank=True)
    """When it is stopped, however long its agent renews the lease."""
    step = models.TextField(blank=True)
    done_pct = models.PositiveSmallIntegerField(default=0)
    progressed_at = models.DateTimeField(null=True, blank=True)
    """When `step` or `done_pct` last changed."""
    durations_s = models.JSONField(default=dict, blank=True)
    """About how long each scenario kept the phone."""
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
            models.Index(fields=["state", "priority", "job", "queued_at"]),
            models.Index(fields=["state", "lane", "queued_at", "job"]),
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
    def needs(self) -> Needs:
        return Needs.model_validate(self.needs_json)

    @property
    def scenarios(self) -> list[str]:
        """Returns what it must measure, which is empty if the suite lists none."""
        work = self.job.work
        return list(self.only or work.only or work.suite.scenarios)

    @property
    def takes_the_rest(self) -> bool:
        """Whether it has each new test too, as the first shard of a suite that lists nothing."""
        is_first_shard = bool(self.only) and self.shard == 1 and not self.confirms_id
        return is_first_shard and not self.job.work.suite.scenarios

    @property
    def scenarios_elsewhere(self) -> list[str]:
        others = self.job.shards.exclude(shard=self.shard).values_list("only", flat=True)
        return [name for only in others for name in only or ()]

    @property
    def result(self) -> AttemptResult:
        return AttemptResult.model_validate(self.result_json)
