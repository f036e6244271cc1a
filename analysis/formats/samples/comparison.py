"""Judges two sides that were read from files, for the command and the server alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from analysis.errors import BadInput
from analysis.formats.decimals import ambiguous_number, is_nearer_as_thousands
from analysis.formats.samples.sample_file import AssumedDecimal
from analysis.formats.samples.sides import SideSamples
from analysis.stats.comparison import Comparison, Expected, Unjudged
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples
from analysis.stats.spread import median
from analysis.stats.units import conversion_factor, is_convertible

_SAME_UNIT_WITHIN = 7
"""A ratio. Seconds and minutes, the closest units, are about its square apart."""

_Key = tuple[str, str]


def compare_sides(
    before: SideSamples, after: SideSamples, policy: Policy, expected: Expected
) -> tuple[Comparison, Measurements]:
    if _varies(after.samples) and _content(before.samples) == _content(after.samples):
        raise BadInput(
            "Before and after hold the same samples, value for value, so they are one run. "
            "Check that after's results were not copied from before's, or overwritten by them."
        )
    warnings = warnings_of(before, after)
    measurements = Measurements(before=before.samples, after=after.samples)
    unlike = _unlike(before, after)
    gaps = [
        *after.unjudged,
        *(gap.model_copy(update={"owner": "lab"}) for gap in before.unjudged),
        *_on_both_sides(before, after),
        *(Unjudged(scenario=name, reason=unlike) for name in scenarios_of(after) if unlike),
    ]
    comparison = compare(measurements, policy, expected, unjudged=gaps)
    warnings = (*comparison.warnings, *warnings, *filter(None, [unlike]))
    return comparison.model_copy(update={"warnings": tuple(dict.fromkeys(warnings))}), measurements


def warnings_of(before: SideSamples, after: SideSamples) -> tuple[str, ...]:
    """Returns what to say of the files. Raises if one side shows that the other was misread."""
    _check_decimals(
        before.assumed_decimals + after.assumed_decimals, before.samples + after.samples
    )
    return *before.warnings, *after.warnings, *_check_units(before.samples, after.samples)


def scenarios_of(*sides: SideSamples) -> list[str]:
    named = (it.scenario for side in sides for part in (side.samples, side.unjudged) for it in part)
    return list(dict.fromkeys(named))


def _unlike(before: SideSamples, after: SideSamples) -> str:
    """Why a slower after could look no slower, whatever the samples say. Empty if it could not."""
    if before.devices and after.devices and before.devices != after.devices:
        old, new = (", ".join(sorted(side.devices)) for side in (before, after))
        return f"Before was measured on {old} and after on {new}. Measure both on one phone."
    if handicaps := before.suppressed - after.suppressed:
        return (
            f"Only before was measured with Jetpack's checks suppressed "
            f"({', '.join(sorted(handicaps))}), which can hide a slowdown. Measure both alike."
        )
    return ""


def _on_both_sides(before: SideSamples, after: SideSamples) -> Iterator[Unjudged]:
    """Finds after's files that before has too, as when a benchmark wrote no new one."""
    old = {_content(samples) for _, samples in before.files}
    for name, samples in after.files:
        if _varies(samples) and _content(samples) in old:
            reason = f"{name} is among before's files too. Remove it, or measure again."
            for scenario in dict.fromkeys(block.scenario for block in samples):
                yield Unjudged(scenario=scenario, reason=reason)


def _varies(blocks: Iterable[Samples]) -> bool:
    """Whether any block's values differ. Exact counts can repeat in two runs; timings cannot."""
    return any(len(set(block.values)) > 1 for block in blocks)


def _content(blocks: Iterable[Samples]) -> frozenset[tuple[object, ...]]:
    return frozenset((it.scenario, it.metric, it.unit, *sorted(it.values)) for it in blocks)


def _check_decimals(assumed: Sequence[AssumedDecimal], blocks: Iterable[Samples]) -> None:
    """Raises if a 1.800 that was read as a decimal lies nearer to other files' values as 1800."""
    doubts: dict[_Key, list[AssumedDecimal]] = defaultdict(list)
    for it in assumed:
        doubts[it.scenario, it.metric].append(it)
    for block in blocks:
        if not (alike := doubts.get((block.scenario, block.metric))):
            continue
        if any(it.value in block.values for it in alike):
            continue
        doubt = min(alike, key=lambda it: abs(it.value))
        other = median(block.values) * (conversion_factor(block.unit, doubt.unit) or 1)
        if is_nearer_as_thousands(doubt.value, other):
            raise ambiguous_number(doubt.where, doubt.cell, beside=other)


def _check_units(before: Iterable[Samples], after: Iterable[Samples]) -> tuple[str, ...]:
    """Returns a warning if one side lacks a unit. Raises if its values seem to be in another."""
    sides = {"before": _by_metric(before), "after": _by_metric(after)}
    warnings = []
    for bare, named in (("before", "after"), ("after", "before")):
        for key, (unit, values) in sides[named].items():
            bare_unit, bare_values = sides[bare].get(key, (unit, values))
            if bare_unit or not is_convertible(unit):
                continue
            known, unknown = median(values), median(bare_values)
            lack = f"{key[1]} of {key[0]} is in {unit} on {named}, and has no unit on {bare}"
            low, high = sorted((abs(known), abs(unknown)))
            if high > low * _SAME_UNIT_WITHIN:
                raise BadInput(
                    f"{lack}, whose {unknown:g} is far from {known:g} {unit} and may be in "
                    f"another unit. Give the unit on {bare} too: in a CSV, in a column named unit."
                )
            warnings.append(f"{lack}. It is read in {unit} there too.")
    return tuple(warnings[:1])


def _by_metric(blocks: Iterable[Samples]) -> dict[_Key, tuple[str, list[float]]]:
    grouped: dict[_Key, list[Samples]] = defaultdict(list)
    for block in blocks:
        grouped[block.scenario, block.metric].append(block)
    return {
        key: (group[0].unit, [value for block in group for value in block.values])
        for key, group in grouped.items()
    }
