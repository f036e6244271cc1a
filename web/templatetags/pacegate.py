"""Filters for the pages' templates."""

import re
from datetime import datetime

from django import template
from django.utils.html import format_html
from django.utils.timesince import timesince

register = template.Library()


@register.filter
def short(commit: str) -> str:
    """A hash as git abbreviates it. Any other name stays whole."""
    return commit[:8] if re.fullmatch("[0-9a-f]{12,}", commit) else commit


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
