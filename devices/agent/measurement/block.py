"""A block, as the ways of measuring receive it: iterations of one scenario on one install."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from analysis.explanations.blocks import Purpose
from analysis.stats.comparison import FailureKind
from analysis.stats.samples import Side
from devices.android.adb import CommandTimeout
from devices.android.apps.capture import CaptureControls
from devices.android.apps.launch import Argument
from devices.protocol.faults import ScenarioFailed
from devices.suite.build_checks import SideBuilds
from devices.suite.schema import ScenarioSpec

SCREENSHOT = "screenshot.png"


class Plan(NamedTuple):
    """What a block is for. One with no purpose, such as a set-up, stays out of the index."""

    label: str
    purpose: Purpose | None = None
    round: int | None = None
    warmups: int = 0
    iterations: int = 1


@dataclass(frozen=True)
class Block:
    name: str
    scenario: ScenarioSpec
    side: Side
    builds: SideBuilds
    tests_sha256: str | None
    arguments: Mapping[str, Argument]
    """The suite's arguments, the flags and the mock server's address."""
    warmups: int
    iterations: int
    benchmark_compiles: bool
    """Whether a Macrobenchmark is to apply its own CompilationMode in this run."""
    is_first: bool
    """Whether no block of this scenario and side has counted yet."""
    folder: Path
    """Where its evidence goes."""
    before_iteration: Callable[[], None]
    warn: Callable[[str], None]
    is_sampled: bool = False
    capture: CaptureControls = field(default_factory=CaptureControls)
    """A trace or profile, to be started just before the part that counts."""
    hide: Callable[[str], str] = str
    """Masks the secrets of the attempt's journeys in a text."""

    def append(self, file_name: str, text: str) -> None:
        with (self.folder / file_name).open("a", encoding="utf-8") as file:
            file.write(self.hide(text))

    @contextmanager
    def timing_out(self, file_name: str) -> Iterator[None]:
        """Turns a missed deadline into the scenario's failure, and keeps what it had printed."""
        try:
            yield
        except CommandTimeout as overdue:
            self.append(file_name, overdue.output_so_far)
            raise ScenarioFailed(
                FailureKind.TIMEOUT,
                f"It did not finish within {self.scenario.timeout_s} s. "
                "If it needs longer, raise its timeout_s.",
                may_be_the_phone=True,
            ) from None
