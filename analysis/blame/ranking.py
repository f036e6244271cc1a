"""Blames one side against another: ranks the paths by the time that they add to the scenario."""

from collections.abc import Sequence

import numpy as np

from analysis.blame import sentences
from analysis.blame.causes import Causes, ExtraWork, Proof, proof_for
from analysis.blame.critical_path import Reach, with_hidden_waits
from analysis.blame.evidence import LEVEL, gather, unmatched
from analysis.blame.findings import Blame, Cause, PathEvidence, PathStatus, Suspect
from analysis.blame.main_thread import MainThread
from analysis.blame.significance import common_slowdown, rise
from analysis.blame.time_tables import has_uses, recorded_alike
from analysis.blame.timings import SCENARIO, Timings, parent_rows, time_sides
from analysis.stats.rows import Floats
from analysis.stats.yuen import trimmed_means
from analysis.traces.diff.significance import INSTALL_OFFSET
from analysis.traces.identity import NO_RULES, TraceRules
from analysis.traces.paths import CallPaths
from analysis.traces.spans import Iteration

MAX_LEADS = 3

AMPLE_ITERATIONS = 5
"""With fewer, the tests can miss even a path that takes twice as long."""

MAX_DRIFT = 0.25
"""A phone may run slower all over by this share. More is too much to excuse, however even."""


def blame(
    before: Sequence[Iteration], after: Sequence[Iteration], rules: TraceRules = NO_RULES
) -> Blame:
    """Blames spans. Those of an `app_view` say what the main thread waited for, too."""
    paths = CallPaths(rules)
    if not has_uses(before) and not has_uses(after):
        return blame_timings(paths, *time_sides(paths, before, after))
    before, after, warnings = recorded_alike(before, after)
    old, new = time_sides(paths, before, after)
    found = blame_timings(paths, old, new, thread=MainThread(paths, before, after))
    return found.model_copy(update={"warnings": (*found.warnings, *warnings)})


def blame_timings(
    paths: CallPaths, before: Timings, after: Timings, *, thread: MainThread | None = None
) -> Blame:
    if not before.iterations or not after.iterations:
        return Blame(
            sentence=f"No suspect: {'after' if before.iterations else 'before'} has no spans.",
            expected_iterations=before.iterations,
            measured_iterations=after.iterations,
        )
    evidence = gather(paths, before, after)
    drift = _common_slowdown(before, after)
    if drift <= MAX_DRIFT:
        return rank(paths, before, after, evidence, drift=drift, thread=thread)
    found = rank(paths, before, after, evidence, thread=thread)
    warnings = (*found.warnings, sentences.excessive_drift(drift))
    return found.model_copy(update={"warnings": warnings})


def rank(
    paths: CallPaths,
    before: Timings,
    after: Timings,
    evidence: dict[int, PathEvidence],
    *,
    drift: float = 0.0,
    only_red: bool = False,
    thread: MainThread | None = None,
) -> Blame:
    """Ranks the suspects. With `only_red`, a path no slower than expected is never one."""
    parents, expected = parent_rows(paths), before.slowed(1 + drift)
    # A system trace has one clock, so it hides no wait.
    measured = after if thread else with_hidden_waits(parents, expected, after)
    reach = Reach(parents, expected, measured)
    old, new = before.total_ms[SCENARIO:], after.total_ms[SCENARIO:]
    expected_ms = round(trimmed_means(old).mean[0], 6)
    if thread:
        expected = thread.before.without_waits(before).slowed(1 + drift)
        measured = thread.after.without_waits(after)

    def ranked(proof: Proof) -> tuple[tuple[Suspect, ...], float]:
        """The paths that add time, and how much they add together."""
        extras = Causes(parents, expected, measured, proof).extras()
        work_ms = np.sum([extra.work_ms for extra in extras.values()], axis=0)
        if only_red and proof is Proof.TESTS:
            work_ms[[path for path, seen in evidence.items() if _is_within_contract(seen)]] = 0
        added_ms = reach.added_ms(work_ms)
        named = [
            _suspect(path, index, seen, extras, added_ms[path])
            for index, (path, seen) in enumerate(evidence.items())
            if work_ms[path]
        ]
        together_ms = reach.together_ms(added_ms)
        if thread:
            waits = thread.waits(evidence, proof, drift, expected_ms)
            named = thread.told(named, evidence) + waits
            together_ms += sum(wait.added_ms for wait in waits)
        return worst_first(named), together_ms

    proof = proof_for(before, after)
    suspects, explained_ms = ((), 0.0) if proof is Proof.NONE else ranked(proof)
    explained = explained_pct(old, new, explained_ms)
    is_weak = min(before.iterations, after.iterations) < AMPLE_ITERATIONS
    is_unsolved = not suspects and (is_weak or explained is not None)
    found = Blame(
        sentence="",
        suspects=suspects,
        leads=ranked(Proof.NONE)[0][:MAX_LEADS] if is_unsolved else (),
        expected_ms=expected_ms,
        measured_ms=round(trimmed_means(new).mean[0], 6),
        explained_pct=explained,
        drift_pct=round(100 * drift, 1) if drift > INSTALL_OFFSET else 0,
        expected_iterations=before.iterations,
        measured_iterations=after.iterations,
        warnings=(sentences.EXACT,) if suspects and proof is Proof.EXACTNESS else (),
        main_thread=thread.times(expected_ms) if thread else (),
        unmatched=unmatched(evidence),
        paths=tuple(evidence.values()),
    )
    sentence = sentences.untested(found) if proof is Proof.NONE else sentences.headline(found)
    return found.model_copy(update={"sentence": sentence})


def worst_first(suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
    return tuple(sorted(suspects, key=lambda suspect: (-suspect.added_ms, -suspect.work_ms)))


def _is_within_contract(seen: PathEvidence) -> bool:
    return seen.expected is not None and seen.status is not PathStatus.RED


def _suspect(
    path: int, index: int, seen: PathEvidence, extras: dict[Cause, ExtraWork], added_ms: float
) -> Suspect:
    """Names a path as a suspect once, for the largest of its causes."""
    work_ms = {cause: float(extra.work_ms[path]) for cause, extra in extras.items()}
    cause = max(work_ms, key=work_ms.__getitem__)
    before, after = float(extras[cause].before[path]), float(extras[cause].after[path])
    return Suspect(
        path=seen.path,
        cause=cause,
        added_ms=round(added_ms, 6),
        work_ms=round(sum(work_ms.values()), 6),
        index=index,
        sentence=sentences.cause_sentence(seen.title, cause, before, after),
    )


def explained_pct(before_ms: Floats, after_ms: Floats, explained_ms: float) -> float | None:
    """Returns the share of the scenario's regression, or None if it is not clearly slower."""
    found = rise(before_ms, after_ms)
    regression_ms = float(found.shift[0])
    # With a suspect in hand, the scenario need only have moved by more than its noise.
    is_slower = found.p_value[0] <= LEVEL or (explained_ms and regression_ms > 2 * found.error[0])
    return round(100 * min(1, explained_ms / regression_ms), 1) if is_slower else None


def _common_slowdown(before: Timings, after: Timings) -> float:
    old, new = (trimmed_means(side.per_call(side.own_ms)).mean for side in (before, after))
    return common_slowdown(old, new)
