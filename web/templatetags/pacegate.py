"""Filters for the pages' templates."""

import re
from datetime import datetime

from django import template
from django.utils.html import format_html
from django.utils.timesince import timesince

from analysis.reports import wording
from analysis.triage import sentence_of
from web.addresses import page_path

register = template.Library()
register.filter("short", wording.short_commit)
register.filter("quantity", wording.quantity)
register.filter("percent", wording.percent)
register.filter("sentence", sentence_of)
register.filter("page", page_path)


@register.filter
def short_hashes(text: str) -> str:
    return re.sub(r"\b[0-9a-f]{40,}\b", lambda found: wording.short_commit(found[0]), text)


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    elapsed = timesince(moment, depth=1)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(timespec="seconds"),
        f"{moment:%Y-%m-%d %H:%M:%S %Z}",
        "just now" if elapsed.startswith("0") else f"{elapsed} ago",
    )
