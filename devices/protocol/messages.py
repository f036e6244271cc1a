"""What the agent and the server say to each other. `run` hands the same values across in-process.

Nothing here carries a command for the host: a job names files by hash, and a suite.
"""

from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field, WithJsonSchema

from analysis.stats.comparison import Conditions, Expected, Failure, Loosening, Unjudged
from analysis.stats.policy import Policy
from analysis.stats.samples import Baseline, Measurements, Samples, Side
from analysis.values import Value, Versioned
from devices.inventory.labels import LABEL_PATTERN
from devices.suite.schema import ArgumentName, Suite

PROTOCOL_VERSION = 1
AGENT_REVISION = 1
"""Rises when the agent times the same work differently. Agents up to 0.2 state none.

From 1, it compiles for each scenario and for in-process tests, and leaves a Macrobenchmark its
CompilationMode and its animations.
"""

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Text = Annotated[str, AfterValidator(lambda text: text.replace("\0", "\N{REPLACEMENT CHARACTER}"))]
"""May quote a phone, and PostgreSQL refuses NUL."""


class Allow(StrEnum):
    """Checks that a user can waive."""

    DEBUGGABLE = "debuggable"
    ERASE = "erase"
    DYNAMIC_FLAG = "dynamic-flag"
    UNMINIFIED = "unminified"


_KNOWN_TO_EVERY_AGENT = frozenset({Allow.DEBUGGABLE, Allow.ERASE})
AllowForAgent = Annotated[
    frozenset[
        Annotated[Allow, WithJsonSchema({"type": "string", "enum": sorted(_KNOWN_TO_EVERY_AGENT)})]
    ],
    AfterValidator(lambda allow: allow & _KNOWN_TO_EVERY_AGENT),
]
"""Drops the choices that matter only at submission, since an older agent would refuse them."""


class Root(StrEnum):
    ADBD = "adbd"
    MAGISK = "magisk"
    AOSP_SU = "aosp_su"
    NONE = "none"


class SideSpec(Value):
    build: Sha256
    tests: Sha256 | None = None
    flags: dict[ArgumentName, bool] = {}


class KeyConditions(Value):
    """The conditions that blocks of different jobs must share, to be compared."""

    clocks: str
    compilation: str
    mock_server: str | None
    refused: tuple[str, ...] = ()
    drops_page_cache: bool = False
    agent_revision: int = 0

    @classmethod
    def of(cls, conditions: Conditions) -> "KeyConditions":
        return cls.model_validate(conditions, from_attributes=True)


class Work(Value):
    """What one attempt measures."""

    before: SideSpec
    after: SideSpec
    suite: Suite
    policy: Policy
    """The suite's policy, with what the server knows of each metric's noise."""
    mocks: Sha256 | None = None
    allow: AllowForAgent = frozenset()
    only: tuple[str, ...] | None = None
    """The scenarios of this attempt, when it is not all of them."""
    all_but: tuple[str, ...] = ()
    """The scenarios that other phones measure, of a suite that lists none."""
    stored: tuple[Samples, ...] = ()
    """Recent blocks of the before build, for screening."""
    baselines: tuple[Baseline, ...] = ()
    """What the lab has learned of each metric."""
    stored_conditions: KeyConditions | None = None
    """What `stored` was measured under. Under anything else, the agent drops it."""
    stored_compilation: dict[str, str] = {}
    """How `stored` was compiled, for each scenario that differs from the rest of the suite."""
    of_base: tuple[str, ...] = ()
    """The scenarios that a pull request's base lists."""
    loosened: tuple[Loosening, ...] = ()
    """What a pull request's own suite asked for, and did not get."""
    with_defaults: bool = False
    """Whether to measure all that a suite with no scenarios would, besides those listed."""

    @property
    def expected(self) -> Expected:
        own = self.suite.expected()
        return Expected(
            scenarios=tuple(filter(self.includes, own.scenarios)),
            of_base=tuple(filter(self.includes, self.of_base)),
            metrics=own.metrics,
            loosened=self.loosened,
        )

    @property
    def files(self) -> list[str]:
        """The hashes of its builds and mocks."""
        hashes = self.before.build, self.before.tests, self.after.build, self.after.tests
        return list(dict.fromkeys(filter(None, [*hashes, self.mocks])))

    def side(self, side: Side) -> SideSpec:
        return self.before if side is Side.BEFORE else self.after

    def includes(self, scenario: str) -> bool:
        return (self.only is None or scenario in self.only) and scenario not in self.all_but


