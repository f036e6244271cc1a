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


class Policy(Value):
    rule: Rule = Rule.ROUNDS
    threshold_pct: float = Field(default=DEFAULT_THRESHOLD_PCT, gt=0)
    min_change: float = Field(default=0.0, ge=0)
    scenarios: dict[str, Limits] = {}
    metrics: dict[str, dict[str, Limits]] = {}
    """By scenario, then by metric."""

    def limits(self, scenario: str, metric: str) -> Limits:
        """The narrowest setting of each limit."""
        merged = {"threshold_pct": self.threshold_pct, "min_change": self.min_change}
        for limits in (self.scenarios.get(scenario), self.metrics.get(scenario, {}).get(metric)):
            if limits is not None:
                merged |= limits.model_dump(exclude_none=True)
        return Limits.model_validate(merged)
