"""Puts what the main thread did into plain words."""

from analysis.traces.diff.phrases import duration
from analysis.traces.threads.activities import ThreadActivity, TimeUse
from analysis.traces.threads.app_view import OUTSIDE
from analysis.traces.threads.starts import LAUNCHING

VERBS = {
    ThreadActivity.RUNNING: "runs",
    ThreadActivity.CPU_WAIT: "waits for a CPU",
    ThreadActivity.IO: "waits for the disk",
    ThreadActivity.LOCK: "waits for a lock",
    ThreadActivity.BINDER: "waits for binder calls",
    ThreadActivity.GC: "waits for garbage collection",
    ThreadActivity.CLASS_LOADING: "loads classes",
    ThreadActivity.SLEEPING: "sleeps",
    ThreadActivity.NOT_STARTED: "waits to be started",
}
NOISE = "the lab's noise"


def suspect_sentence(use: TimeUse, thread: str, title: str, before: float, after: float) -> str:
    """Words a rise. `title` is the span's, and empty if the rise is spread over several."""
    is_anywhere = use.activity is ThreadActivity.NOT_STARTED or not title
    then = f", not {duration(before)}" if before > 0 else ""
    return (
        f"{thread or 'the main thread'} {VERBS[use.activity]} for {duration(after)}"
        f"{'' if is_anywhere else place(title, use.activity)}{then}{in_brackets(detail(use))}"
    )


def place(title: str, activity: ThreadActivity | None) -> str:
    """Returns where, to follow a verb. A wait at the start's own root may be anywhere below it."""
    is_own_time = activity in (ThreadActivity.RUNNING, ThreadActivity.SLEEPING)
    if title == OUTSIDE or (title.startswith(LAUNCHING) and is_own_time):
        return " outside any trace section"
    return "" if title.startswith(LAUNCHING) else f" in {title}"


def in_brackets(text: str) -> str:
    return f" ({text})" if text else ""


def detail(use: TimeUse) -> str:
    """Returns what the trace tells of a wait: the holder, the server, or the class."""
    match use.activity:
        case ThreadActivity.CPU_WAIT if use.is_foreign:
            return f"{NOISE}: {use.who or 'other processes'} had it"
        case ThreadActivity.CPU_WAIT if use.who:
            return f"the thread {use.who} had it"
        case ThreadActivity.LOCK if use.who or use.what:
            holder = f" by the thread {use.who}" if use.who else ""
            return f"held{holder}{f' in {short_method(use.what)}' if use.what else ''}"
        case ThreadActivity.BINDER if use.who:
            return f"served by {use.who}"
        case ThreadActivity.CLASS_LOADING if use.what:
            return f"mostly {use.what}"
        case ThreadActivity.SLEEPING if use.who:
            return f"until the thread {use.who} wakes it"
        case ThreadActivity.IO if use.is_unsure:
            return "an uninterruptible sleep, whose reason the kernel did not record"
    return ""


def short_method(name: str) -> str:
    """Returns `Class.method` without its package."""
    return ".".join(name.split(".")[-2:])
