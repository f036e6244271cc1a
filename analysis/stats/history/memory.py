"""What a series learns from its jobs: its level on each phone, its noise, and its warm-ups.

Values are logarithms or, for a series that is not always positive, multiples of its usual size.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

from analysis.stats.comparison import PASSES, Comparison
from analysis.stats.gate.pairing import Block
from analysis.stats.gate.round_plans import WARMUPS, learned_warmups
from analysis.stats.history.levels import BranchLevels, PhoneLevel, follow
from analysis.stats.policy import Direction
from analysis.stats.samples import Baseline, Measurements, Samples, Side
from analysis.stats.spread import clipped, median
from analysis.values import Value

MIN_BLOCKS = 5
"""Until it has seen this many, a series claims to know nothing."""
_WINDOW = 40
"""Estimates of noise forget at the pace of this many blocks."""
_LEAST_INSTALL_SD, _FIRST_INSTALL_SD = 0.015, 0.02
_WARM_UP_BLOCKS, _WARM_UP_EXCESS, _WARM_UP_RETRY = 4, 0.04, 100
_MOST_BRANCHES = 6
_TYPICAL_COV = 0.07


class WarmUps(Value):
    count: int = WARMUPS
    blocks: int = 0
    """How many have been measured with this count."""
    excess: float = 0.0
    """By how much their first iteration has lately differed from the rest."""


class SeriesMemory(Value):
    unit: str = ""
    size: float | None = None
    """The unit of its values. None for logarithms."""
    blocks: int = 0
    iteration_variance: float = 0.0
    installs: int = 0
    install_variance: float = _FIRST_INSTALL_SD**2
    """Between installs, with the phone's drift between jobs."""
    warm_ups: WarmUps = WarmUps()
    has_tried_fewer: bool = False
    branches: dict[str, BranchLevels] = {}

    @property
    def between_installs(self) -> float:
        return max(self.install_variance, _LEAST_INSTALL_SD**2)

    def place(self, block: Block) -> list[float]:
        return [math.log(it) if self.size is None else it / self.size for it in block]


@dataclass(frozen=True)
class JobContext:
    phone: str
    day: float
    branch: str | None
    """None for a pull request, which never moves a level."""
    builds: tuple[str, str]
    """Before's and after's."""


@dataclass(frozen=True)
class _Seen(JobContext):
    """What one job measured of one metric."""

    before: Sequence[Block]
    after: Sequence[Block]
    """With `before`: the values of each install."""
    cleared: bool
    warm_ups: int


def baselines_for(
    memories: Mapping[str, SeriesMemory], scenario: str, build: str, phone: str, day: float
) -> list[Baseline]:
    """Returns what is known of each of a scenario's metrics, for a job whose before is `build`."""
    known = {metric: _recall(memory, build, phone, day) for metric, memory in memories.items()}
    # A scenario is screened as a whole, so one metric with no level leaves the others with none.
    has_levels = all("level" in facts for facts in known.values())
    return [
        Baseline.model_validate(
            {
                "scenario": scenario,
                "metric": metric,
                **facts,
                **({} if has_levels else {"level": None}),
            }
        )
        for metric, facts in known.items()
        if facts
    ]


def learn_from(
    memories: Mapping[str, SeriesMemory],
    scenario: str,
    measurements: Measurements,
    comparison: Comparison,
    job: JobContext,
) -> dict[str, SeriesMemory]:
    """Returns the memories of a scenario's metrics, with one more job in them."""
    measured = measurements.only({scenario})
    warm_ups = learned_warmups(measured.baselines, scenario)
    # Only what is merged can remove a metric.
    learned = dict(memories) if job.branch is None else {}
    for row in comparison.metrics:
        if row.scenario != scenario or row.explains or row.direction is Direction.NONE:
            continue
        before, after = (
            [it for it in measured.of(side) if it.metric == row.metric] for side in Side
        )
        if after and {it.unit for it in before + after} == {row.unit}:
            seen = _Seen(
                **vars(job),
                before=_by_install(before),
                after=_by_install(after),
                cleared=row.verdict in PASSES,
                warm_ups=warm_ups,
            )
            memory = memories.get(row.metric)
            memory = memory if memory and memory.unit == row.unit else SeriesMemory(unit=row.unit)
            learned[row.metric] = _learn(memory, seen)
    return learned


def _by_install(blocks: Iterable[Samples]) -> list[Block]:
    """A round has one install, and so have all the steps of screening."""
    rounds: dict[int, list[float]] = {}
    for block in blocks:
        rounds.setdefault(block.round, []).extend(block.values)
    return [values for _, values in sorted(rounds.items()) if values]


def _recall(memory: SeriesMemory, build: str, phone: str, day: float) -> dict[str, float | None]:
    """Returns the fields of a `Baseline` for a job whose before is `build`, if any are known."""
    if memory.blocks < MIN_BLOCKS:
        return {}
    facts = {
        "warmups": memory.warm_ups.count,
        "size": memory.size,
        "iteration_sd": math.sqrt(memory.iteration_variance),
        "install_sd": math.sqrt(memory.between_installs),
    }
    if known := _branch_with(memory, build).expected(build, phone, day):
        facts["level"] = math.exp(known.mean) if memory.size is None else known.mean * memory.size
        facts["level_sd"] = math.sqrt(known.variance + known.unrest)
    return facts


