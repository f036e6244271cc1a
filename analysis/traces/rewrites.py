"""Applies a suite's regular expressions, under a time limit, which `re` lacks."""

import regex

from analysis.errors import BadInput
from analysis.limits import MAX_MATCH_S


def rewritten(pattern: str, replacement: str, text: str) -> str:
    try:
        return regex.sub(pattern, replacement, text, timeout=MAX_MATCH_S)
    except TimeoutError:
        raise BadInput(
            f"The rewrite pattern `{pattern}` took over {MAX_MATCH_S} s, the limit, on "
            f"{text[:80]!r}. Write it without nested or overlapping repeats, such as (a+)+."
        ) from None
