"""Estimates how two commits compare that no job measured together, from their stored samples."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product

from django.db.models import Q
from django.utils.timesince import timesince

from analysis.commits.answers import current_results
from analysis.models import IMPORTED_POOL, Revision, SampleSet, StoredComparison, StoredSamples
from analysis.models.series import is_imported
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
class PairEstimate:
    comparison: Comparison
    measurements: Measurements
    caveats: list[str]
    sources: list[StoredComparison]
    """The results whose samples or failures it rests on."""


def runs_of(revision: Revision | None, builds: Collection[str]) -> Runs:
    """Finds a commit's samples: as the after of its own jobs, and wherever else its builds ran."""
    own = SampleSet.objects.filter(comparison__revision=revision.pk if revision else 0)
    judged = own.filter(comparison__flag="").order_by("-id").values_list("id", flat=True)
    ran = StoredSamples.objects.filter(build__in=builds, flags={})
    ran = ran.exclude(sample_set__comparison=None)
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


def compare_stored(
    before: Runs, after: Runs, of_after: Revision | None, quarantined: Collection[str]
) -> PairEstimate | None:
    """Compares two commits. None unless both ran a scenario in one pool, or after failed.

    Other pools' timings are not comparable. The `quarantined` phones are a last resort.
    """
    names = sorted(before.keys() | after.keys())
    found = {it: _closest(before.get(it, []), after.get(it, []), quarantined) for it in names}
    pairs = [_without_screening(*pair) for pair in found.values() if pair]
    results = [it for it in (current_results(of_after) if of_after else ()) if not it.flag]
    crashed = [it for it in results if any(f.fails_after for f in it.comparison.failures)]
    failures = [it for stored in crashed for it in stored.comparison.failures if it.fails_after]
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
    ids = [*(it.comparison_id or 0 for it in sample_sets), *(it.pk for it in crashed)]
    sources = list(StoredComparison.objects.filter(pk__in=ids).order_by("id"))
    policy = _policy([*results, *reversed(sources)], pairs)
    comparison = compare(
        measurements, policy, failures=failures, unjudged=gaps, conditions=conditions
    )
    if new := sorted(after.keys() - before.keys()):
        warning = f"Only after was measured in {', '.join(new)}."
        comparison = comparison.model_copy(update={"warnings": (*comparison.warnings, warning)})
    return PairEstimate(comparison, measurements, _caveats(pairs, quarantined), sources)


def _closest(
    before: Sequence[Run], after: Sequence[Run], quarantined: Collection[str]
) -> tuple[Run, Run] | None:
    def likeness(pair: tuple[Run, Run]) -> tuple[int, ...]:
        old, new = (run.sample_set for run in pair)
        return (
            not old.pool.startswith("virtual:"),
            old.device not in quarantined and new.device not in quarantined,
            old == new,
            _share_suite(*pair),
            old.device == new.device,
            (old.comparison_id or 0) + (new.comparison_id or 0),
            -old.pk - new.pk,  # Of one job, the first phone and not the one that confirmed it.
        )

    pairs = ((old, new) for old, new in product(before, after) if old.pool == new.pool)
    # Two commits can share a build, and a block says nothing against itself.
    return max((pair for pair in pairs if pair[0] != pair[1]), key=likeness, default=None)


def _without_screening(before: Run, after: Run) -> tuple[Run, Run]:
    """Drops a job's screening block, which led to the rounds by looking bad, and so is biased."""
    if before.sample_set != after.sample_set or is_imported(before.pool):
        return before, after
    return before, Run(after.sample_set, [it for it in after.blocks if it.round] or after.blocks)


def _share_suite(before: Run, after: Run) -> bool:
    return before.blocks[0].suite_fingerprint == after.blocks[0].suite_fingerprint


def _policy(results: Sequence[StoredComparison], pairs: Sequence[tuple[Run, Run]]) -> Policy:
    """Returns the policy of the first of the results that was measured in a pool of after's."""
    pools = {new.sample_set.pool for _, new in pairs}
    alike = SampleSet.objects.filter(comparison__in=results, pool__in=pools)
    ids = set(alike.values_list("comparison", flat=True))
    return Policy.model_validate(next((it.policy_json for it in results if it.pk in ids), {}))


def _caveats(pairs: Sequence[tuple[Run, Run]], quarantined: Collection[str]) -> list[str]:
    """Returns what weakens the estimate. Each kind is said once, for all scenarios."""
    apart = [pair for pair in pairs if pair[0].sample_set != pair[1].sample_set]
    sets = [(old.sample_set, new.sample_set) for old, new in apart]
    sick = {run.sample_set.device for pair in pairs for run in pair} & set(quarantined)
    caveats = [
        *_time_apart(sets),
        *_unlike_phones(
            [(old, new) for old, new in sets if old.pool and not is_imported(old.pool)]
        ),
        *(f"Some samples are from {phone}, which is now in quarantine." for phone in sorted(sick)),
        *(caveat for pair in apart for caveat in _unlike_conditions(*pair)),
    ]
    return list(dict.fromkeys(caveats))


def _time_apart(sets: Sequence[tuple[SampleSet, SampleSet]]) -> Iterator[str]:
    if spans := [sorted((old.created_at, new.created_at)) for old, new in sets]:
        first, last = max(spans, key=lambda span: span[1] - span[0])
        is_long = last - first >= timedelta(minutes=1)
        apart = f"up to {timesince(first, last, depth=1)}" if is_long else "moments"
        yield (
            f"The sides were measured {apart} apart, not in "
            "alternating rounds. The intervals leave out whatever drifted in between."
        )


def _unlike_phones(sets: Sequence[tuple[SampleSet, SampleSet]]) -> Iterator[str]:
    if phones := [(old.device, new.device) for old, new in sets if old.device != new.device]:
        old, new = (", ".join(sorted(set(side))) for side in zip(*phones, strict=True))
        yield (
            f"Before ran on {old} and after on {new}. "
            "Two phones of one model can differ by as much as a regression."
        )


def _unlike_conditions(before: Run, after: Run) -> Iterator[str]:
    old, new = before.sample_set, after.sample_set
    if is_imported(before.pool):
        yield "The samples were imported, so nothing is known of the phones."
    if old.os_fingerprint != new.os_fingerprint:
        yield "The sides ran on different builds of Android."
    if (old.conditions_json or {}).get("clocks") != (new.conditions_json or {}).get("clocks"):
        yield "Only one side ran with locked clocks."
    elif old.stabilisation != new.stabilisation:
        yield "The phone was not held steady in the same way for both sides."
    if not _share_suite(before, after):
        yield "The suite's settings changed in between, which can look like a change in the app."
