"""Puts the report that `pacegate run` writes into a page, with links to the evidence."""

from urllib.parse import quote

from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from analysis.models import StoredComparison, StoredExplanation
from analysis.reports.html import render_body
from scheduler.models import Attempt
from scheduler.samples import comparison_samples


def report_of(stored: StoredComparison) -> SafeString:
    attempts = Attempt.objects.filter(sample_set__comparison=stored)
    folders = {
        member: reverse("all-evidence", args=[attempt.pk])
        for attempt in attempts
        for failure in attempt.result.failures
        for member in failure.evidence
    }
    found = StoredExplanation.objects.filter(sample_set__comparison=stored).first()
    explanation = found.explanation if found else None
    folders |= {
        member: reverse("all-evidence", args=[attempt.pk])
        for attempt in attempts
        if explanation and not attempt.confirms_id
        for scenario in explanation.scenarios
        for member in scenario.raw_traces.values()
    }
    has_evidence = any(attempt.evidence for attempt in attempts)
    body = render_body(
        stored.comparison,
        comparison_samples(stored),
        (lambda member: folders[member] + quote(member)) if has_evidence else None,
        explanation,
    )
    return mark_safe(body)
