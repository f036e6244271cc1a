"""Judges two sides that were read from files, for the command and the server alike."""

from analysis.formats.samples.sides import SideSamples, warnings_of
from analysis.stats.comparison import Comparison
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare


def compare_sides(
    before: SideSamples, after: SideSamples, policy: Policy
) -> tuple[Comparison, Measurements]:
    measurements = Measurements(before=before.samples, after=after.samples)
    comparison = compare(measurements, policy)
    warnings = (*comparison.warnings, *warnings_of(before, after))
    return comparison.model_copy(update={"warnings": warnings}), measurements
