"""What the lab knows of each project.

Phones, builds and people appear here by name and hash only, so that history outlives them.
"""

from analysis.models.comparisons import Acceptance, SampleSet, StoredComparison, StoredSamples
from analysis.models.explanations import Observation, StoredContract, StoredExplanation
from analysis.models.projects import FormerBranch, Link, Metric, Project, Revision, Scenario
from analysis.models.series import IMPORTED_POOL, Alert, Override, Point, Series

__all__ = [
    "IMPORTED_POOL",
    "Acceptance",
    "Alert",
    "FormerBranch",
    "Link",
    "Metric",
    "Observation",
    "Override",
    "Point",
    "Project",
    "Revision",
    "SampleSet",
    "Scenario",
    "Series",
    "StoredComparison",
    "StoredContract",
    "StoredExplanation",
    "StoredSamples",
]
