"""Refuses to compare sides whose scale was assumed, where the other side speaks against it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from analysis.errors import BadInput
from analysis.formats.decimals import ambiguous_number, is_nearer_as_thousands
from analysis.formats.samples.sample_file import AssumedDecimal
from analysis.stats.samples import Samples
from analysis.stats.spread import median
from analysis.stats.units import conversion_factor, is_convertible

_SAME_UNIT_WITHIN = 7
"""A ratio. Seconds and minutes, the closest units, are about its square apart."""

_Key = tuple[str, str]


def check_decimals(assumed: Sequence[AssumedDecimal], blocks: Iterable[Samples]) -> None:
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


def check_units(before: Iterable[Samples], after: Iterable[Samples]) -> tuple[str, ...]:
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
