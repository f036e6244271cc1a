"""What the scheduler stores."""

from scheduler.models.attempts import Attempt
from scheduler.models.bisections import Bisection
from scheduler.models.builds import Build, CommitBuild, CommitSuite, StoredApkDiff
from scheduler.models.field import (
    FieldAlert,
    FieldImport,
    FieldName,
    FieldQuota,
    Rollout,
    WeeklySketch,
)
from scheduler.models.heartbeats import ProcessHeartbeat
from scheduler.models.imports import ImportedChange
from scheduler.models.jobs import Job, Priority
from scheduler.models.memories import ScenarioMemory
from scheduler.models.nightlies import NightlySuite
from scheduler.models.outbox import Delivery, Destination
from scheduler.models.tallies import Tally

__all__ = [
    "Attempt",
    "Bisection",
    "Build",
    "CommitBuild",
    "CommitSuite",
    "Delivery",
    "Destination",
    "FieldAlert",
    "FieldImport",
    "FieldName",
    "FieldQuota",
    "ImportedChange",
    "Job",
    "NightlySuite",
    "Priority",
    "ProcessHeartbeat",
    "Rollout",
    "ScenarioMemory",
    "StoredApkDiff",
    "Tally",
    "WeeklySketch",
]
