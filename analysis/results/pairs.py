"""Compares any two commits from their stored samples, and says how far that can be trusted."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product

from django.db.models import Q
from django.utils.timesince import timesince

from analysis.commits.answers import current_results
from analysis.models import IMPORTED_POOL, Revision, SampleSet, StoredComparison, StoredSamples
from analysis.results.store import samples_of
from analysis.stats.comparison import Comparison, Conditions, Unjudged
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Side

_LATEST_SETS = 16
_MISSING = "Before has it, and after does not."
_UNPAIRED = "No pool measured both commits."


@dataclass(frozen=True)
class Run:
    """What one sample set holds of one commit, in one scenario."""

    sample_set: SampleSet
    blocks: list[StoredSamples]

    @property
    def pool(self) -> str:
        return self.sample_set.pool or IMPORTED_POOL


Runs = dict[str, list[Run]]
"""By scenario."""


@dataclass(frozen=True)
class StoredPair:
    comparison: Comparison
    measurements: Measurements
    caveats: list[str]
    """Empty if every scenario's sides were measured against each other."""


def runs_of(revision: Revision | None, builds: Collection[str]) -> Runs:
    """Finds a commit's samples: as the after of its own jobs, and wherever else its builds ran."""
    own = SampleSet.objects.filter(comparison__revision=revision.pk if revision else 0)
    judged = own.filter(comparison__flag="").order_by("-id").values_list("id", flat=True)
    ran = StoredSamples.objects.filter(build__in=builds, flags={})
    sets = ran.order_by("-sample_set").values_list("sample_set", flat=True).distinct()
    blocks = StoredSamples.objects.filter(
        Q(sample_set__in=list(judged[:_LATEST_SETS]), side=Side.AFTER)
        | Q(sample_set__in=list(sets[:_LATEST_SETS]), build__in=builds, flags={})
    ).select_related("metric__scenario", "sample_set")
    grouped: dict[tuple[str, int, str], list[StoredSamples]] = defaultdict(list)
    for block in sorted(blocks, key=lambda block: block.pk):
        grouped[block.metric.scenario.name, block.sample_set_id, block.side].append(block)
    runs: Runs = defaultdict(list)
    for (scenario, _, _), group in grouped.items():
        runs[scenario].append(Run(group[0].sample_set, group))
    return dict(runs)


def compare_stored(before: Runs, after: Runs, of_after: Revision | None) -> StoredPair | None:
    """Compares two commits. None unless both ran a scenario in one pool, or after failed.

    Other pools' timings are not comparable.
    """
    names = sorted(before.keys() | after.keys())
    found = {name: _closest(before.get(name, []), after.get(name, [])) for name in names}
    pairs = [_without_screening(*pair) for pair in found.values() if pair]
    results = [it for it in (current_results(of_after) if of_after else ()) if not it.flag]
    failures = [it for stored in results for it in stored.comparison.failures if it.fails_after]
    if not (pairs or failures):
        return None
    failed = {failure.scenario for failure in failures}
    gaps = [
        Unjudged(scenario=name, reason=_UNPAIRED if name in after else _MISSING)
        for name in before
        if not (found[name] or name in failed)
    ]
    measurements = Measurements(
        before=tuple(samples_of(block) for old, _ in pairs for block in old.blocks),
        after=tuple(samples_of(block) for _, new in pairs for block in new.blocks),
    )
    sample_sets = {run.sample_set.pk: run.sample_set for pair in pairs for run in pair}.values()
    phones = {it.device: it.conditions_json for it in sample_sets if it.conditions_json}
    conditions = [Conditions.model_validate(phone) for phone in phones.values()]
    policy = _policy(pairs[0][1].sample_set) if pairs else Policy()
    comparison = compare(
        measurements, policy, failures=failures, unjudged=gaps, conditions=conditions
    )
    caveats = list(dict.fromkeys(caveat for pair in pairs for caveat in _caveats(*pair)))
    if new := sorted(after.keys() - before.keys()):
        warning = f"Only after was measured in {', '.join(new)}."
        comparison = comparison.model_copy(update={"warnings": (*comparison.warnings, warning)})
    return StoredPair(comparison, measurements, caveats)


def _closest(before: Sequence[Run], after: Sequence[Run]) -> tuple[Run, Run] | None:
    def likeness(pair: tuple[Run, Run]) -> tuple[bool, bool, bool, bool, int]:
        old, new = (run.sample_set for run in pair)
        is_hardware = not old.pool.startswith("virtual:")
        return (
            is_hardware,
            old == new,
            _share_suite(*pair),
            old.device == new.device,
            old.pk + new.pk,
        )

    pairs = ((old, new) for old, new in product(before, after) if old.pool == new.pool)
    # Two commits can share a build, and a block says nothing against itself.
    return max((pair for pair in pairs if pair[0] != pair[1]), key=likeness, default=None)


def _without_screening(before: Run, after: Run) -> tuple[Run, Run]:
    """Drops a job's screening block, which led to the rounds by looking bad, and so is biased."""
    if before.sample_set != after.sample_set or before.pool == IMPORTED_POOL:
        return before, after
    return before, Run(after.sample_set, [it for it in after.blocks if it.round] or after.blocks)


def _share_suite(before: Run, after: Run) -> bool:
    return before.blocks[0].suite_fingerprint == after.blocks[0].suite_fingerprint


def _policy(sample_set: SampleSet) -> Policy:
    """Returns the policy that a sample set was judged by."""
    judged = StoredComparison.objects.filter(sample_sets=sample_set)
    return Policy.model_validate(judged.values_list("policy_json", flat=True).first() or {})


def _caveats(before: Run, after: Run) -> Iterator[str]:
    old, new = before.sample_set, after.sample_set
    if old == new:
        return
    first, last = sorted((old.created_at, new.created_at))
    apart = timesince(first, last, depth=1) if last - first >= timedelta(minutes=1) else "moments"
    yield (
        f"The sides were measured {apart} apart, not in "
        "alternating rounds. The intervals leave out whatever drifted in between."
    )
    if before.pool == IMPORTED_POOL:
        yield "The samples were imported, so nothing is known of the phones."
    elif old.device != new.device:
        yield (
            f"Before ran on {old.device} and after on {new.device}. "
            "Two phones of one model can differ by as much as a regression."
        )
    if old.os_fingerprint != new.os_fingerprint:
        yield "The sides ran on different builds of Android."
    if (old.conditions_json or {}).get("clocks") != (new.conditions_json or {}).get("clocks"):
        yield "Only one side ran with locked clocks."
    elif old.stabilisation != new.stabilisation:
        yield "The phone was not held steady in the same way for both sides."
    if not _share_suite(before, after):
        yield "The suite's settings changed in between, which can look like a change in the app."
