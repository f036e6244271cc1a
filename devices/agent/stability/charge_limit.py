"""Keeps a phone that lives on the cable from sitting at full charge, which swells batteries."""

from pathlib import Path

from devices.android.controls import steps
from devices.android.controls.power import charge_limit_step
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.android.session import NotRestored, boot_id, journal_path, undo_all
from devices.protocol.messages import Vitals

# The limit outlasts attempts, so it has a journal of its own.
_JOURNAL = "charge-limit"
_OVERSHOOT_PCT = 2
_LONGEST_STILL_HOURS = 6


class ChargeWatch:
    """Notices a charger that takes a limit, reads it back, and goes on charging."""

    def __init__(self, limit_pct: int) -> None:
        self.limit_pct = limit_pct
        self._lowest: tuple[int, float] | None = None
        """The lowest charge so far, and the uptime at which it was first seen."""

    def breach(self, vitals: Vitals) -> str | None:
        """Returns what is wrong, once for each rise or long stay above the limit."""
        level_pct = vitals.battery_pct
        if level_pct is None:
            return None
        if self._lowest is None or level_pct < self._lowest[0]:
            self._lowest = level_pct, vitals.uptime_s
        lowest_pct, since_s = self._lowest
        if level_pct <= self.limit_pct + _OVERSHOOT_PCT:
            return None
        if level_pct > lowest_pct + _OVERSHOOT_PCT:
            found = f"has risen from {lowest_pct}% to {level_pct}%"
        elif vitals.uptime_s - since_s >= _LONGEST_STILL_HOURS * 3600:
            found = f"has stayed at {level_pct}% for {_LONGEST_STILL_HOURS} hours"
        else:
            return None
        self._lowest = level_pct, vitals.uptime_s
        return (
            f"The charge limit of {self.limit_pct}% does not hold: the battery {found}. "
            "If setting it again does not help, use a hub that can switch its ports off."
        )


def limit_charge(phone: Phone, home: Path, limit_pct: int) -> bool:
    """Sets the limit, and returns whether the phone took it. Hold the phone's lock."""
    lift_charge_limit(phone, home)
    if not phone.is_rooted:
        return False
    step, undos = steps.probe(phone, charge_limit_step(limit_pct))
    Journal.begin(journal_path(home, phone, _JOURNAL), boot_id(phone)).record(undos)
    return bool(step.knobs) and not steps.apply(phone, step)


def lift_charge_limit(phone: Phone, home: Path) -> bool:
    """Removes the limit, and returns whether there was one."""
    journal = Journal.left_at(journal_path(home, phone, _JOURNAL))
    if journal is None:
        return False
    if problems := undo_all(phone, journal):
        raise NotRestored(f"{phone.serial} keeps its {problems[0]}. A reboot lifts the limit.")
    journal.delete()
    return True
