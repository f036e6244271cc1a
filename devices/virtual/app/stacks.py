"""The call stacks that a sampling profiler sees while the virtual app plays an iteration."""

from collections.abc import Iterator

from analysis.formats.simpleperf.reader import StackFrame
from devices.virtual.app.playback import PlayedIteration, PlayedSpan
from devices.virtual.app.script import NAMESPACE
from devices.virtual.simpleperf_report import StackStretch

Frames = tuple[StackFrame, ...]


def _android(*methods: str) -> Frames:
    return tuple(StackFrame(name, "/system/framework/framework.jar") for name in methods)


_MAIN = _android("android.app.ActivityThread.main", "android.os.Looper.loop")
_WORKER = _android("java.lang.Thread.run")
_AWAIT = _android("java.util.concurrent.locks.LockSupport.park")
_SOCKET = _android("java.net.SocketInputStream.read")
_ANDROIDS = {
    "Choreographer#doFrame": "android.view.Choreographer.doFrame",
    "Json.parse": "org.json.JSONTokener.nextValue",
    "Layout.inflate": "android.view.LayoutInflater.inflate",
    "View.draw": "android.view.View.draw",
}


def stretches_of(iteration: PlayedIteration) -> Iterator[StackStretch]:
    for step in iteration.steps.values():
        yield from _stretches(step, _MAIN, "")


def _stretches(span: PlayedSpan, callers: Frames, thread: str) -> Iterator[StackStretch]:
    """Yields a call's own time and its callees'. Those that run at once have a thread each."""
    if span.call.request or span.call.live:
        yield StackStretch(span.start_ns, span.end_ns, callers + _SOCKET, False, thread)
        return
    frames, at_ns = callers + _frame(span.call.name), span.start_ns
    if span.children:
        first_ns, at_ns = span.children[0].start_ns, max(it.end_ns for it in span.children)
        yield StackStretch(span.start_ns, first_ns, frames, True, thread)
        if span.call.parallel:
            yield StackStretch(first_ns, at_ns, frames + _AWAIT, False, thread)
    for number, child in enumerate(span.children, start=1):
        beside = (_WORKER, f"{thread or 'pool'}-{number}")
        yield from _stretches(child, *(beside if span.call.parallel else (frames, thread)))
    yield StackStretch(at_ns, span.end_ns, frames, True, thread)


def _frame(name: str) -> Frames:
    """A call that is not named `Class.method` is a trace section, and has no frame."""
    if name in _ANDROIDS:
        return _android(_ANDROIDS[name])
    return (StackFrame(f"{NAMESPACE}.{name}", "/data/app/base.vdex"),) if "." in name else ()
