"""Writes the ftrace text of an app's start, one step of its main thread after another."""

from contextlib import contextmanager

APP, PID = "com.example.chat", 700
WORKER, COLLECTOR, SERVER, HOG = 701, 702, 500, 900
THREADS = {
    0: ("swapper", 0),
    PID: (APP[-15:], PID),
    WORKER: ("loader", PID),
    COLLECTOR: ("HeapTaskDaemon", PID),
    SERVER: ("system_server", SERVER),
    HOG: ("backupd", HOG),
}


class MainThreadScript:
    def __init__(self, stretch=1.0):
        self._lines, self._ms, self._stretch = ["# tracer: nop"], 1000.0, stretch
        self.mark(SERVER, "B", "boot")
        self.mark(SERVER, "E")
        self.switch(0, "R", PID)

    def __str__(self):
        return "\n".join(self._lines) + "\n"

    def event(self, tid, text):
        name, pid = THREADS[tid]
        self._ms += 0.001
        self._lines.append(f"{name}-{tid} ({pid:5}) [000] d..3 {self._ms / 1000:.6f}: {text}")

    def mark(self, tid, letter, *rest):
        self.event(tid, "|".join([f"tracing_mark_write: {letter}", str(THREADS[tid][1]), *rest]))

    def switch(self, old, state, new):
        self.event(
            old,
            f"sched_switch: prev_comm={THREADS[old][0]} prev_pid={old} prev_prio=120 "
            f"prev_state={state} ==> next_comm={THREADS[new][0]} next_pid={new} next_prio=120",
        )

    @contextmanager
    def section(self, name, tid=PID):
        self.mark(tid, "B", name)
        yield
        self.mark(tid, "E")

    @contextmanager
    def start(self):
        self.mark(SERVER, "S", f"launching: {APP}", "0")
        yield
        self.mark(SERVER, "F", f"launching: {APP}", "0")

    @contextmanager
    def asleep(self, state="S", waker=0):
        self.switch(PID, state, waker)
        yield
        self.event(waker, f"sched_waking: comm=app pid={PID} prio=120 target_cpu=000")
        self.switch(waker, "S", PID)

    def run(self, ms):
        self._ms += ms * self._stretch

    def sleep(self, ms, waker=0):
        with self.asleep(waker=waker):
            self.run(ms)

    def preempted(self, ms, by=HOG):
        self.switch(PID, "R+", by)
        self.run(ms)
        self.switch(by, "S", PID)

    def read(self, ms, io_wait=1):
        with self.asleep("D"):
            self.run(ms)
            if io_wait is not None:
                self.event(0, f"sched_blocked_reason: pid={PID} iowait={io_wait} caller=f+0x1/0x2")

    def call(self, ms, flags=0x10):
        call = "binder_transaction: transaction=1 dest_node=0 dest_proc={} dest_thread={} reply={}"
        self.event(PID, f"{call.format(SERVER, 0, 0)} flags={flags:#x} code=0x1")
        with self.asleep(waker=SERVER):
            self.run(ms)
            self.event(SERVER, f"{call.format(PID, PID, 1)} flags=0x0 code=0x0")


def start_trace(in_load=None, stretch=1.0, later=None):
    """A warm start of 100 ms, with whatever `in_load` adds within the section Settings.load."""
    script = MainThreadScript(stretch)
    with script.start():
        script.sleep(10)
        with script.section("activityStart"):
            script.run(30)
            script.call(10)
            with script.section("Settings.load"):
                script.run(15)
                script.read(5)
                if in_load:
                    in_load(script)
        with script.section("activityResume"):
            script.run(30)
    with script.section("idle handler"):
        script.run(1)
        if later:
            later(script)
    return str(script)


def stretches(count=10):
    return [0.97 + 0.06 * (n * 7 % count) / count for n in range(count)]
