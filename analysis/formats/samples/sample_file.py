"""What every reader of samples returns, and the checks that each value passes on the way in."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from analysis.errors import BadInput
from analysis.limits import MAX_METRICS_PER_FILE, MAX_NAME_CHARS, MAX_SAMPLE_MAGNITUDE
from analysis.stats.comparison import Unjudged
from analysis.stats.samples import Samples
from analysis.values import Value


class SampleFormat(StrEnum):
    JETPACK = "jetpack"
    FLASHLIGHT = "flashlight"
    REASSURE = "reassure"
    TELEMETRY = "telemetry"
    CSV = "csv"


class AssumedDecimal(NamedTuple):
    """A cell such as 1.800 that was read as a decimal, though its file does not prove it one."""

    scenario: str
    metric: str
    unit: str
    where: str
    cell: str
    value: float


class SampleFile(Value):
    format: SampleFormat
    samples: tuple[Samples, ...]
    warnings: tuple[str, ...] = ()
    device: str = ""
    """The phone that it was measured on, if the file says."""
    title: str = ""
    """What a Flashlight run was called. It labels the build as often as the test."""
    assumed_decimals: tuple[AssumedDecimal, ...] = ()
    suppressed: tuple[str, ...] = ()
    """The checks of Jetpack's that were suppressed, such as DEBUGGABLE."""
    unjudged: tuple[Unjudged, ...] = ()
    """What it marks as failed, or names and has no samples of."""


class NotSamples(BadInput):
    """The file is of another kind, as opposed to a file of samples with a mistake in it."""


class Collector:
    """Gathers values into blocks, in order of first appearance, and holds a metric to one unit."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str, int, bool], list[float]] = {}
        self._units: dict[tuple[str, str], tuple[str, str]] = {}
        self._lost: Counter[tuple[str, str, int]] = Counter()

    def add(
        self,
        where: str,
        scenario: str,
        metric: str,
        unit: str,
        values: Iterable[float],
        *,
        round: int = 1,
        explains: bool = False,
        lost: int = 0,
    ) -> None:
        self._lost[scenario, metric, round] += lost
        self.hold_to_unit(where, scenario, metric, unit)
        block = self._values.setdefault((scenario, metric, round, explains), [])
        if len(self._values) > MAX_METRICS_PER_FILE:
            raise BadInput(
                f"{where}: more than {MAX_METRICS_PER_FILE:,} combinations of scenario, metric "
                "and round. Take ids and times out of the names, or split the file."
            )
        for value in values:
            # Not `>`: a mean or a percentile of vast values can be NaN.
            if not abs(value) <= MAX_SAMPLE_MAGNITUDE:
                raise BadInput(f"{where}: {value:g} is too large for a sample. Correct it.")
            block.append(value)

    def hold_to_unit(self, where: str, scenario: str, metric: str, unit: str) -> None:
        if max(len(scenario), len(metric), len(unit)) > MAX_NAME_CHARS:
            raise BadInput(f"{where}: a name has over {MAX_NAME_CHARS} characters. Shorten it.")
        first_unit, first_place = self._units.setdefault((scenario, metric), (unit, where))
        if unit.casefold() != first_unit.casefold():
            raise BadInput(
                f"{where}: mixed units. {metric} of {scenario} has {_unit_words(unit)} here, and "
                f"{_unit_words(first_unit)} in {first_place}. Give all its values in one unit."
            )

    def samples(self) -> tuple[Samples, ...]:
        return tuple(
            Samples(
                scenario=scenario,
                metric=metric,
                unit=self._units[scenario, metric][0],
                values=tuple(values),
                round=round,
                explains=explains,
                lost=self._lost[scenario, metric, round],
            )
            for (scenario, metric, round, explains), values in self._values.items()
            if values
        )


def _unit_words(unit: str) -> str:
    return f"the unit {unit}" if unit else "no unit"
