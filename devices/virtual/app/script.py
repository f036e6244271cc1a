"""What a virtual APK does when it runs, as carried in its asset."""

from collections.abc import Iterator
from typing import Literal

from pydantic import JsonValue

from analysis.values import Value

ASSET = "assets/pacegate-virtual.json"
NAMESPACE = "dev.pacegate.chat"
LOGIN = "login"
# The tests of Android Studio's template. Its benchmarks time a cold start under a CompilationMode.
GENERATOR = "generate"
MODES_BY_TEST = {"startupCompilationNone": "None", "startupCompilationBaselineProfiles": "Require"}

Style = Literal["telemetry", "plain", "macrobenchmark", "microbenchmark"]
Defect = Literal["crash", "anr", "fail", "slow_start"]


class ScriptedRequest(Value):
    method: str
    path: str
    """`{id}` stands for a number that is new each time."""
    body: JsonValue = None


class Recording(Value):
    input: JsonValue
    output: JsonValue


class ScriptedCall(Value):
    name: str
    self_ms: float
    children: tuple["ScriptedCall", ...] = ()
    parallel: bool = False
    """Whether its children run at once."""
    chance: float = 1.0
    """Below 1 for work that a cache sometimes saves."""
    request: ScriptedRequest | None = None
    live: bool = False
    """Whether it calls a host beyond loopback."""
    recording: Recording | None = None

    @property
    def nominal_ms(self) -> float:
        durations = [child.nominal_ms for child in self.children]
        return self.self_ms + (max(durations, default=0) if self.parallel else sum(durations))

    def walk(self) -> Iterator["ScriptedCall"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Journey(Value):
    """One scenario: each of its steps is a call tree."""

    name: str
    steps: dict[str, ScriptedCall]
    hot_spot: str
    """The leaf that takes any planted slowdown."""
    counts: dict[str, int] = {}
    slow_pct: float = 0.0
    flag_slow_pct: dict[str, float] = {}
    noisy: bool = False
    has_spans: bool = True
    defect: Defect | None = None

    @property
    def nominal_ms(self) -> float:
        return sum(call.nominal_ms for call in self.steps.values())


class Tests(Value):
    style: Style
    measured_package: str
    classes: dict[str, tuple[str, ...]]
    """The methods of each test class. A method is named after its journey, or is the template's."""


class AppScript(Value):
    journeys: dict[str, Journey] = {}
    has_harness: bool = False
    needs_login: bool = False
    profile_fault: Literal["stale", "corrupt"] | None = None
    tests: Tests | None = None
