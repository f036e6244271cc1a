"""Judges and stores results that were measured elsewhere."""

from django.db import transaction

from analysis.fingerprints import fingerprint
from analysis.formats.sides import SideSamples, warnings_of
from analysis.models import Project, SampleSet, StoredComparison
from analysis.records import store_comparison, store_samples
from analysis.revisions import Change, record_revision
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Side
from analysis.stats.verdicts import compare


def import_comparison(
    project: Project, change: Change, before: SideSamples, after: SideSamples, policy: Policy
) -> StoredComparison:
    measurements = Measurements(before=before.samples, after=after.samples)
    comparison = compare(measurements, policy)
    warnings = (*comparison.warnings, *warnings_of(before, after))
    scenarios = sorted({samples.scenario for samples in measurements.after})
    with transaction.atomic():
        sample_set = SampleSet.objects.create()
        for side in Side:
            store_samples(project, sample_set, side, measurements.of(side))
        return store_comparison(
            project,
            record_revision(project, change),
            comparison.model_copy(update={"warnings": warnings}),
            policy,
            [sample_set],
            subject=fingerprint("import", scenarios),
            imported=True,
        )
