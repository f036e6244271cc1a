"""What changed and why, what each build was seen to do, and a project's contract."""

from django.db import models
from django.utils import timezone

from analysis.blame.contracts import Contract
from analysis.explanations.explanation import Explanation, Observed
from analysis.models.comparisons import SampleSet
from analysis.models.projects import Project


class StoredExplanation(models.Model):
    """The explanation of a sample set's evidence. It is made empty, for the worker to fill."""

    sample_set = models.OneToOneField(SampleSet, models.CASCADE, related_name="+")
    explanation_json = models.JSONField(null=True, blank=True)
    due_at = models.DateTimeField(null=True, blank=True, db_index=True)
    """When it is to be worked out, or again if a try was cut off. Empty while it is up to date."""
    tries = models.PositiveSmallIntegerField(default=0)

    def __str__(self) -> str:
        return f"explanation of sample set {self.sample_set_id}"

    @property
    def explanation(self) -> Explanation:
        return Explanation.model_validate(self.explanation_json or {})


class Observation(models.Model):
    """The flows and behaviour of one build in one scenario, as one attempt saw them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="observations")
    sample_set = models.ForeignKey(SampleSet, models.CASCADE, related_name="+")
    build = models.CharField(max_length=64)
    flags = models.JSONField(default=dict, blank=True)
    scenario = models.TextField()
    observed_json = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["project", "build"])]

    def __str__(self) -> str:
        return f"{self.scenario} of {self.build}"

    @property
    def observed(self) -> Observed:
        return Observed.model_validate(self.observed_json)


class StoredContract(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    contract_json = models.JSONField()
    stored_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def contract(self) -> Contract:
        return Contract.model_validate(self.contract_json)
