"""Puts the report that `pacegate run` writes into a page, with links to the evidence."""

from urllib.parse import quote

from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from analysis.models import StoredComparison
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
    has_evidence = any(attempt.evidence for attempt in attempts)
    body = render_body(
        stored.comparison,
        comparison_samples(stored),
        (lambda member: folders[member] + quote(member)) if has_evidence else None,
    )
    return mark_safe(body)
