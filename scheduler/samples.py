"""Reads back the samples that an attempt, or a whole comparison, was judged on."""

from analysis.models import StoredComparison
from analysis.records import load_measurements, samples_of
from analysis.stats.samples import Measurements, Side
from scheduler.models import Attempt


def attempt_samples(attempt: Attempt) -> Measurements:
    measured = load_measurements([attempt.sample_set] if attempt.sample_set else [])
    stored = attempt.stored_samples.select_related("metric__scenario").order_by("id")
    return measured.model_copy(update={"stored": tuple(map(samples_of, stored))})


def comparison_samples(stored: StoredComparison) -> Measurements:
    """A second phone's rounds are numbered on from the first's, so that no two share a number."""
    attempts = Attempt.objects.filter(sample_set__comparison=stored).select_related("sample_set")
    if not attempts:
        return load_measurements(stored.sample_sets.all())
    merged, *others = map(attempt_samples, attempts)
    for later in others:
        last = max((block.round for block in merged.before + merged.after), default=0)
        merged = merged.model_copy(update={"second_phone_from": last + 1})
        for side in Side:
            blocks = (b.model_copy(update={"round": last + b.round}) for b in later.of(side))
            merged = merged.adding(side, tuple(blocks))
    return merged
