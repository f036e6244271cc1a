"""Holds a borrowed phone steady, and knows after each block whether it stayed so."""

from typing import Literal

from devices.agent.stability.safety import Safety
from devices.agent.stability.thermostat import ShowVitals, Thermostat
from devices.android.apps.dialogs import stop_uiautomator
from devices.android.controls import clocks, daemons, power, screen, steps, watchdog
from devices.android.controls.steps import Step
from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

_ABSENT = "not on this phone"


class Stabiliser:
    def __init__(
        self, phone: Phone, journal: Journal, safety: Safety, show: ShowVitals = lambda _: None
    ) -> None:
        self._phone = phone
        self._journal = journal
        self._safety = safety
        self._locks: list[Step] = []
        self._lock_undos: list[Undo] = []
        self.thermostat = Thermostat(phone, safety, show)
        self.outcomes: dict[str, str] = {}
        """By step: what it did, or why it could not."""
        self.refused: list[str] = []

    @property
    def clocks(self) -> Literal["locked", "free"]:
        return "locked" if self._locks else "free"

    def stabilise(self, clock_pct: int) -> None:
        self.thermostat.check()
        self.thermostat.wait_until_cool()
        self.thermostat.guards_heat = True
        self._ready_screen()
        if self._phone.is_rooted:
            self._lock_clocks(clock_pct)
        else:
            why = "Magisk denied root" if self._phone.magisk_denied_root else "no root"
            self.outcomes[clocks.CPU_CLOCKS] = f"free: {why}"
        if not self._locks:
            accepted = power.enable_fixed_performance(self._phone, self._journal)
            self.outcomes[power.FIXED_PERFORMANCE] = "requested" if accepted else _ABSENT

    def held(self) -> bool:
        """Whether the locks lasted since the last look. If they did not, they are taken again."""
        self.thermostat.check()
        if not self._locks:
            return True
        watchdog.arm(self._phone, self._lock_undos, self._safety.abort_at_c)  # If it has ended.
        if not steps.slipped(self._phone, self._locks):
            return True
        self.thermostat.wait_until_cool()
        for step in self._locks:
            if wrong := steps.apply(self._phone, step):
                raise LabFault(f"{self._phone.serial} lost its {step.name} for good: {wrong[0]}.")
        return False

    def _ready_screen(self) -> None:
        stop_uiautomator(self._phone)
        screen.wake(self._phone)
        if screen.is_locked(self._phone):
            raise LabFault(
                f"{self._phone.serial} is locked. Unlock it, or remove its screen lock for good."
            )
        self.outcomes["dialogs"] = "closed"
        for wanted in screen.screen_steps():
            step, undos = steps.probe(self._phone, wanted)
            self._journal.record(undos)
            self._apply(step, undos)

    def _lock_clocks(self, clock_pct: int) -> None:
        probed = [steps.probe(self._phone, step) for step in self._lock_steps(clock_pct)]
        if not any(step.knobs for step, _ in probed if step.name == clocks.CPU_CLOCKS):
            self.outcomes[clocks.CPU_CLOCKS] = "free: the phone lists no CPU speeds"
            return
        self._lock_undos = [undo for _, undos in probed for undo in undos]
        self._journal.record(self._lock_undos)
        watchdog.arm(self._phone, self._lock_undos, self._safety.abort_at_c)
        applied = [(step, undos) for step, undos in probed if self._apply(step, undos)]
        if any(step.name == clocks.CPU_CLOCKS for step, _ in applied):
            self._locks = [step for step, _ in applied]
            return
        # With free clocks, stopped thermal control is all risk and no gain.
        for step, undos in reversed(applied):
            if remaining := steps.undo(self._phone, undos):
                raise LabFault(f"{self._phone.serial} kept its {step.name}: {remaining[0]}.")
            self.outcomes[step.name] = "left alone, since the clocks are free"

    def _lock_steps(self, clock_pct: int) -> list[Step]:
        policies = clocks.read_cpu_policies(self._phone)
        locks = [
            daemons.boost_step(),
            daemons.power_hal_step(self._phone),
            clocks.hotplug_step(policies),
            clocks.cpu_step(policies, clock_pct),
            clocks.gpu_step(self._phone, clock_pct),
        ]
        if self.thermostat.can_read_temperature:
            return [daemons.thermal_step(), *locks]
        self.outcomes[daemons.THERMAL_CONTROL] = "left running: the temperature cannot be read"
        return locks

    def _apply(self, step: Step, undos: list[Undo]) -> bool:
        """A step that does not take whole is taken back, and the outcome says why."""
        if not step.knobs:
            self.outcomes[step.name] = _ABSENT
            return False
        if wrong := steps.apply(self._phone, step):
            steps.undo(self._phone, undos)
            self.refused.append(step.name)
            self.outcomes[step.name] = f"refused: {wrong[0]}"
            return False
        self.outcomes[step.name] = step.outcome
        return True
