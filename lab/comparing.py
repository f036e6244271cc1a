"""Judges files of samples, under a policy made of a suite and the command's options."""

from pathlib import Path

from analysis.errors import BadInput
from analysis.formats.sides import read_side, warnings_of
from analysis.stats.comparison import Comparison
from analysis.stats.policy import Policy, Rule
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare
from devices.suite import Suite
from devices.suite_file import read_suite

MAX_THRESHOLD_PCT = 1000


def choose_policy(
    suite_file: Path | None, threshold_pct: float | None, rule: Rule | None
) -> Policy:
    """An option replaces the suite's top-level setting, not that of a scenario or a metric."""
    if threshold_pct is not None and not 0 < threshold_pct <= MAX_THRESHOLD_PCT:
        raise BadInput(
            f"--threshold {threshold_pct:g} is out of range. "
            f"Give a percentage above 0 and up to {MAX_THRESHOLD_PCT}, such as 5."
        )
    suite = read_suite(suite_file) if suite_file else Suite()
    # Jetpack's results name a scenario by its test, so a suite's settings must answer to that too.
    by_test = {scenario.test: scenario for scenario in suite.scenarios.values() if scenario.test}
    settings = {
        "threshold": threshold_pct or suite.threshold,
        "rule": rule or suite.rule,
        "scenarios": by_test | suite.scenarios,
    }
    return suite.model_copy(update=settings).policy()


def compare_files(before: Path, after: Path, policy: Policy) -> tuple[Comparison, Measurements]:
    old, new = read_side([before]), read_side([after])
    measurements = Measurements(before=old.samples, after=new.samples)
    comparison = compare(measurements, policy)
    warnings = (*comparison.warnings, *warnings_of(old, new))
    return comparison.model_copy(update={"warnings": warnings}), measurements
