"""The index that the agent writes beside its evidence: what each block's folder holds."""

from enum import StrEnum

from pydantic import Field, NonNegativeInt

from analysis.limits import MAX_BLOCK_ITERATIONS
from analysis.stats.samples import Side
from analysis.values import Versioned

INDEX = "blocks.jsonl"
TELEMETRY = "telemetry.jsonl"
MOCK_LOG = "mock-requests.jsonl"
TRACE_SUFFIX = ".perfetto-trace"
PROFILE_SUFFIX = ".simpleperf.trace"


class Purpose(StrEnum):
    SAMPLES = "samples"
    TRACE = "trace"
    """One extra iteration under Perfetto."""
    PROFILE = "profile"
    """Extra iterations under simpleperf: one, or as many as the harness repeats."""
    RECORDING = "recording"
    """One extra iteration, for people to look at. The screen recorder distorts its times."""


class BlockEntry(Versioned):
    called = "evidence"

    folder: str
    """Within the evidence."""
    scenario: str
    side: Side
    package: str
    purpose: Purpose
    round: int | None
    warmups: NonNegativeInt
    iterations: int = Field(ge=1, le=MAX_BLOCK_ITERATIONS)
    counted: bool
    """False if it was discarded, or failed."""
    is_start: bool = False
    """What it times ends with the app's first frame."""
    mock_iterations: tuple[int, int] | None = None
    """The mock server's iteration number before the block, and after it."""

    @property
    def measured_mock_iterations(self) -> range | None:
        """The mock server's numbers for them. None if it was not reset for each, as in Jetpack."""
        first, last = self.mock_iterations or (0, 0)
        if last - first < self.warmups + self.iterations:
            return None
        return range(last - self.iterations + 1, last + 1)
