"""What a team asks of its metrics: the rule, the thresholds, and which metrics may block."""

from enum import StrEnum

from pydantic import Field

from analysis.values import Value

DEFAULT_THRESHOLD_PCT = 10.0


class Rule(StrEnum):
    ROUNDS = "rounds"
    MEDIAN = "median"


class Direction(StrEnum):
    """Which way is better."""

    LOWER = "lower"
    HIGHER = "higher"
    NONE = "none"


class Limits(Value):
    """Settings for a scenario or one of its metrics. `None` defers to the wider setting."""

    threshold_pct: float | None = None
    min_change: float | None = None
    direction: Direction | None = None
    gate: bool | None = None
    gate_reason: str | None = None
    budget: float | None = None


class Gate(Value):
    """An admin's word on whether a metric may block, and why."""

    blocks: bool
    reason: str | None = None
    overrides_suite: bool = False
    """A gate without it came from history, which cannot exempt, and is ignored."""


class Policy(Value):
    rule: Rule = Rule.ROUNDS
    threshold_pct: float = Field(default=DEFAULT_THRESHOLD_PCT, gt=0)
    min_change: float = Field(default=0.0, ge=0)
    scenarios: dict[str, Limits] = {}
    metrics: dict[str, dict[str, Limits]] = {}
    """By scenario, then by metric."""
    gates: dict[str, dict[str, Gate]] | None = None
    """Likewise, admins' overrides."""
    noise: dict[str, dict[str, float]] = {}
    """Likewise, the CoV that history has seen. A metric that has none has a short history."""
    disputed: tuple[str, ...] = ()
    """Scenarios that an earlier run left blocking. They get as many rounds as a red takes."""

    def limits(self, scenario: str, metric: str) -> Limits:
        """The narrowest setting of each limit."""
        merged = {"threshold_pct": self.threshold_pct, "min_change": self.min_change}
        for limits in (self.scenarios.get(scenario), self.metrics.get(scenario, {}).get(metric)):
            if limits is not None:
                merged |= limits.model_dump(exclude_none=True)
        if gate := self._override(scenario, metric):
            return Limits.model_validate(merged | {"gate": gate.blocks, "gate_reason": gate.reason})
        return Limits.model_validate(merged)

    def promotes(self, scenario: str, metric: str) -> bool:
        """Whether someone asked for this very metric to gate, even if it only explains."""
        if gate := self._override(scenario, metric):
            return gate.blocks
        return self.metrics.get(scenario, {}).get(metric, Limits()).gate is True

    def exempts(self, scenario: str, metric: str | None = None) -> bool:
        """Whether a person keeps a metric or, without one, all of a scenario from gating."""
        if metric is not None:
            return self.limits(scenario, metric).gate is False
        overridden = (self.gates or {}).get(scenario, {})
        named = [*self.metrics.get(scenario, {}), *overridden]
        return self.limits(scenario, "").gate is False and all(
            self.exempts(scenario, name) for name in named
        )

    def _override(self, scenario: str, metric: str) -> Gate | None:
        gate = (self.gates or {}).get(scenario, {}).get(metric)
        return gate if gate and gate.overrides_suite else None
