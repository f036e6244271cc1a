"""A comparison: the verdicts of one job. Its JSON is a public format."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from analysis.stats.policy import Direction, Rule
from analysis.stats.samples import Side
from analysis.values import Value, Versioned


class Verdict(StrEnum):
    REGRESSED = "regressed"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"
    """Only for the whole: a scenario failed on the after side."""


class FailureKind(StrEnum):
    CRASH = "crash"
    ANR = "anr"
    TEST = "test"
    TIMEOUT = "timeout"
    LIVE_CALL = "live_call"
    NO_MOCK = "no_mock"
    NO_SAMPLES = "no_samples"
    BEHAVIOUR = "behaviour"
    JOB = "job"
    LAB = "lab"
    CANCELLED = "cancelled"


class Failure(Value):
    """Why something was not measured. The job's and the lab's faults have no scenario or side."""

    scenario: str | None = None
    side: Side | None = None
    kind: FailureKind
    message: str
    detail: str = ""
    """A stack, or the request that had no mock."""
    evidence: tuple[str, ...] = ()
    """Paths within the attempt's evidence."""


class Conditions(Value):
    """The phone that samples came from, and the state that it was held in."""

    device: str
    model: str
    android: str
    virtual: bool
    clocks: Literal["locked", "free"]
    compilation: str
    scenario_compilation: dict[str, str] = {}
    """How the app was compiled for each scenario that has a compilation of its own."""
    agent_revision: int = 0
    """Rises with each release whose agent times the same work differently."""
    steps: dict[str, str] = {}
    """What each stabilising step did, or why it could not."""
    refused: tuple[str, ...] = ()
    """The steps that the phone has, and would not take or keep."""
    drops_page_cache: bool = False
    """Whether the phone confirmed that it can, before cold starts."""
    mock_server: Literal["phone", "host"] | None = None
    network_guard: Literal["blocking", "detecting", "unarmed", "off"] = "off"
    discarded_blocks: int = 0
    warnings: tuple[str, ...] = ()


class Summary(Value):
    n: int
    median: float
    cov: float | None
    """The coefficient of variation, as a fraction."""


class MetricComparison(Value):
    scenario: str
    metric: str
    unit: str
    verdict: Verdict
    gating: bool
    before: Summary | None
    after: Summary | None
    change_pct: float | None
    """The rule's estimate, which can differ from the ratio of the medians. Null from zero."""
    interval_pct: tuple[float, float] | None
    """The low and high ends of the 95% interval around `change_pct`."""
    threshold_pct: float
    warnings: tuple[str, ...] = ()
    direction: Direction = Direction.LOWER
    change: float | None = None
    """In the metric's unit, for values that have no meaningful percentage too."""
    explains: bool = False
    """A step or a memory figure: there to explain a change, and never to block."""
    rounds: int = 0
    """Zero for a metric that was screened against stored blocks, or not compared."""
    sentence: str = ""


class Why(Value):
    """One line of the short why. The explanation has the rest."""

    kind: Literal["blame", "trace", "behaviour", "contract"]
    scenario: str
    sentence: str


class Comparison(Versioned):
    called = "comparison"

    verdict: Verdict
    sentence: str
    metrics: tuple[MetricComparison, ...]
    """Worst first."""
    failures: tuple[Failure, ...] = ()
    rule: Rule = Rule.ROUNDS
    conditions: tuple[Conditions, ...] = ()
    warnings: tuple[str, ...] = ()
    why: tuple[Why, ...] = ()


class Accepted(Value):
    """Who accepted the regressions of a comparison on the server, when, and why."""

    by: str
    at: datetime
    reason: str
