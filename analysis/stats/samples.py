"""Raw measurements, as the agent and the file readers hand them to the rule."""

from collections.abc import Container
from enum import StrEnum

from pydantic import Field

from analysis.values import Value

SCREENING_ROUND = 0


class Side(StrEnum):
    BEFORE = "before"
    AFTER = "after"


class Samples(Value):
    """The values of one metric in one block: one for each measured iteration."""

    scenario: str
    metric: str
    unit: str = ""
    values: tuple[float, ...]
    round: int = Field(default=1, ge=SCREENING_ROUND, lt=2**62)
    """Round 0 is screening."""
    explains: bool = False
    """Steps and memory help to explain a change, and gate only if the suite says so."""
    lost: int = Field(default=0, ge=0, lt=2**31)
    """How many more of the block's iterations failed or were abandoned, and gave no value."""


class Baseline(Value):
    """What the lab has learned of one metric."""

    scenario: str
    metric: str
    size: float | None = Field(default=None, gt=0)
    """What the deviations are shares of. None for the metric's own value."""
    iteration_sd: float = Field(ge=0)
    install_sd: float = Field(ge=0)
    warmups: int = Field(ge=0, le=10)
    level: float | None = None
    """Of the before build on this phone, in the unit of the stored blocks."""
    level_sd: float = Field(default=0, ge=0)


class Measurements(Value):
    """Everything measured for one comparison."""

    before: tuple[Samples, ...] = ()
    after: tuple[Samples, ...] = ()
    stored: tuple[Samples, ...] = ()
    """Blocks of the before build from earlier jobs. They can pass a scenario, never fail it."""
    baselines: tuple[Baseline, ...] = ()
    second_phone_from: int | None = None
    """The first round that a second phone measured, to confirm a red."""

    def of(self, side: Side) -> tuple[Samples, ...]:
        return self.before if side is Side.BEFORE else self.after

    def adding(self, side: Side, samples: tuple[Samples, ...]) -> "Measurements":
        return self.model_copy(update={side.value: self.of(side) + samples})

    def only(self, scenarios: Container[str]) -> "Measurements":
        before, after, stored = (
            tuple(block for block in blocks if block.scenario in scenarios)
            for blocks in (self.before, self.after, self.stored)
        )
        baselines = tuple(it for it in self.baselines if it.scenario in scenarios)
        return Measurements(before=before, after=after, stored=stored, baselines=baselines)


class SampleHistory(Value):
    """The samples of many commits."""

    blocks: tuple[tuple[str, Samples], ...]
    """Each with its commit, oldest first."""
    warnings: tuple[str, ...] = ()
