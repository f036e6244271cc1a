"""Turns the timed runs of a journey into samples."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from analysis.formats.telemetry import DURATION, STEP_PREFIX
from analysis.stats.samples import Samples
from analysis.traces.spans import NS_PER_MS
from devices.agent.journeys.timing import InputResponse, SentInput

_JANKY_FRAMES = "janky_frames"
_FRAME_TIME = "frame_time_p"
_PERCENTILES = (50, 90, 99)


@dataclass(frozen=True)
class JourneyRun:
    inputs: Sequence[tuple[SentInput, InputResponse]]
    """Those that are timed."""
    vsync_ns: int
    memory_kb: Mapping[str, int]
    missed_steps: int

    @property
    def unsettled(self) -> list[str]:
        return [sent.step for sent, response in self.inputs if not response.has_settled]

    def figures(self) -> Iterator[tuple[str, str, float]]:
        """Yields each metric with its unit and value. A step taken twice is the sum."""
        steps: dict[str, float] = defaultdict(float)
        for sent, response in self.inputs:
            steps[sent.step] += response.duration_ns / NS_PER_MS
        yield DURATION, "ms", sum(steps.values())
        yield from ((STEP_PREFIX + name, "ms", value) for name, value in steps.items())
        yield "cpu_time", "ms", sum(sent.cpu_ms for sent, _ in self.inputs)
        # What times out, or never ends, has no time that could be slower.
        yield "unfinished_steps", "", self.missed_steps + len(self.unsettled)
        frames = (frame for _, response in self.inputs for frame in response.frames)
        if times_ns := sorted(it.duration_ns for it in frames if it.duration_ns is not None):
            for pct in _PERCENTILES:
                rank = math.ceil(len(times_ns) * pct / 100)
                yield f"{_FRAME_TIME}{pct}", "ms", times_ns[rank - 1] / NS_PER_MS
            yield _JANKY_FRAMES, "", sum(time_ns > self.vsync_ns for time_ns in times_ns)
        yield from ((metric, "KB", value) for metric, value in self.memory_kb.items())

    def describe(self) -> str:
        return "".join(f"{name}\t{value:.1f} {unit}\n" for name, unit, value in self.figures())


def samples_of(scenario: str, runs: Sequence[JourneyRun]) -> list[Samples]:
    """Each step gates, or a small one could double unseen in the total."""
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in runs:
        for metric, unit, value in run.figures():
            values[metric, unit].append(round(value, 3))
    # A tap draws a few heavy frames among its spinner's, so a shorter wait raises a percentile.
    has_swipes = any(sent.is_swipe for run in runs for sent, _ in run.inputs)
    explaining = (_JANKY_FRAMES,) if has_swipes else (_JANKY_FRAMES, _FRAME_TIME)
    return [
        Samples(
            scenario=scenario,
            metric=metric,
            unit=unit,
            values=tuple(found),
            explains=unit == "KB" or metric.startswith(explaining),
        )
        for (metric, unit), found in values.items()
    ]
