"""Holds a phone steady, and knows after each block whether it stayed so.

What the phone refuses, or keeps undoing, is given up and recorded. Measuring goes on without it.
"""

from collections.abc import Mapping
from typing import Literal

from devices.agent.stability.clock_locks import ClockLocks
from devices.agent.stability.health_monitor import HealthMonitor, ShowVitals
from devices.agent.stability.outcomes import ABSENT, StepOutcomes
from devices.agent.stability.safety import Safety
from devices.android.apps.uiautomator import stop_uiautomator
from devices.android.controls import power, screen, steps
from devices.android.controls.clocks import CPU_CLOCKS
from devices.android.controls.daemons import THERMAL_CONTROL
from devices.android.controls.page_cache import PAGE_CACHE, drop_page_cache
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.faults import ConditionsChanged, LabFault

COOLING = "cooling"

_MOST_SPOILED_IN_A_ROW = 3


class Stabiliser:
    def __init__(
        self, phone: Phone, journal: Journal, safety: Safety, show: ShowVitals = lambda _: None
    ) -> None:
        self._phone = phone
        self._journal = journal
        self._spoiled_in_a_row = 0
        self.monitor = HealthMonitor(phone, safety, show)
        self.outcomes = StepOutcomes(phone)
        self.drops_page_cache = False
        self._locks = ClockLocks(phone, journal, self.outcomes, safety.abort_at_c)

    @property
    def clocks(self) -> Literal["locked", "free"]:
        return "locked" if self._locks.holds(CPU_CLOCKS) else "free"

    def stabilise(self, clock_pct: int, *, animated: bool = False) -> None:
        self.monitor.check()
        self.monitor.wait_until_cool()
        self.monitor.guards_heat = True
        self._ready_screen(animated)
        words = self.outcomes.words
        if self._phone.is_rooted:
            can_guard = self.monitor.can_read_temperature
            if not can_guard:
                words[THERMAL_CONTROL] = "left running: the temperature cannot be read"
            self._locks.take(clock_pct, stops_thermal_control=can_guard)
        else:
            why = "Magisk denied root" if self._phone.magisk_denied_root else "no root"
            words[CPU_CLOCKS] = f"free: {why}"
        self._follow_locks()
        self.drops_page_cache = drop_page_cache(self._phone)
        words[PAGE_CACHE] = "dropped before cold starts" if self.drops_page_cache else ABSENT

    def check(self) -> None:
        """Ends the attempt if the phone is unfit to go on, and notes which locks have slipped."""
        self.monitor.check()
        self._locks.check()

    def begin_block(self, *, is_sampled: bool) -> None:
        """Cools the phone and takes its locks again. Only a sampled block can give a step up."""
        self.monitor.wait_until_cool()
        if refused := self._locks.retake():
            # A thermal cap refuses a lock only for as long as the phone is warm.
            self.monitor.start_cooler()
            self.monitor.wait_until_cool()
            refused = self._locks.retake()
        if self._may_fall_asleep:
            self._wake()
        if not is_sampled:
            return
        if lost := refused or self._throttling("it is throttled even at rest"):
            self._give_up(lost)
        self._locks.start_block()

    def end_block(self, *, is_sampled: bool) -> bool:
        """Returns whether the block can count: whether it ran as the conditions say."""
        if not is_sampled:
            self.check()
            return True
        self.monitor.check()
        lost = self._locks.lost_in_block() or self._throttling("it is throttled within each block")
        if not lost:
            self._spoiled_in_a_row = 0
            return True
        self.monitor.start_cooler()
        self._spoiled_in_a_row += 1
        if self._spoiled_in_a_row == _MOST_SPOILED_IN_A_ROW:
            self._give_up(lost)
        return False

    def stayed_awake(self) -> bool:
        return not self._may_fall_asleep or screen.is_awake(self._phone)

    @property
    def _may_fall_asleep(self) -> bool:
        return screen.STAY_AWAKE in self.outcomes.refused

    def _throttling(self, why: str) -> dict[str, str]:
        """Reports throttling with free clocks, where a slow before would hide a slower after."""
        is_avoided = self.clocks == "free" and COOLING not in self.outcomes.refused
        return {COOLING: why} if is_avoided and self.monitor.is_throttled else {}

    def _give_up(self, reasons: Mapping[str, str]) -> None:
        self._spoiled_in_a_row = 0
        if COOLING in reasons:
            self.outcomes.refuse(COOLING, reasons[COOLING])
        else:
            self._locks.give_up(reasons)
            self._follow_locks()
        lost = "; ".join(f"{name} ({why})" for name, why in reasons.items())
        raise ConditionsChanged(f"{self._phone.serial} lost its {lost}.")

    def _follow_locks(self) -> None:
        self.monitor.clocks_are_pinned = self._locks.holds(CPU_CLOCKS)
        self.monitor.replaces_thermal_control = self._locks.holds(THERMAL_CONTROL)
        if self.clocks == "free":
            accepted = power.enable_fixed_performance(self._phone, self._journal)
            self.outcomes.words[power.FIXED_PERFORMANCE] = "requested" if accepted else ABSENT

    def _ready_screen(self, animated: bool) -> None:
        self._wake()
        if stop_uiautomator(self._phone):
            self.outcomes.words["dialogs"] = "closed"
        else:
            self.outcomes.refuse("dialogs", "a uiautomator2 server will not stop")
        for wanted in screen.screen_steps(animated=animated):
            step, undos = steps.probe(self._phone, wanted)
            self._journal.record(undos)
            self.outcomes.apply(step, undos)

    def _wake(self) -> None:
        """Wakes the screen, or raises: an app behind a dark or locked one draws nothing."""
        screen.wake(self._phone)
        if screen.is_locked(self._phone):
            raise LabFault(
                f"{self._phone.serial} is locked. Unlock it, or remove its screen lock for good."
            )
        if not screen.is_awake(self._phone):
            raise LabFault(
                f"The screen of {self._phone.serial} stays off. Wake it, and under Developer "
                'options turn on "Stay awake".'
            )
