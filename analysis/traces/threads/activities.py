"""What a thread can be doing. At any moment it does one of these."""

from enum import StrEnum
from typing import NamedTuple


class ThreadActivity(StrEnum):
    RUNNING = "running"
    CPU_WAIT = "cpu_wait"
    IO = "io"
    LOCK = "lock"
    BINDER = "binder"
    GC = "gc"
    CLASS_LOADING = "class_loading"
    SLEEPING = "sleeping"
    """For no reason that the trace tells."""
    NOT_STARTED = "not_started"
    """The part of a cold start before the app has a process."""
    AWAITED = "awaited"
    """Of another thread: it works while the main thread sleeps for it."""


class TimeUse(NamedTuple):
    """An activity, with what the trace tells about it."""

    activity: ThreadActivity
    who: str = ""
    """The lock's holder, the call's server, what had the CPU, or the thread that ended a sleep."""
    what: str = ""
    """The method that held the lock, or the class that was loaded."""
    is_foreign: bool = False
    """Another process had the CPU."""
    is_unsure: bool = False
    """An uninterruptible sleep of which the kernel did not say whether it was for I/O."""


WAITS = (
    ThreadActivity.CPU_WAIT,
    ThreadActivity.IO,
    ThreadActivity.LOCK,
    ThreadActivity.BINDER,
    ThreadActivity.GC,
    ThreadActivity.CLASS_LOADING,
)
"""Those that are causes of their own in blame."""
