"""Recognises the spans in which Android's runtime says what a thread waits for, or loads."""

import re
from collections.abc import Mapping

from analysis.traces.threads.activities import ThreadActivity, TimeUse

# The spellings are ART's, in monitor.cc, mutex.cc, heap.cc, garbage_collector.cc, class_linker.cc
# and class_verifier.cc, and Bionic's. atrace cuts a long name short.
_MONITOR = re.compile(
    r"monitor contention with owner (?P<who>.*?) \(\d+\)(?: at (?:\S+ )?(?P<what>[^\s(]+)\()?"
)
_MUTEX = re.compile(r"Lock contention on (?P<lock>.*?)(?: \(owner tid: (?P<tid>\d{1,20})\))?")
_OTHER_LOCKS = ("monitor contention", "Contending for pthread mutex")
_COLLECTION = re.compile(r"\w+ [a-z +-]*(?:copying|mark (?:compact|sweep)|semispace) GC")
_GC_WAITS = ("GC: Wait For Completion", "WaitForGcToComplete", "IncrementDisableThreadFlip")
_CLASS = re.compile(r"VerifyClass (?P<verified>\S+)|L(?P<defined>[\w$/-]+);")
_DEX = ("VerifyClass", "OpenDexFilesFromOat", "AppImage:")


def is_collection(name: str) -> bool:
    return name.endswith(" GC") and bool(_COLLECTION.fullmatch(name))


def use_in_span(name: str, thread_names: Mapping[int, str]) -> TimeUse | None:
    """Returns what a span of this name stands for, or None if it is ordinary work."""
    if monitor := _MONITOR.match(name):
        return TimeUse(ThreadActivity.LOCK, monitor["who"], monitor["what"] or "")
    if mutex := _MUTEX.fullmatch(name):
        if mutex["lock"].startswith("GC "):
            return TimeUse(ThreadActivity.GC)
        return TimeUse(ThreadActivity.LOCK, thread_names.get(int(mutex["tid"] or 0) or -1, ""))
    if name.startswith(_OTHER_LOCKS):
        return TimeUse(ThreadActivity.LOCK)
    if name.startswith(_GC_WAITS) or is_collection(name):
        return TimeUse(ThreadActivity.GC)
    if loaded := _CLASS.fullmatch(name):
        what = loaded["verified"] or loaded["defined"].replace("/", ".")
        return TimeUse(ThreadActivity.CLASS_LOADING, what=what)
    if name.startswith(_DEX):
        return TimeUse(ThreadActivity.CLASS_LOADING)
    return TimeUse(ThreadActivity.BINDER) if name == "binder transaction" else None
