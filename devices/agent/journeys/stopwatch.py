"""Waits for an app to go quiet without touching it, and notes the inputs and its CPU time.

A look at the screen runs on the app's main thread. So the driver looks only once the app's CPU
time stands still, and what the app spends during a look is not counted.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from devices.agent.journeys.timing import SentInput
from devices.android.apps.cpu_time import TICK_MS, CpuReading, parse_readings, read_script
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

_NS_PER_S = 10**9
_QUIET_S = 0.5
_QUIET_TICKS = 2
"""The most that an idle app spends in that time, as when a cursor blinks."""
_LEAST_TIMED_WAIT_S = 4


@dataclass
class Stopwatch:
    phone: Phone
    package: str
    expected_s: Mapping[str, float]
    """How long each step kept the flow polling earlier. Nobody looks before that has passed."""
    late_s: Mapping[str, float] = field(default_factory=dict)
    """How long each step's late content takes, for which the flow itself does not wait."""
    inputs: list[SentInput] = field(default_factory=list)
    pids: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._last = CpuReading(0, {})
        self._has_looked = self._awaits_settling = False
        self._read(self._search)

    @property
    def now_ns(self) -> int:
        return self._last.at_ns

    @property
    def is_timing(self) -> bool:
        return bool(self.inputs) and self.inputs[-1].is_timed

    def before_input(
        self, step: str, *, is_timed: bool, is_held: bool = False, is_swipe: bool = False
    ) -> None:
        if self._awaits_settling and self.inputs[-1].step == step:
            return  # The second tap of a double tap has no time to lose.
        self._read(self._search)
        self.inputs.append(SentInput(step, is_timed, self.now_ns, is_held, is_swipe=is_swipe))
        self._awaits_settling = True

    def before_look(self) -> None:
        self._has_looked = True

    def sleep(self, seconds: float) -> None:
        self._read(self._quick, f"sleep {seconds:g}", self._quick, wait_s=seconds)
        if self.inputs:
            self.inputs[-1].polled_ns = self.now_ns - self.inputs[-1].after_ns

    def settle(self, timeout_s: float) -> None:
        first_s = _QUIET_S
        if self._awaits_settling and self.is_timing:
            step = self.inputs[-1].step
            first_s = max(first_s, self.expected_s.get(step, 0), self.late_s.get(step, 0))
            timeout_s = max(timeout_s, first_s + _LEAST_TIMED_WAIT_S)
        self._awaits_settling = False
        pause = f"sleep {_QUIET_S}"
        readings = self._read(
            self._quick, f"sleep {first_s:g}", self._quick, pause, self._search, wait_s=first_s
        )
        deadline_ns = readings[0].at_ns + timeout_s * _NS_PER_S
        while readings[-1].ticks_since(readings[-2]) > _QUIET_TICKS and self.now_ns < deadline_ns:
            readings = self._read(self._quick, pause, self._search)

    @property
    def _search(self) -> str:
        return read_script(self.package)

    @property
    def _quick(self) -> str:
        return read_script(self.package, self._last.ticks)

    def _read(self, *scripts: str, wait_s: float = 0) -> list[CpuReading]:
        timeout_s = wait_s + self.phone.adb.deadlines.command_s
        readings = parse_readings(self.phone.wait_for("; ".join(scripts), timeout_s).text)
        if len(readings) != sum(not script.startswith("sleep") for script in scripts):
            raise LabFault(f"{self.phone.serial} does not let adb read /proc/uptime.")
        for reading in readings:
            if self.inputs and not self._has_looked:
                self.inputs[-1].cpu_ms += reading.ticks_since(self._last) * TICK_MS
            self._last, self._has_looked = reading, False
            self.pids.update(reading.ticks)
        return readings
