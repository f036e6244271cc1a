"""Tells the agent what to measure next, by the rule that gives the verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from analysis.stats.comparison import Verdict
from analysis.stats.gate.rule import (
    MEDIAN_ROUNDS,
    MIN_ROUNDS_TO_MOVE,
    ROUND_ITERATIONS,
    USUAL_ROUNDS,
    Finding,
    Judgement,
    judge,
)
from analysis.stats.policy import Policy, Rule
from analysis.stats.samples import SCREENING_ROUND, Baseline, Measurements, Side
from analysis.values import Value

WARMUPS = 3
SCREENING_STEPS = (4, 4, 8)
"""The iterations of after alone, on one install. Each step is only for what is still open."""
SPARE_ROUNDS = 4
"""For a scenario that the usual rounds leave with no verdict."""
ITERATIONS = {
    Rule.ROUNDS: (5, *[ROUND_ITERATIONS] * (USUAL_ROUNDS + SPARE_ROUNDS - 1)),
    Rule.MEDIAN: (9,) * MEDIAN_ROUNDS,
}
"""The iterations of each round, from the first to the last that a rule allows."""


class RoundPlan(Value):
    number: int
    sides: tuple[Side, ...]
    """In the order to measure them."""
    fresh_install: bool = True
    warmups: dict[str, int]
    """For each scenario to measure."""
    iterations: int

    @property
    def scenarios(self) -> tuple[str, ...]:
        return tuple(self.warmups)


def next_round(
    scenarios: Sequence[str], measurements: Measurements, policy: Policy
) -> RoundPlan | None:
    """The next round, or None when the verdicts are in.

    A scenario that yields nothing in a round is not asked for again. A round in which nothing at
    all was measured leaves no trace, so the caller must drop its scenarios, or record empty blocks.
    """
    blocks = measurements.before + measurements.after
    last = max((block.round for block in blocks), default=SCREENING_ROUND)
    if last >= len(ITERATIONS[policy.rule]):
        return None
    measured = {block.scenario for block in blocks if block.round == last and block.values}
    judged = defaultdict(list)
    for judgement in judge(measurements.only(measured), policy):
        judged[judgement.samples.scenario].append(judgement)
    still_open = [
        scenario
        for scenario in scenarios
        if (_is_open(judged[scenario], last) if scenario in measured else last == SCREENING_ROUND)
        or (scenario in measured and scenario in policy.disputed and last < MIN_ROUNDS_TO_MOVE)
    ]
    screens = last == SCREENING_ROUND and policy.rule is Rule.ROUNDS
    hopeful = [it for it in still_open if not any(map(_needs_rounds, judged[it]))]
    if screens and (step := _screening_step(hopeful, measurements)):
        return step
    if not still_open:
        return None
    # What screening could not pass needs more than a few iterations, and an install is dear.
    is_hard = screens and set(still_open) <= measured
    swaps = policy.rule is Rule.ROUNDS and last % 2
    return RoundPlan(
        number=last + 1,
        sides=(Side.AFTER, Side.BEFORE) if swaps else (Side.BEFORE, Side.AFTER),
        warmups={it: learned_warmups(measurements.baselines, it) for it in still_open},
        iterations=ROUND_ITERATIONS if is_hard else ITERATIONS[policy.rule][last],
    )


def learned_warmups(baselines: Iterable[Baseline], scenario: str) -> int:
    """Returns what the neediest of a scenario's metrics has learned, or else the usual count."""
    return max((it.warmups for it in baselines if it.scenario == scenario), default=WARMUPS)


def _screening_step(still_open: Sequence[str], measurements: Measurements) -> RoundPlan | None:
    counts = Counter((block.scenario, block.metric) for block in measurements.after)
    done = max(counts.values(), default=0)
    stored = {block.scenario for block in measurements.stored if block.values}
    up_to_date = {scenario for (scenario, _), count in counts.items() if count == done}
    names = [it for it in still_open if it in (up_to_date if done else stored)]
    if not names or done >= len(SCREENING_STEPS):
        return None
    return RoundPlan(
        number=SCREENING_ROUND,
        sides=(Side.AFTER,),
        fresh_install=not done,
        warmups={name: learned_warmups(measurements.baselines, name) for name in names},
        iterations=SCREENING_STEPS[done],
    )


def _needs_rounds(metric: Judgement) -> bool:
    found = metric.finding
    return metric.may_gate and (found is None or (found.needs_rounds and not found.settled))


def _is_open(metrics: Sequence[Judgement], rounds: int) -> bool:
    def is_open(found: Finding) -> bool:
        return found.verdict is Verdict.INCONCLUSIVE or (
            rounds < USUAL_ROUNDS and not found.settled
        )

    # Only a round can tell a metric that is new, or gone, from a gap in the stored blocks.
    return any(
        is_open(it.finding) if it.finding else it.samples.screened for it in metrics if it.may_gate
    )
