"""Puts the changes of a trace diff into plain words."""

from analysis.traces.diff.significance import Proportion


def added(title: str, is_flow: bool, calls: int, fails: bool) -> str:
    news = f"now runs the flow {title}" if is_flow else f"now calls {title}"
    return news + (f" {times(calls)}" if calls > 1 else "") + (", which fails" if fails else "")


def removed(title: str, is_flow: bool) -> str:
    return f"no longer runs the flow {title}" if is_flow else f"no longer calls {title}"


def count(title: str, before: int, after: int) -> str:
    return f"now calls {title} {times(after)}, not {times(before)}"


def frequency(title: str, before: Proportion, after: Proportion) -> str:
    return f"now calls {title} in {_share(after)} iterations, not {_share(before)}"


def error(title: str, failing: Proportion) -> str:
    how_often = "" if failing.hits == failing.chances else f" in {_share(failing)} iterations"
    return f"{title} now fails{how_often}"


def rare_error(title: str, failing: Proportion) -> str:
    return (
        f"{title} failed in {_share(failing)} iterations of after and in none of before, "
        "which is too seldom to tell from chance."
    )


def latency(title: str, before_ms: float, after_ms: float) -> str:
    change = f" ({after_ms / before_ms - 1:+,.0%})" if before_ms else ""
    return f"{title} now takes {duration(after_ms)}, not {duration(before_ms)}{change}"


def own_latency(title: str, before_ms: float, after_ms: float) -> str:
    return f"{title} now spends {duration(after_ms)} on its own work, not {duration(before_ms)}"


def times(calls: int) -> str:
    return {1: "once", 2: "twice"}.get(calls, f"{calls:,} times")


def duration(ms: float) -> str:
    """Words a duration with three significant digits."""
    value, unit = (ms / 1000, "s") if ms >= 999.5 else (ms, "ms")
    if 0 < ms < 0.9995:
        value, unit = ms * 1000, "µs"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _share(share: Proportion) -> str:
    return f"{share.hits} of {share.chances}"
