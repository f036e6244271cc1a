"""`atrace`, in the background: the markers that Android itself writes for input and frames."""

from collections import deque

from devices.virtual.programs.options import read_options
from devices.virtual.system.android import Android
from devices.virtual.system.process import SECOND_NS, Exit, Process

_CATEGORIES = {"am", "gfx", "view"}
_MARKERS_PER_KB = 16


def atrace(process: Process) -> str:
    android = process.android
    options, categories = read_options(process, "b:", ["async_start", "async_stop"])
    if "--async_stop" in options:
        return f"done\nTRACE:\n{_stop(android)}"
    if "--async_start" not in options or set(categories) != _CATEGORIES:
        raise Exit(f"atrace: a virtual phone needs --async_start {' '.join(sorted(_CATEGORIES))}.")
    capacity = android.atrace_capacity or int(options.get("-b", "2048")) * _MARKERS_PER_KB
    now_ns = android.kernel.now_ns
    clock_sync = (now_ns, process.pid, f"trace_event_clock_sync: parent_ts={now_ns / SECOND_NS:f}")
    android.atrace = deque([clock_sync], maxlen=capacity)
    return "capturing trace..."


def _stop(android: Android) -> str:
    for window in android.windows.values():
        window.blink()
    markers, android.atrace = android.atrace or deque(), None
    written = sorted((it for it in markers if it[0] <= android.kernel.now_ns), key=lambda it: it[0])
    overwritten = int(len(markers) == markers.maxlen)
    lines = [
        "# tracer: nop",
        "#",
        f"# entries-in-buffer/entries-written: {len(written)}/{len(written) + overwritten}   #P:8",
        *(
            f"           <...>-{tid:<5} (-----) [006] .... "
            f"{at_ns // SECOND_NS:5}.{at_ns % SECOND_NS // 1000:06}: tracing_mark_write: {text}"
            for at_ns, tid, text in written
        ),
    ]
    return "\n".join(lines) + "\n"
