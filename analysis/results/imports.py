"""Judges and stores results that were measured elsewhere."""

from django.db import transaction

from analysis.commits.revisions import Change, record_revision
from analysis.fingerprints import fingerprint
from analysis.formats.samples.comparison import compare_sides
from analysis.formats.samples.sides import SideSamples
from analysis.history.gates import with_gates
from analysis.models import IMPORTED_POOL, Project, SampleSet, StoredComparison
from analysis.results.store import store_comparison, store_samples
from analysis.stats.policy import Policy
from analysis.stats.samples import Side


def import_comparison(
    project: Project, change: Change, before: SideSamples, after: SideSamples, policy: Policy
) -> StoredComparison:
    policy = with_gates(policy, project, IMPORTED_POOL)
    comparison, measurements = compare_sides(before, after, policy)
    scenarios = sorted({samples.scenario for samples in measurements.after})
    with transaction.atomic():
        sample_set = SampleSet.objects.create(device=", ".join(sorted(after.devices))[:300])
        for side in Side:
            store_samples(project, sample_set, side, measurements.of(side))
        return store_comparison(
            project,
            record_revision(project, change),
            comparison,
            policy,
            [sample_set],
            subject=fingerprint("import", scenarios),
            imported=True,
        )
