"""Judges two sides that were read from files, for the command and the server alike."""

from collections.abc import Iterable, Iterator

from analysis.errors import BadInput
from analysis.formats.samples.scales import check_decimals, check_units
from analysis.formats.samples.sides import SideSamples
from analysis.stats.comparison import Comparison, Unjudged
from analysis.stats.expected import Expected
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples
from analysis.stats.verdicts import compare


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
    check_decimals(before.assumed_decimals + after.assumed_decimals, before.samples + after.samples)
    return *before.warnings, *after.warnings, *check_units(before.samples, after.samples)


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
