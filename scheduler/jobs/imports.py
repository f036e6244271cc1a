"""Judges and stores results that were measured elsewhere."""

from django.db import transaction

from analysis.commits.revisions import CommitInfo, record_revision
from analysis.fingerprints import fingerprint
from analysis.formats.samples.comparison import compare_sides, scenarios_of
from analysis.formats.samples.sides import SideSamples
from analysis.history.gates import with_gates
from analysis.models import IMPORTED_POOL, Project, SampleSet, StoredComparison
from analysis.results.store import store_comparison, store_samples
from analysis.stats.gate.strictness import loosenings, stricter
from analysis.stats.samples import Side
from scheduler.jobs.suites import SuiteUse, base_suite, record_suite
from scheduler.tasks.history import publish


def import_comparison(
    project: Project, change: CommitInfo, before: SideSamples, after: SideSamples, use: SuiteUse
) -> StoredComparison:
    names = scenarios_of(before, after)
    own = use.suite.named_as(names)
    policy, expected = own.policy(), own.expected()
    if known := base_suite(project, change, use):
        base = known.suite.named_as(names)
        required = [name for name in base.scenarios if not base.policy().exempts(name)]
        loosened = tuple(loosenings(policy, base.policy()))
        expected = expected.model_copy(update={"of_base": tuple(required), "loosened": loosened})
        policy = stricter(policy, base.policy())
    policy = with_gates(policy, project, IMPORTED_POOL)
    comparison, measurements = compare_sides(before, after, policy, expected)
    phones = after.devices if before.devices in (after.devices, frozenset()) else ()
    with transaction.atomic():
        location = record_revision(project, change)
        record_suite(project, change, use)
        sample_set = SampleSet.objects.create(device=", ".join(sorted(phones))[:300])
        for side in Side:
            store_samples(project, sample_set, side, measurements.of(side))
        stored = store_comparison(
            project,
            location,
            comparison,
            measurements,
            policy,
            [sample_set],
            subject=fingerprint("import", sorted(scenarios_of(after))),
            imported=True,
        )
        publish(stored)
    return stored