def _learn(memory: SeriesMemory, seen: _Seen) -> SeriesMemory:
    """Returns the memory with one more job in it."""
    values = [value for block in (*seen.before, *seen.after) for value in block]
    trusted = seen.branch is not None
    if memory.size is None and min(values, default=1) <= 0:
        if not trusted:
            return memory
        # Near zero its level is no measure of its size, so its spread stands in.
        size = max(abs(median(values)), pstdev(values) / _TYPICAL_COV)
        memory = SeriesMemory(unit=memory.unit, size=size or 1.0)
    # A change that is not merged or not cleared must not make room for itself by its noise.
    for block in (*seen.before, *(seen.after if trusted and seen.cleared else ())):
        memory = _with_noise_of(memory, memory.place(block))
    if seen.branch is None or not (memory.blocks and seen.after):
        return memory
    return _with_warm_ups(_with_levels(memory, seen, seen.branch), seen)


def _with_noise_of(memory: SeriesMemory, block: Block) -> SeriesMemory:
    if len(block) < 2:
        return memory
    kept = _clipped(memory, block)
    variance = math.dist(kept, [fmean(kept)] * len(kept)) ** 2 / (len(kept) - 1)
    blended = _blend(memory.iteration_variance, variance, memory.blocks)
    return memory.model_copy(update={"blocks": memory.blocks + 1, "iteration_variance": blended})


def _with_levels(memory: SeriesMemory, seen: _Seen, name: str) -> SeriesMemory:
    before, after = seen.builds
    own = memory.branches.get(name, BranchLevels())
    branch = own if before in own.builds else _branch_with(memory, before)
    # Where commits were skipped or ended out of order, a phone with a level can bridge the gap.
    if not branch.builds and seen.before and seen.phone in own.phones:
        branch = own
    for build, installs in ((before, seen.before), (after, seen.after)):
        if not (blocks := [_clipped(memory, memory.place(block)) for block in installs]):
            continue
        # The phone's drift, taken for half of the noise between installs, is the same in all.
        between = memory.between_installs * (1 + 1 / len(blocks)) / 2
        variance = memory.iteration_variance / sum(map(len, blocks)) + between
        mean = fmean(value for block in blocks for value in block)
        if expected := branch.expected(build, seen.phone, seen.day):
            memory = _with_install(memory, expected, blocks[0])
        level = PhoneLevel(mean=mean, variance=variance, day=seen.day)
        branch = follow(branch, build, seen.phone, level)
    others = [it for it in memory.branches.items() if it[0] != name]
    if len(others) >= _MOST_BRANCHES:
        others.remove(min(others, key=lambda it: it[1].jobs))
    branch = branch.model_copy(update={"jobs": own.jobs + 1})
    return memory.model_copy(update={"branches": dict([*others, (name, branch)])})


def _with_install(memory: SeriesMemory, expected: PhoneLevel, block: Block) -> SeriesMemory:
    """Learns the noise between installs from how far one lay from where it was expected."""
    surprise = fmean(block) - expected.mean
    explained = expected.variance + memory.iteration_variance / len(block)
    # Clipped, since it may be a real step.
    squared = min(surprise**2, 12 * (explained + max(memory.install_variance, 0)))
    # The first guess counts as three installs. It may dip below zero, or it would be biased.
    blended = _blend(memory.install_variance, squared - explained, memory.installs + 3)
    return memory.model_copy(update={"installs": memory.installs + 1, "install_variance": blended})


def _with_warm_ups(memory: SeriesMemory, seen: _Seen) -> SeriesMemory:
    """Tries one warm-up, and adds others while the first iteration differs from the rest."""
    state = memory.warm_ups
    if seen.warm_ups == state.count and seen.after and len(seen.after[0]) > 1:
        first, *rest = _clipped(memory, memory.place(seen.after[0]))
        excess = _blend(state.excess, first - fmean(rest), min(state.blocks, _WINDOW // 2))
        state = WarmUps(count=state.count, blocks=state.blocks + 1, excess=excess)
    error = math.sqrt(1.3 * memory.iteration_variance / max(min(state.blocks, _WINDOW), 1))
    is_cold = state.blocks >= _WARM_UP_BLOCKS and abs(state.excess) > max(
        3.5 * error, _WARM_UP_EXCESS
    )
    if is_cold and state.count < WARMUPS:
        # The levels include the slow iterations, so they start afresh.
        return memory.model_copy(
            update={"warm_ups": WarmUps(count=state.count + 1), "branches": {}}
        )
    is_first_try = memory.blocks >= MIN_BLOCKS and not memory.has_tried_fewer
    if state.count > 1 and not is_cold and (is_first_try or state.blocks >= _WARM_UP_RETRY):
        fewer = WarmUps(count=1 if is_first_try else state.count - 1)
        return memory.model_copy(update={"warm_ups": fewer, "has_tried_fewer": True})
    return memory.model_copy(update={"warm_ups": state})


def _branch_with(memory: SeriesMemory, build: str) -> BranchLevels:
    """Returns the levels of the busiest branch that has the build, or none."""
    having = [it for it in memory.branches.values() if build in it.builds]
    return max(having, key=lambda it: it.jobs, default=BranchLevels())


def _clipped(memory: SeriesMemory, block: Block) -> Block:
    return clipped(block, math.sqrt(memory.iteration_variance)) if memory.blocks >= 3 else block


def _blend(old: float, new: float, seen: int) -> float:
    return old + (new - old) / min(seen + 1, _WINDOW)
