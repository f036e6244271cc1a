"""What blame finds, as it is stored, printed and drawn. Durations are those of one iteration."""

from enum import StrEnum

from analysis.traces.threads.activities import ThreadActivity
from analysis.values import Value


class Cause(StrEnum):
    SELF_TIME = "self_time"
    CALLS = "calls"
    NEW = "new"
    COMPOSITION = "composition"
    CPU_WAIT = "cpu_wait"
    IO = "io"
    LOCK = "lock"
    BINDER = "binder"
    GC = "gc"
    CLASS_LOADING = "class_loading"


class PathStatus(StrEnum):
    """Whether a path's measured durations are lower than expected, undecided, or higher."""

    GREEN = "green"
    YELLOW = "yellow"
    RED = "red"


class Durations(Value):
    """One side of one path, over the iterations in which it ran."""

    n: int
    calls: float
    min_ms: float
    q1_ms: float
    median_ms: float
    q3_ms: float
    p99_ms: float
    max_ms: float
    mean_ms: float


class PathEvidence(Value):
    path: tuple[str, ...]
    status: PathStatus
    title: str
    service: str = ""
    expected: Durations | None = None
    measured: Durations | None = None
    p_higher: float | None = None
    p_lower: float | None = None
    budget_ms: float | None = None
    """For one call."""

    @property
    def change_ms(self) -> float:
        """Of the mean."""
        old, new = (side.mean_ms if side else 0.0 for side in (self.expected, self.measured))
        return new - old


class Suspect(Value):
    path: tuple[str, ...]
    cause: Cause
    added_ms: float
    """To the scenario. Zero for work that the scenario does not wait for."""
    work_ms: float
    """To the path itself."""
    index: int
    """Its place among the paths. Spans of two services can have the same names."""
    sentence: str
    activity: ThreadActivity | None = None
    """What the main thread did in the extra time, where a system trace or profile tells."""
    detail: str = ""
    """The lock's holder, the call's server, the class, or what had the CPU."""
    is_noise: bool = False
    """Another process had the CPU, which is the lab's noise and not the build's doing."""
    is_spread: bool = False
    """The extra time lies under several roots, and `path` is only the one with the most."""


class ActivityTime(Value):
    """One part of the main thread's time. Sleep counts only within a start or a span."""

    activity: ThreadActivity
    before_ms: float
    after_ms: float
    grew: bool
    """By more than chance."""


class Unmatched(Value):
    """Paths that only one side has."""

    expected: tuple[tuple[str, ...], ...] = ()
    measured: tuple[tuple[str, ...], ...] = ()


class Blame(Value):
    version: int = 1
    sentence: str
    """About the top suspect, or that there is none. It can follow a verdict's sentence."""
    suspects: tuple[Suspect, ...] = ()
    """Worst first."""
    leads: tuple[Suspect, ...] = ()
    """The largest differences, if there is no suspect, and few iterations or a slower scenario."""
    expected_ms: float | None = None
    """The scenario's mean, without the extreme tenths."""
    measured_ms: float | None = None
    explained_pct: float | None = None
    """Of the scenario's regression, by the suspects. None if it is not clearly slower."""
    drift_pct: float = 0.0
    """How much slower all paths ran alike. No path is blamed for it."""
    expected_iterations: int = 0
    measured_iterations: int = 0
    warnings: tuple[str, ...] = ()
    main_thread: tuple[ActivityTime, ...] = ()
    """Where its time went, if the traces record scheduling."""
    unmatched: Unmatched = Unmatched()
    paths: tuple[PathEvidence, ...] = ()
    """Depth first."""
    sampled: bool = False
    """Whether it comes from profiles. A path is then a thread and a call stack."""

    @property
    def compared(self) -> bool:
        """Whether there was anything to compare: both sides have traces, or a contract matches."""
        return self.measured_ms is not None

    @property
    def regression_ms(self) -> float:
        return (self.measured_ms or 0) - (self.expected_ms or 0)

    @property
    def is_clean(self) -> bool:
        """Whether nothing is slower, or even looks it."""
        return self.compared and self.explained_pct is None and not (self.suspects or self.leads)
