"""Reads the results file of `flashlight test`."""

from pydantic import Field, JsonValue

from analysis.formats.records import Many, Number, read_record
from analysis.formats.samples.sample_file import Collector, SampleFile, SampleFormat
from analysis.stats.comparison import Unjudged
from analysis.values import Value

SCENARIO = "flashlight"
"""Not the file's `name`, which people change from build to build."""

_FAILURE = "FAILURE"


class _Cpu(Value):
    per_name: dict[str, Number | None] = Field(default={}, alias="perName")
    """Each thread's use, in percent of one core."""


class _Measure(Value):
    """One poll of the phone. JavaScript writes NaN as null."""

    fps: Number | None = None
    ram: Number | None = None
    cpu: _Cpu = _Cpu()

    @property
    def cpu_pct(self) -> float | None:
        threads = [use for use in self.cpu.per_name.values() if use is not None]
        return sum(threads) if threads else None


class _FlashlightIteration(Value):
    time: Number | None = None
    status: str | None = None
    measures: Many[_Measure] = ()


class _FlashlightResults(Value):
    name: str = ""
    status: str | None = None
    iterations: Many[_FlashlightIteration]


def read_flashlight(document: JsonValue, source: str) -> SampleFile:
    results = read_record(_FlashlightResults, document, source)
    passed = [iteration for iteration in results.iterations if iteration.status != _FAILURE]
    warnings = []
    marked = Unjudged(scenario=SCENARIO, reason=f"Flashlight marked the run in {source} as failed.")
    if failed := len(results.iterations) - len(passed):
        warnings.append(
            f"{source}: {failed} of {len(results.iterations)} iterations failed, and are left out."
        )
    found = Collector()
    for metric, unit, readings in _readings(passed):
        known = [[value for value in each if value is not None] for each in readings]
        means = [sum(each) / len(each) for each in known if each]
        found.add(source, SCENARIO, metric, unit, means, lost=len(results.iterations) - len(means))
        if any(known) and (known != readings or not all(known)):
            warnings.append(f"{source}: some readings of {metric} are missing, and are left out.")
    if any(None in poll.cpu.per_name.values() for it in passed for poll in it.measures):
        warnings.append(f"{source}: some threads' readings of cpu are missing, and are left out.")
    return SampleFile(
        format=SampleFormat.FLASHLIGHT,
        samples=found.samples(),
        warnings=tuple(warnings),
        title=results.name,
        unjudged=(marked,) if results.status == _FAILURE else (),
    )


def _readings(
    iterations: list[_FlashlightIteration],
) -> list[tuple[str, str, list[list[float | None]]]]:
    """Each metric's name, unit, and its readings in each iteration."""
    return [
        ("time", "ms", [[iteration.time] for iteration in iterations]),
        ("fps", "fps", [[poll.fps for poll in iteration.measures] for iteration in iterations]),
        ("ram", "MB", [[poll.ram for poll in iteration.measures] for iteration in iterations]),
        ("cpu", "%", [[poll.cpu_pct for poll in iteration.measures] for iteration in iterations]),
    ]
