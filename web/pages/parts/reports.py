"""Puts the report that `pacegate run` writes into a page, with links to the evidence."""

from django.utils.safestring import SafeString, mark_safe

from analysis.explanations.explanation import Explanation
from analysis.models import StoredComparison, StoredExplanation
from analysis.reports.comparison.html import render_body
from scheduler.jobs.samples import comparison_samples
from scheduler.models import Attempt
from web.pages.parts.attempts import url_of


def report_of(stored: StoredComparison) -> SafeString:
    found = StoredExplanation.objects.filter(sample_set__comparison=stored).first()
    explanation = found.explanation if found else None
    urls = evidence_urls(stored, explanation)
    body = render_body(stored.comparison, comparison_samples(stored), urls.get, explanation)
    return mark_safe(body)


def evidence_urls(stored: StoredComparison, explanation: Explanation | None) -> dict[str, str]:
    attempts = Attempt.objects.filter(sample_set__comparison=stored).exclude(evidence="")
    return {path: url_of(it, path) for it in attempts for path in _linked(it, explanation)}


def _linked(attempt: Attempt, explanation: Explanation | None) -> list[str]:
    """Returns the paths in this attempt's evidence that the report links to."""
    explained = explanation.scenarios if explanation and not attempt.confirms_id else ()
    own = [entry for entry in explained if not attempt.only or entry.scenario in attempt.only]
    return [
        *(path for failure in attempt.result.failures for path in failure.evidence),
        *(path for entry in own for path in entry.raw_traces.values()),
    ]
