"""How the terminal and the page both spell a blame."""

from collections import Counter

from analysis.blame.call_stacks.profiles.frames import short_name
from analysis.blame.findings import ActivityTime, Blame, Cause, PathStatus
from analysis.reports.wording import ABSENT, trail
from analysis.stats.sentences import counted
from analysis.traces.diff.phrases import duration
from analysis.traces.threads.activities import ThreadActivity

CAUSES = {
    Cause.SELF_TIME: "own time",
    Cause.CALLS: "more calls",
    Cause.NEW: "new call",
    Cause.COMPOSITION: "composition",
    Cause.CPU_WAIT: "CPU wait",
    Cause.IO: "disk",
    Cause.LOCK: "lock",
    Cause.BINDER: "binder call",
    Cause.GC: "GC",
    Cause.CLASS_LOADING: "class load",
}
ACTIVITIES = {
    ThreadActivity.RUNNING: "Running",
    ThreadActivity.CPU_WAIT: "Waiting for a CPU",
    ThreadActivity.IO: "I/O",
    ThreadActivity.LOCK: "Locks",
    ThreadActivity.BINDER: "Binder calls",
    ThreadActivity.GC: "Garbage collection",
    ThreadActivity.CLASS_LOADING: "Class loading",
    ThreadActivity.SLEEPING: "Other sleep",
    ThreadActivity.NOT_STARTED: "Not started yet",
}
STATUSES = {PathStatus.RED: "slower", PathStatus.YELLOW: "undecided", PathStatus.GREEN: "faster"}
MARKS = {PathStatus.RED: "\u25b2", PathStatus.YELLOW: "?", PathStatus.GREEN: "\u25bc"}
SIDES = {"expected": "Expected, but not measured", "measured": "Measured, but not expected"}


def added(added_ms: float, sampled: bool = False) -> str:
    if added_ms:
        return f"+{duration(added_ms)}"
    return "background" if sampled else "not waited for"


def activity_row(time: ActivityTime) -> tuple[str, str, str, str]:
    """Returns an activity, its time before and after, and its rise if that is more than chance."""
    change = f"+{duration(time.after_ms - time.before_ms)}" if time.grew else ""
    return ACTIVITIES[time.activity], duration(time.before_ms), duration(time.after_ms), change


def stack(path: tuple[str, ...], sampled: bool) -> str:
    return trail(tuple(map(short_name, path)) if sampled else path)


def p_value(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2g}"


def statuses(blame: Blame) -> dict[PathStatus, int]:
    found = Counter(path.status for path in blame.paths)
    return {status: found[status] for status in STATUSES}


def scenario(blame: Blame) -> str:
    if blame.measured_ms is None:
        return ""
    measured = f"{duration(blame.measured_ms)} in {counted(blame.measured_iterations, 'iteration')}"
    if blame.expected_ms is None:
        return f"The scenario takes {measured}."
    expected = f"{duration(blame.expected_ms)} in {blame.expected_iterations}"
    subject = "The main thread is busy for" if blame.sampled else "The scenario takes"
    text = f"{subject} {measured}, against {expected}."
    if blame.suspects and blame.explained_pct is not None:
        text += f" The suspects explain {blame.explained_pct:.0f}% of the difference."
    if blame.drift_pct:
        text += f" All paths ran about {blame.drift_pct:.0f}% slower, for which none is blamed."
    return text
