"""Checks measurements against a contract. It is broken if the blame has a suspect."""

from collections.abc import Sequence

import numpy as np

from analysis.blame import sentences
from analysis.blame.budgets import Budgets
from analysis.blame.call_stacks.call_counts import alike, new_calls, with_calls
from analysis.blame.call_stacks.stacks import (
    Stack,
    as_stacks,
    normalised,
    number,
    stable_names,
    stacks_of,
    time_stacks,
)
from analysis.blame.contracts import Blessed, Budget, Contract
from analysis.blame.evidence import gather, unmatched
from analysis.blame.findings import Blame, PathEvidence
from analysis.blame.ranking import blame_timings, rank, worst_first
from analysis.blame.timings import SCENARIO, Timings, time_sides
from analysis.stats.sentences import counted
from analysis.stats.yuen import trimmed_means
from analysis.traces.identity import NO_RULES, TraceRules
from analysis.traces.paths import CallPaths
from analysis.traces.spans import Iteration


def check_contract(
    contract: Contract, after: Sequence[Iteration], rules: TraceRules = NO_RULES
) -> Blame:
    if contract.blessed is None:
        return check_stacks(contract, stacks_of(after, rules), rules)
    paths = _paths_of(contract.blessed, rules)
    [measured] = time_sides(paths, after)
    return blame_timings(paths, _restored(contract.blessed, len(paths.parents)), measured)


def blame_stacks(
    before: Sequence[Stack], after: Sequence[Stack], rules: TraceRules = NO_RULES
) -> Blame:
    """Blames one side against another, where at least one is a table."""
    sides = [with_calls(normalised(side, rules)) for side in (before, after)]
    paths = _numbered(*sides)
    return blame_timings(paths, *(time_stacks(paths, side) for side in sides))


def check_stacks(contract: Contract, after: Sequence[Stack], rules: TraceRules = NO_RULES) -> Blame:
    """Checks stacks against a contract. A path that the contract leaves out is not judged."""
    if blessed := contract.blessed:
        before = as_stacks(_paths_of(blessed, rules), _restored(blessed, len(blessed.parents)))
        return blame_stacks(before, after, rules)
    expected, measured = alike(normalised(contract.stacks, rules), normalised(after, rules))
    paths = _numbered(measured, expected)
    timings = time_stacks(paths, measured)
    evidence = gather(paths, time_stacks(paths, expected), timings, is_complete=False)
    limits = [
        Budget(path=names, limit_ms=budget.limit_ms)
        for budget in contract.budgets
        if (names := stable_names(budget.path, rules))
    ]
    budgets = Budgets(limits, paths, timings, evidence)
    evidence = budgets.evidence()
    found = _against_stacks(paths, expected, measured, evidence)
    if found is None:
        found = _within_budgets(len(budgets.limits_ms), timings, evidence)
    named = {suspect.index for suspect in found.suspects}
    if over := [suspect for suspect in budgets.suspects() if suspect.index not in named]:
        found = found.model_copy(update={"suspects": worst_first([*found.suspects, *over])})
        found = found.model_copy(update={"sentence": sentences.headline(found)})
    alone = unmatched(evidence)
    alone = alone.model_copy(update={"expected": alone.expected + budgets.unmatched})
    warnings = found.warnings + contract.warnings
    return found.model_copy(update={"unmatched": alone, "warnings": warnings})


def _against_stacks(
    paths: CallPaths,
    expected: list[Stack],
    measured: list[Stack],
    evidence: dict[int, PathEvidence],
) -> Blame | None:
    """Blames the stacks that match, if any. An unlisted call is its caller's time, unless new."""
    shared = {stack.path for stack in expected} & {stack.path for stack in measured}
    if not shared:
        return None
    judged = shared | new_calls(expected, measured)
    before, after = (
        time_stacks(paths, [stack for stack in side if stack.path in judged])
        for side in (expected, measured)
    )
    return rank(paths, before, after, evidence, only_red=True)


def _within_budgets(held: int, measured: Timings, evidence: dict[int, PathEvidence]) -> Blame:
    kept = f"No suspect: within budget on {counted(held, 'path')}."
    return Blame(
        sentence=kept if held else "No suspect: the contract matches no measured path.",
        measured_ms=round(trimmed_means(measured.total_ms).mean[SCENARIO], 6) if held else None,
        measured_iterations=measured.iterations,
        paths=tuple(evidence.values()),
    )


def _numbered(*sides: Sequence[Stack]) -> CallPaths:
    paths = CallPaths()
    for side in sides:
        for stack in side:
            number(paths, stack.path)
    return paths


def _paths_of(blessed: Blessed, rules: TraceRules) -> CallPaths:
    paths = CallPaths(rules)
    paths.adopt(blessed.parents, blessed.identities)
    return paths


def _restored(blessed: Blessed, paths: int) -> Timings:
    """Returns the stored timings, with empty rows for the paths that only the measured side has."""
    stored = (np.array(blessed.timings[name]) for name in Timings._fields)
    gap = [SCENARIO] * (paths - len(blessed.parents))
    return Timings(*(np.insert(rows, np.array(gap, dtype=int), 0, axis=0) for rows in stored))
