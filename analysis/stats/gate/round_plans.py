"""Tells the agent what to measure next, by the rule that gives the verdict."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.stats.gate.rule import MEDIAN_ROUNDS, MIN_ROUNDS_TO_MOVE, Judgement, judge
from analysis.stats.policy import Policy, Rule
from analysis.stats.samples import SCREENING_ROUND, Measurements, Side
from analysis.values import Value

WARMUPS = 3
SCREENING_ITERATIONS = 5
ITERATIONS = {Rule.ROUNDS: (5, 10, 10, 10, 10, 10), Rule.MEDIAN: (9,) * MEDIAN_ROUNDS}
"""The iterations of each round, from the first to the last that a rule allows."""


class RoundPlan(Value):
    number: int
    sides: tuple[Side, ...]
    """In the order to measure them, each on a fresh install."""
    warmups: int
    iterations: int
    scenarios: tuple[str, ...]


def next_round(
    scenarios: Sequence[str], measurements: Measurements, policy: Policy
) -> RoundPlan | None:
    """The next round, or None when the verdicts are in.

    A scenario that yields nothing in a round is not asked for again. A round in which nothing at
    all was measured leaves no trace, so the caller must drop its scenarios, or record empty blocks.
    """
    blocks = measurements.before + measurements.after
    if not blocks and policy.rule is Rule.ROUNDS:
        stored = {block.scenario for block in measurements.stored if block.values}
        if screenable := [scenario for scenario in scenarios if scenario in stored]:
            return _plan(SCREENING_ROUND, SCREENING_ITERATIONS, screenable)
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
        if (_is_open(judged[scenario]) if scenario in measured else last == SCREENING_ROUND)
        or (scenario in measured and scenario in policy.disputed and last < MIN_ROUNDS_TO_MOVE)
    ]
    if not still_open:
        return None
    return _plan(last + 1, ITERATIONS[policy.rule][last], still_open, policy.rule)


def _plan(
    number: int, iterations: int, scenarios: Sequence[str], rule: Rule = Rule.ROUNDS
) -> RoundPlan:
    sides: tuple[Side, ...] = (Side.BEFORE, Side.AFTER)
    if number == SCREENING_ROUND:
        sides = (Side.AFTER,)
    elif rule is Rule.ROUNDS and number % 2 == 0:
        sides = (Side.AFTER, Side.BEFORE)
    return RoundPlan(
        number=number,
        sides=sides,
        warmups=WARMUPS,
        iterations=iterations,
        scenarios=tuple(scenarios),
    )


def _is_open(metrics: Sequence[Judgement]) -> bool:
    # Only a round can tell a metric that is new, or gone, from a gap in the stored blocks.
    return any(
        not metric.finding.settled if metric.finding else metric.samples.screened
        for metric in metrics
        if metric.may_gate
    )
