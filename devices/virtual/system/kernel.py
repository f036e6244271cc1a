"""Runs a phone's processes in turn, against the phone's own clock."""

import time
from collections.abc import Callable

from devices.virtual.system.process import SIGKILL, Exit, Process, Program, Task
from devices.virtual.system.streams import Stream

_SLICE_S = 0.05


class Kernel:
    def __init__(self, on_time_passed: Callable[[int, bool], None]) -> None:
        self.now_ns = 0
        self._on_time_passed = on_time_passed
        self._tasks: dict[Process, Task] = {}
        self._watches: list[tuple[Callable[[], bool], Callable[[], None]]] = []
        self._last_pid = 4000

    @property
    def processes(self) -> list[Process]:
        return [process for process in self._tasks if process.status is None]

    def start(self, process: Process, body: Program) -> Process:
        self._last_pid += 1
        process.pid = self._last_pid
        process.session = process.session or process.pid
        process.ancestor = process.ancestor or process.pid
        self._tasks[process] = _life(process, body)
        return process

    def signal(self, process: Process, number: int) -> None:
        if number in process.caught_signals:
            process.interrupted = True
        elif process.status is None and number not in process.ignored_signals:
            process.status, process.killed = 128 + number, True
            if process.waiting is not None:
                self._tasks.pop(process).close()

    def kill_all(self) -> None:
        self._watches.clear()
        for process in self.processes:
            self.signal(process, SIGKILL)

    def has_writer(self, stream: Stream) -> bool:
        return stream.expects_more or any(
            number > 0 and held is stream
            for process in self.processes
            for descriptors in process.descriptor_stack
            for number, held in descriptors.items()
        )

    def when(self, condition: Callable[[], bool], action: Callable[[], None]) -> None:
        """Acts once, when the condition holds and no process can run."""
        self._watches.append((condition, action))

    def run(self) -> bool:
        """Runs what can run, for a bounded while. Says whether some of it is left."""
        deadline = time.monotonic() + _SLICE_S
        while self._run_round() or self._fire_watch():
            if time.monotonic() > deadline:
                return True
        return False

    def advance(self, duration_ns: int, *, busy: bool = False) -> None:
        """Moves the clock on, and wakes each sleeper at its own time along the way."""
        end_ns = self.now_ns + duration_ns
        while self.now_ns < end_ns:
            self._settle_background()
            waits = (process.waiting for process in self._tasks)
            alarms = [wait.until_ns for wait in waits if wait and wait.until_ns is not None]
            next_ns = min([end_ns, *(alarm for alarm in alarms if alarm > self.now_ns)])
            self._on_time_passed(max(0, next_ns - self.now_ns), busy)
            self.now_ns = max(next_ns, self.now_ns)
        self._settle_background()

    def _settle_background(self) -> None:
        while self._run_round(background_only=True):
            pass

    def _run_round(self, *, background_only: bool = False) -> bool:
        ran = False
        for process in list(self._tasks):
            if not (background_only and process.foreground) and self._can_run(process):
                self._step(process)
                ran = True
        return ran

    def _can_run(self, process: Process) -> bool:
        wait = process.waiting
        if wait is None or process.status is not None:
            return False
        return wait.ready() or (wait.until_ns is not None and wait.until_ns <= self.now_ns)

    def _step(self, process: Process) -> None:
        process.waiting = None
        try:
            process.waiting = next(self._tasks[process])
        except StopIteration as end:
            process.status = process.status or end.value
        if process.status is not None:
            self._tasks.pop(process).close()

    def _fire_watch(self) -> bool:
        for watch in self._watches:
            condition, action = watch
            if condition():
                self._watches.remove(watch)
                action()
                return True
        return False


def _life(process: Process, body: Program) -> Task:
    try:
        return (yield from process.run(body))
    except Exit as end:
        if end.message:
            process.print_error(end.message)
        return end.status
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        process.print_error(f"{process.name}: {subject}{error.strerror}")
        return 1
    except Exception as error:
        # A defect in one program must end that program, not silence the phone.
        process.print_error(f"{process.name}: the virtual phone failed: {error!r}")
        return 134
