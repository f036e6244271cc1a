"""A commit's verdict: the worst of its results that no rerun has replaced."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Coalesce

from analysis.models import Revision, SampleSet, StoredComparison, StoredSamples
from analysis.stats.comparison import Verdict
from analysis.stats.gate.reruns import Answer, standing

WORST_FIRST = (
    Verdict.FAILED,
    Verdict.REGRESSED,
    Verdict.INCONCLUSIVE,
    "accepted",
    Verdict.IMPROVED,
    Verdict.UNCHANGED,
)
_Origins = dict[int, list[list[str]]]
"""By sample set: the side, build, scenario and suite of its blocks."""


def update_verdict(revision: Revision) -> None:
    """Stores which result decides the commit. An A/A check counts only if there is no other."""
    others = revision.comparisons.exclude(informs=StoredComparison.Informs.TREND)
    results = current_results(revision) or others.order_by("-id")[:1]
    revision.deciding = next(iter(results), None)
    revision.outcome = revision.deciding.outcome if revision.deciding else ""
    revision.save(update_fields=["deciding", "outcome"])


def current_results(revision: Revision) -> list[StoredComparison]:
    """Returns the commit's results that have not been replaced, worst first."""
    results = list(results_of(revision).select_related("acceptance", "project"))
    if len(results) > 1:
        results = [results[at] for at in standing(answers_of(results))]
    return sorted(results, key=lambda it: (WORST_FIRST.index(it.outcome), not it.own_fault, -it.pk))


def results_of(revision: Revision) -> QuerySet[StoredComparison]:
    """Returns a commit's results, oldest first. An unmeasured one dates from its request."""
    asked_at = Coalesce("job__created_at", "created_at")
    age = Case(When(measured=True, then=F("created_at")), default=asked_at)
    return revision.comparisons.exclude(informs__in=StoredComparison.NO_ANSWER).order_by(age, "id")


def answers_of(results: Sequence[StoredComparison]) -> list[Answer]:
    sample_sets = defaultdict(list)
    for sample_set in SampleSet.objects.filter(comparison__in=results).order_by("id"):
        sample_sets[sample_set.comparison_id].append(sample_set)
    origins = _origins([it for of_result in sample_sets.values() for it in of_result])
    return [_answer(stored, sample_sets[stored.pk], origins) for stored in results]


def answer_of(stored: StoredComparison, sample_sets: Sequence[SampleSet]) -> Answer:
    return _answer(stored, sample_sets, _origins(sample_sets))


def _origins(sample_sets: Sequence[SampleSet]) -> _Origins:
    blocks = StoredSamples.objects.filter(sample_set__in=sample_sets)
    facts = ("side", "build", "metric__scenario__name", "suite_fingerprint")
    origins: _Origins = defaultdict(list)
    for pk, *origin in blocks.values_list("sample_set", *facts).distinct():
        origins[pk].append(origin)
    return origins


def _answer(
    stored: StoredComparison, sample_sets: Sequence[SampleSet], origins: _Origins
) -> Answer:
    blocks = [origin for it in sample_sets for origin in origins[it.pk]]
    # An import has no pool, but its files may name the phone.
    pools = (it.device if stored.imported else it.pool for it in sample_sets)
    apps = {side: build for side, build, _, _ in blocks}
    return Answer(
        apps=(apps.get("before", ""), apps.get("after", "")),
        comparison=stored.comparison,
        place=(stored.base, stored.pull_request, stored.app, stored.flag),
        request=stored.subject,
        builds=stored.judged,
        pool=next(pools, ""),
        setups={scenario: suite for _, _, scenario, suite in blocks},
    )
