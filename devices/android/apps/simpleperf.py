"""Samples an app's call stacks with simpleperf. It slows the app, so never around a sample.

Every option is in simpleperf from Android 10 on, and among those that `simpleperf_app_runner` lets
the shell pass. Root samples any app, and the shell only a profileable one.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from shlex import quote

from devices.android import processes
from devices.android.apps.capture import CaptureControls
from devices.android.controls.steps import Knob, file_knob, undo_of
from devices.android.journal import Journal, Undo
from devices.android.phone import SCRATCH, Phone
from devices.protocol.faults import LabFault

PROFILEABLE = '<profileable android:shell="true" />'

_STEP = "simpleperf"
_SCRIPT, _LOG = f"{SCRATCH}/simpleperf.sh", f"{SCRATCH}/simpleperf.log"
_RECORDING, _REPORT = f"{SCRATCH}/perf.data", f"{SCRATCH}/report.trace"
_LEFTOVER = "/data/local/tmp/tracepoint_events"  # If it is killed.
_SIGKILL = 9
_SAMPLES_PER_S = 1000
_STARTED, _WAITING, _ENDED = "STARTED", "Waiting for process", "ENDED"
_START_S, _FINISH_S = 20, 120
_POLLS_PER_S = 5
# simpleperf sets these for itself, and leaves them set. The first makes init apply the others.
_PROPERTIES = (
    "security.perf_harden",
    "debug.perf_event_max_sample_rate",
    "debug.perf_cpu_time_max_percent",
    "debug.perf_event_mlock_kb",
)
_ROOT_SYSCTLS = (
    "perf_event_paranoid",
    "perf_event_max_sample_rate",
    "perf_cpu_time_max_percent",
    "perf_event_mlock_kb",
    "kptr_restrict",
)


class SimpleperfFailed(LabFault):
    """simpleperf failed, for the reason that it gave, on a phone that may well be healthy."""


class Simpleperf:
    def __init__(self, phone: Phone, journal: Journal) -> None:
        self._phone = phone
        self._journal = journal

    @contextmanager
    def profiling(self, package: str, limit_s: int, target: Path) -> Iterator[CaptureControls]:
        """Gives the controls of a profile. The last one is left at `target`.

        A profile is of the app's present process, or else of its next, and ends when that does.
        """
        self._remember_settings()
        self._phone.adb.push(io.BytesIO(self._script(package, limit_s).encode()), _SCRIPT)
        is_running = False

        def start() -> None:
            nonlocal is_running
            if is_running:
                self._stop()
            is_running = True
            self._start()

        try:
            yield CaptureControls(start, self._stop)
        finally:
            log = self._stop() if is_running else ""
        if _STARTED not in log:
            raise self._fault("found no process of the app")
        if f"{_ENDED} 0" not in log:
            raise self._fault("did not finish", log)
        self._convert(target)

    @cached_property
    def _can_trace_off_cpu(self) -> bool:
        return "trace-offcpu" in self._run("simpleperf list --show-features")

    def _script(self, package: str, limit_s: int) -> str:
        # --exit-with-parent ends the child that runs as the app, which the shell may not signal.
        # So the script must outlive simpleperf, which has that option too.
        return (
            f"simpleperf record --app {quote(package)} -o {_RECORDING} -f {_SAMPLES_PER_S} "
            f"-e cpu-clock -g{' --trace-offcpu' if self._can_trace_off_cpu else ''} "
            f"--duration {limit_s} --exit-with-parent --start_profiling_fd 3 3>&1\n"
            f'echo "{_ENDED} $?"\n'
        )

    def _start(self) -> None:
        # The shell makes the files, so that it can read what root writes to them.
        self._phone.run(f"rm -f {_RECORDING} {_LOG} {_REPORT}; touch {_LOG} {_REPORT}")
        self._run(processes.in_background(f"sh {_SCRIPT}", _LOG))
        log = self._log_with(f"{_STARTED}|{_WAITING}|{_ENDED}", _START_S)
        if _STARTED not in log and _WAITING not in log:
            raise self._fault("did not start", log)

    def _stop(self) -> str:
        """Lets a recording finish, and returns its log. One that awaits the app heeds no signal."""
        log = self._run(f"grep -q {_STARTED} {_LOG} && {processes.kill(_RECORDING)}; cat {_LOG}")
        if _STARTED in log:
            log = self._log_with(_ENDED, _FINISH_S)
        if _ENDED not in log:
            self._run(processes.kill(_RECORDING, signal=_SIGKILL))
        return log

    def _convert(self, target: Path) -> None:
        # ART's frames tell a lock, the collector and class loading from the app's own work.
        output = self._run(
            "simpleperf report-sample --protobuf --show-callchain --show-art-frames "
            f"--remove-unknown-kernel-symbols -i {_RECORDING} -o {_REPORT} 2>&1; echo {_ENDED} $?",
            _FINISH_S,
        )
        if f"{_ENDED} 0" not in output:
            raise self._fault("could not convert its recording", output)
        try:
            self._phone.pull(_REPORT, target)
        except (LabFault, OSError):
            target.unlink(missing_ok=True)
            raise

    def _remember_settings(self) -> None:
        if any(undo.step == _STEP for undo in self._journal.entries.undos):
            return
        root = self._phone.is_rooted
        # Undone last first, so the sysctls are written after init has had its say.
        sysctls = [file_knob(f"/proc/sys/kernel/{name}", "") for name in _ROOT_SYSCTLS if root]
        properties = list(map(_property, _PROPERTIES))
        knobs = sysctls + properties
        values = self._phone.outputs([knob.read for knob in knobs], root=root)
        settings = [
            undo_of(knob, value, _STEP, root=root)
            for knob, value in zip(knobs, values, strict=True)
            if value or knob in properties
        ]
        removal = Undo(step=_STEP, script=f"rm -f {_LEFTOVER}", read=f"ls {_LEFTOVER}", original="")
        end = processes.kill_undo(_STEP, _RECORDING, root=root, signal=_SIGKILL)
        self._journal.record([*settings, removal, end])

    def _log_with(self, pattern: str, limit_s: int) -> str:
        """Returns the log once it matches, or else at the limit."""
        script = (
            f"n=0; while [ $n -lt {limit_s * _POLLS_PER_S} ]; do grep -q -E {quote(pattern)} "
            f"{_LOG} && break; sleep {1 / _POLLS_PER_S}; n=$((n + 1)); done; cat {_LOG}"
        )
        return self._phone.wait_for(script, limit_s + self._phone.adb.deadlines.command_s).text

    def _run(self, script: str, timeout_s: float | None = None) -> str:
        return self._phone.run(script, root=self._phone.is_rooted, timeout_s=timeout_s).text

    def _fault(self, what: str, log: str = "") -> SimpleperfFailed:
        said = [line for line in log.splitlines() if line and not line.startswith(_ENDED)]
        return SimpleperfFailed(
            ": ".join([f"simpleperf {what} on {self._phone.serial}", *said[-1:]])
        )


def _property(name: str) -> Knob:
    return Knob(f"getprop {name}", "", lambda value: f"setprop {name} {quote(value)}")
