"""Reads back what a page says, so that a test can hold one page to another."""

import re
from html import unescape

_PARTS = re.compile(
    r'<h4 title="(?P<scenario>[^"]*)"|<details class="pg-metric.*?<summary>(?P<row>.*?)</summary>',
    re.DOTALL,
)


def words(html):
    without_plots = re.sub(r"<svg.*?</svg>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", without_plots)).split())


def element(html, tag, start):
    """Returns the first `<tag start…>`, which must not hold another of its kind. Empty if none."""
    found = re.search(rf"<{tag} {re.escape(start)}.*?</{tag}>", html, re.DOTALL)
    return found[0] if found else ""


def report_in(html):
    """Returns a report's headline with its tally, and then each metric's row."""
    lines, scenario = [words(element(html, "section", 'class="pg-card pg-headline'))], ""
    for part in _PARTS.finditer(html):
        if part["row"]:
            lines.append(f"{scenario} {words(part['row'])}")
        else:
            scenario = unescape(part["scenario"])
    return lines
