"""The steps that need root: takes them under a watchdog, checks them, and gives them up."""

from collections.abc import Mapping

from devices.agent.stability.outcomes import StepOutcomes
from devices.android.controls import clocks, daemons, steps, watchdog
from devices.android.controls.clocks import CPU_CLOCKS
from devices.android.controls.steps import Step
from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

_LEAST_PINNED_PCT = 99
_STATISTICS_TRIAL_S = 0.1


class ClockLocks:
    def __init__(
        self, phone: Phone, journal: Journal, outcomes: StepOutcomes, abort_at_c: float
    ) -> None:
        self._phone = phone
        self._journal = journal
        self._outcomes = outcomes
        self._abort_at_c = abort_at_c
        self._held: dict[str, tuple[Step, list[Undo]]] = {}
        self._pinned_khz: dict[str, int] = {}
        """By policy folder. Empty unless every cluster's statistics can be trusted."""
        self._ticks: list[dict[int, int]] = []
        self._have_slipped = False

    def holds(self, step: str) -> bool:
        return step in self._held

    def take(self, clock_pct: int, *, stops_thermal_control: bool) -> None:
        policies = clocks.read_cpu_policies(self._phone)
        if not (policies and all(policy.speeds_khz for policy in policies)):
            self._outcomes.words[CPU_CLOCKS] = "free: the phone lists no CPU speeds"
            return
        wanted = [
            *([daemons.thermal_step()] if stops_thermal_control else []),
            daemons.boost_step(),
            daemons.power_hal_step(self._phone),
            clocks.hotplug_step(policies),
            clocks.cpu_step(clocks.confirm_floors(self._phone, policies), clock_pct),
            clocks.gpu_step(self._phone, clock_pct),
        ]
        probed = [steps.probe(self._phone, step) for step in wanted]
        undos = [undo for _, undos in probed for undo in undos]
        self._journal.record(undos)
        if not watchdog.arm(self._phone, undos, self._abort_at_c):
            self._outcomes.refuse(CPU_CLOCKS, "the watchdog did not start")
            return
        self._held = {it[0].name: it for it in probed if self._outcomes.apply(*it)}
        if self.holds(CPU_CLOCKS):
            self._try_statistics(clocks.pinned_speeds(policies, clock_pct))
        else:
            self._release_all()

    def check(self) -> list[str]:
        """Returns the steps that no longer hold, which `retake` will apply again."""
        if not self._held:
            return []
        undos = [undo for _, undos in self._held.values() for undo in undos]
        if not watchdog.arm(self._phone, undos, self._abort_at_c):
            raise LabFault(f"The watchdog on {self._phone.serial} ended, and will not start again.")
        slipped = steps.slipped(self._phone, [step for step, _ in self._held.values()])
        self._have_slipped = bool(slipped)
        return slipped

    def retake(self) -> dict[str, str]:
        """Applies the steps again if any slipped, and returns why for each that is refused."""
        if not self._have_slipped:
            return {}
        wrong = {name: steps.apply(self._phone, step) for name, (step, _) in self._held.items()}
        self._have_slipped = any(wrong.values())
        return {name: found[0] for name, found in wrong.items() if found}

    def start_block(self) -> None:
        self._ticks = self._read_ticks()

    def lost_in_block(self) -> dict[str, str]:
        """Returns why, for each step that did not last since `start_block`."""
        shares_pct = self._pinned_shares_pct()
        lost = dict.fromkeys(self.check(), "the phone keeps undoing it")
        if shares_pct:
            # A boost or a cap can come and go between two reads of the limits, or after the block.
            lost.pop(CPU_CLOCKS, None)
            if (least_pct := min(shares_pct)) < _LEAST_PINNED_PCT:
                lost[CPU_CLOCKS] = f"a cluster kept its speed for only {least_pct}% of a block"
        return lost

    def give_up(self, reasons: Mapping[str, str]) -> None:
        for name in reversed(list(self._held)):
            if name in reasons:
                self._release(name)
                self._outcomes.refuse(name, reasons[name])
        if CPU_CLOCKS in reasons:
            self._release_all()

    def _release_all(self) -> None:
        # With free clocks, stopped thermal control is all risk and no gain.
        for name in reversed(list(self._held)):
            self._release(name)
            self._outcomes.words[name] = "left alone, since the clocks are free"
        self._pinned_khz = {}

    def _release(self, name: str) -> None:
        _, undos = self._held.pop(name)
        if remaining := steps.undo(self._phone, undos):
            raise LabFault(f"{self._phone.serial} kept its {name}: {remaining[0]}.")
        self._journal.forget(name)

    def _try_statistics(self, pinned_khz: dict[str, int]) -> None:
        """Tests time_in_state, which before Linux 5.10 can miss switches and be stale."""
        self._pinned_khz = pinned_khz
        self.start_block()
        self._phone.sleep(_STATISTICS_TRIAL_S)
        if not all(self._pinned_shares_pct() or [0]):
            speeds = self._phone.outputs([f"cat {it}/scaling_cur_freq" for it in pinned_khz])
            if speeds == [str(khz) for khz in pinned_khz.values()]:
                self._pinned_khz = {}

    def _pinned_shares_pct(self) -> list[int]:
        """Returns each cluster's share of time at its speed, or nothing if one does not say."""
        shares_pct = []
        later = self._read_ticks()
        for khz, start, end in zip(self._pinned_khz.values(), self._ticks, later, strict=False):
            total = sum(end.values()) - sum(start.values())
            if not start or total <= 0:
                return []
            shares_pct.append(100 * (end.get(khz, 0) - start.get(khz, 0)) // total)
        return shares_pct

    def _read_ticks(self) -> list[dict[int, int]]:
        # As the shell user, since `su` would wake Magisk just before a block.
        texts = self._phone.outputs([f"cat {it}/stats/time_in_state" for it in self._pinned_khz])
        return [clocks.parse_time_in_state(text) for text in texts]
