"""Puts suspects, and the lack of them, into plain words."""

from analysis.blame.findings import Blame, Cause
from analysis.traces.diff.phrases import duration, times
from analysis.traces.diff.significance import MIN_ITERATIONS

EXACT = (
    "There are too few iterations for a test, so no path has a colour. Most paths take exactly as "
    "long on both sides, so the differences are not taken for noise."
)
_CLEARLY_MORE = 1.25
"""Than the whole regression, as when another path got faster."""


def cause_sentence(title: str, cause: Cause, before: float, after: float) -> str:
    """Words a cause. The figures are calls for each call of its caller, or else milliseconds."""
    if cause is Cause.CALLS:
        return f"{title} is called {_times(after)}, not {_times(before)}"
    if cause is Cause.NEW:
        return f"{title} is a new call that takes {duration(after)}"
    now, then = duration(max(after, 0)), duration(max(before, 0))
    if cause is Cause.SELF_TIME:
        return f"{title} spends {now} on its own work, not {then}"
    return f"{title} takes {now}, not {then}, because its calls overlap less"


def over_budget(title: str, median_ms: float, budget_ms: float) -> str:
    return f"{title} takes {duration(median_ms)}, over its budget of {duration(budget_ms)}"


def headline(blame: Blame) -> str:
    if blame.suspects:
        return _top_suspect(blame)
    if blame.explained_pct is None:
        return f"No suspect: no call path is clearly slower.{_top_lead(blame)}"
    slower = f"No suspect: the scenario is {duration(blame.regression_ms)} slower"
    if blame.drift_pct:
        return f"{slower}, but all paths slowed alike, as when the phone itself runs slower."
    return f"{slower}, but no one call path accounts for it.{_top_lead(blame)}"


def untested(blame: Blame) -> str:
    return (
        f"No suspect: a test needs {MIN_ITERATIONS} iterations a side, and there are "
        f"{blame.expected_iterations} and {blame.measured_iterations}.{_top_lead(blame)}"
    )


def excessive_drift(drift: float) -> str:
    return (
        f"Nearly all paths are about {drift:.0%} slower. Before you suspect any one of them, check "
        "that both sides ran on the same phone, with the same clocks and compilation."
    )


def _top_suspect(blame: Blame) -> str:
    top = blame.suspects[0]
    if not top.added_ms and blame.sampled:
        return f"Top suspect: {top.sentence}. The scenario may or may not wait for that thread."
    if not top.added_ms:
        return f"Top suspect: {top.sentence}, though the scenario does not wait for it."
    sentence = f"Top suspect: {top.sentence}, which adds {duration(top.added_ms)}"
    if blame.explained_pct is None:
        return f"{sentence}."
    regression_ms = blame.regression_ms
    part = _share(top.added_ms, regression_ms)
    return f"{sentence} ({part} the {duration(regression_ms)} regression)."


def _share(added_ms: float, regression_ms: float) -> str:
    """Words a share of the regression. Both are estimates, so a part can exceed the whole."""
    share = added_ms / regression_ms
    if share <= 1 or duration(added_ms) == duration(regression_ms):
        return f"{min(share, 1):.0%} of"
    return "about all of" if share < _CLEARLY_MORE else "more than"


def _top_lead(blame: Blame) -> str:
    if not blame.leads:
        return ""
    return f" The largest difference, which may be chance: {blame.leads[0].sentence}."


def _times(calls: float) -> str:
    return times(round(calls)) if abs(calls - round(calls)) < 0.05 else f"{calls:,.1f} times"