class Vitals(Value):
    """A phone's health at one moment."""

    uptime_s: float
    temperature_c: float | None
    battery_pct: int | None
    battery_health: Annotated[Text, Field(max_length=20)] | None = None
    """In Android's words: good, overheat, dead, over voltage, failure or cold."""
    cpu_busy_pct: float | None = None
    memory_free_mb: int
    """0 if the phone has never told."""
    storage_free_mb: int
    """0 if the phone has never told."""


class Fault(Value):
    """Why an attempt ended early. The lab's is retried elsewhere; the job's is final."""

    owner: Literal["lab", "job"]
    message: Text
    spares_phone: bool = False
    """A lab fault that says nothing of the phone's health, such as its host's full disk."""


class AttemptResult(Versioned):
    called = "result"

    measurements: Measurements = Measurements()
    failures: tuple[Failure, ...] = ()
    unjudged: tuple[Unjudged, ...] = ()
    """Tests that were expected, and that a side's test APK lacks."""
    conditions: Conditions | None = None
    vitals: tuple[Vitals, ...] = ()
    durations_s: dict[str, float] = {}
    """How long each scenario's blocks took, by the phone's clock."""
    fault: Fault | None = None
    """With a fault, no sample of the attempt counts."""


class Cluster(Value):
    cpus: tuple[int, ...]
    max_khz: int


class Profile(Value):
    """What a phone is."""

    model: str
    android: str
    sdk: int
    fingerprint: str
    abis: tuple[str, ...]
    root: Root
    virtual: bool
    clusters: tuple[Cluster, ...] = ()
    agent_revision: int = 0
    """Of the agent that drives it."""
    runs_journeys: bool = False
    """Whether that agent does. It is no new revision, since that would start every series anew."""


class Check(Value):
    """One finding of the doctor."""

    name: str
    status: Literal["ok", "warning", "failed"]
    finding: Text
    fix: str = ""


class Onboarding(Value):
    checks: tuple[Check, ...]
    calibration_ms: float | None = None
    calibration_cov: float | None = None
    calibration_clocks: Literal["locked", "free"] | None = None
    pool: str | None = None
    """None when a check failed."""


class DeviceReport(Value):
    serial: Annotated[Text, Field(min_length=1, max_length=200)]
    state: Literal["idle", "busy", "unusable"]
    problem: Text = ""
    """Why it is unusable, and what to do about it."""
    profile: Profile | None = None
    vitals: Vitals | None = None
    onboarding: Onboarding | None = None
    """Sent once, after an onboarding has ended."""
    checks: tuple[Check, ...] = ()
    """What an onboarding that is still running has found so far."""
    step: Text = ""
    """What a phone that is not idle is doing."""
    labels: tuple[Annotated[str, Field(pattern=LABEL_PATTERN)], ...] = ()


class Progress(Value):
    step: Text
    done_pct: Annotated[int, Field(ge=0, le=100)] = 0


class Heartbeat(Value):
    """Renews the lease of an attempt that is running, or whose result is still to be sent."""

    attempt: UUID
    progress: Progress


class Greeting(Value):
    """The part of a poll, and of its answer, that every version of the protocol has."""

    protocol: int = PROTOCOL_VERSION


class Poll(Greeting):
    agent_version: Annotated[str, Field(pattern=r"^[ -~]{0,50}$")] = ""
    """Pacegate's release on the host."""
    devices: tuple[DeviceReport, ...] = ()
    attempts: tuple[Heartbeat, ...] = ()


class Lease(Value):
    attempt: UUID
    """New for each lease, so it fences out a writer whose lease has expired."""
    job: str
    serial: str
    work: Work
    project: str = ""
    """Its name, which says whose secrets the flows may use."""


class Orders(Greeting):
    """The server's answer to a poll."""

    leases: tuple[Lease, ...] = ()
    stop: tuple[UUID, ...] = ()
    """Attempts that were cancelled, or whose lease has expired."""
    onboard: tuple[str, ...] = ()
    """Serials whose onboarding was asked for on their page."""
    poll_after_s: float = 2.0


def protocol_mismatch(agent: int, server: int) -> str | None:
    if agent == server:
        return None
    return (
        f"The agent speaks protocol {agent}, and the server {server}. "
        f"Upgrade Pacegate on the {'agent' if agent < server else 'server'}."
    )
