"""Tells from the innermost frames of a stack what its thread was doing."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

from analysis.blame.findings import Cause


class Activity(Enum):
    """Each value is its cause, and the words that follow a method's name."""

    RUNNING = Cause.SELF_TIME, "runs"
    OFF_CPU = Cause.SELF_TIME, "is off the CPU"
    CPU_WAIT = Cause.CPU_WAIT, "waits for a CPU"
    GC = Cause.GC, "is held up by garbage collection"
    CLASS_LOADING = Cause.CLASS_LOADING, "loads classes"
    BINDER = Cause.BINDER, "waits for binder calls"
    IO = Cause.IO, "waits for the disk"
    LOCK = Cause.LOCK, "waits for a lock"
    IDLE = Cause.SELF_TIME, "has nothing to do"

    def __init__(self, cause: Cause, verb: str) -> None:
        self.cause, self.verb = cause, verb


_ANYWHERE = {
    Activity.GC: r"art::gc::Heap::(WaitForGcToComplete|CollectGarbage|AllocateInternalWithGc)"
    r"|^java\.lang\.(Runtime|System)\.gc$",
    Activity.CLASS_LOADING: r"art::ClassLinker::(DefineClass|FindClass|VerifyClass)|art::verifier::"
    r"|ClassLoader\.(loadClass|findClass)$|^dalvik\.system\.DexFile\.(defineClass|loadClass)",
}
# The first that matches wins. The kernel's symbols are there only if root recorded.
_OFF_CPU = {
    Activity.CPU_WAIT: r"^(preempt_schedule|_+cond_resched|sched_yield|do_notify_resume"
    r"|exit_to_user_?mode_loop)",
    **_ANYWHERE,
    Activity.BINDER: r"IPCThreadState::(transact|waitForResponse)"
    r"|^android\.os\.BinderProxy\.transact",
    Activity.IO: r"^(\[linker\])?_*(p?readv?(64)?|p?writev?(64)?|fsync|fdatasync|open(at)?(64)?"
    r"|fstatat(64)?|faccessat|getdents64|renameat2?|unlinkat)$|^(io_schedule|filemap_fault)"
    r"|^java\.io\.(File(In|Out)putStream|RandomAccessFile|FileDescriptor)\.(read|write|sync)",
    Activity.LOCK: r"art::Monitor::(Lock|MonitorEnter|Wait)\b|artLockObjectFromCode|MutexLockWith"
    r"|^pthread_(mutex_lock|cond_(timed)?wait|rwlock_(rd|wr)lock)|^java\.lang\.Object\.wait$"
    r"|\.misc\.Unsafe\.park$|\.LockSupport\.park",
    Activity.IDLE: r"MessageQueue[._]nativePollOnce|^android::Looper::pollOnce",
}
_SLEEP = "java.lang.Thread.sleep"
"""ART sleeps by waiting on a monitor, which is no lock of the app's."""
_NOT_THE_DISK = re.compile(r"Socket|^(pipe_read|sock_|unix_stream)")


def activity_of(names: Sequence[str], *, on_cpu: bool) -> Activity:
    """Returns the activity that frames show. Give those below the app's own deepest."""
    signs = frozenset().union(*map(_signs, names))
    if on_cpu:
        return next((it for it in _ANYWHERE if it in signs), Activity.RUNNING)
    if _SLEEP in names:
        signs -= {Activity.LOCK}
    if Activity.IO in signs and any(map(_NOT_THE_DISK.search, names)):
        signs -= {Activity.IO}
    return next((it for it in _OFF_CPU if it in signs), Activity.OFF_CPU)


@lru_cache(2**16)
def _signs(name: str) -> frozenset[Activity]:
    return frozenset(it for it, pattern in _OFF_CPU.items() if re.search(pattern, name))
