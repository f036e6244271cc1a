"""How one build of the virtual app differs from the healthy one."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

from analysis.errors import BadInput
from devices.virtual.app.changes import with_other_behaviour
from devices.virtual.app.journeys import COLD_START, JOURNEYS
from devices.virtual.app.script import NAMESPACE, Style

MAX_SLOW_PCT = 10_000
MAX_VERSION_CODE = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class AppOptions:
    """The faults and traits of a build. Each set names the scenarios that have that fault."""

    slow: Mapping[str, float] = field(default_factory=dict)
    """Percent on a scenario's whole duration. Below zero it is faster."""
    slow_flags: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each flag, the `slow` that applies while it is on."""
    crash: Set[str] = frozenset()
    anr: Set[str] = frozenset()
    fail: Set[str] = frozenset()
    live_call: Set[str] = frozenset()
    unmocked: Set[str] = frozenset()
    noisy: Set[str] = frozenset()
    duplicate_request: Set[str] = frozenset()
    behaviour_change: Set[str] = frozenset()
    """Its recorded functions return something else, and its requests send something else."""
    without_tests: Set[str] = frozenset()
    """Its test APK has no test for these."""
    slow_start: bool = False
    """The app starts so slowly that `am start` gives up, and reports no TotalTime."""
    needs_login: bool = False
    style: Style = "telemetry"
    studio_template: bool = False
    """Its Macrobenchmarks are those that Android Studio's template for baseline profiles has."""
    parameters: str = ""
    """What JUnit's Parameterized adds to the name of each test, such as `[mode=COLD]`."""
    profile: Literal["good", "stale", "corrupt", "none"] = "good"
    """Its baseline profile. A stale one names other code, and a corrupt one cannot be parsed."""
    vm_safe_mode: bool = False
    package: str = NAMESPACE
    version_code: int = 1
    version_name: str = "1.0"
    min_sdk: int = 26
    abis: tuple[str, ...] = ()
    debuggable: bool = False
    profileable: bool = True
    spans: bool = True
    """Whether its code writes trace sections."""
    minified: bool = True
    key: str | None = "virtual"
    """The label from which the signing key is derived. None leaves the APKs unsigned."""
    splits: bool = False

    def __post_init__(self) -> None:
        slowdowns = [item for by in (self.slow, *self.slow_flags.values()) for item in by.items()]
        faults = (self.crash, self.anr, self.fail, self.live_call, self.unmocked, self.noisy)
        changes = (self.duplicate_request, self.behaviour_change)
        if unknown := set(dict(slowdowns)).union(*faults, *changes) - set(JOURNEYS):
            raise BadInput(
                f"The virtual app has no scenario {min(unknown)!r}. "
                f"Choose from {', '.join(JOURNEYS)}."
            )
        for scenario, pct in slowdowns:
            if math.isnan(pct) or not -100 < pct <= MAX_SLOW_PCT:
                raise BadInput(
                    f"{scenario} cannot be {pct:g}% slower. "
                    f"Give a percentage above -100 and up to {MAX_SLOW_PCT}."
                )
        if COLD_START.name in self.fail:
            raise BadInput(f"{COLD_START.name} has no test that could fail. Make it crash instead.")
        for name in sorted(self.behaviour_change):
            if with_other_behaviour(JOURNEYS[name]) == JOURNEYS[name]:
                raise BadInput(f"{name} records no call and sends no body. Try send_message.")
        if not 0 < self.version_code <= MAX_VERSION_CODE:
            raise BadInput(f"Give a version code from 1 to {MAX_VERSION_CODE}.")
