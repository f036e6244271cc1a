"""Keeps a phone that lives on the cable from sitting at full charge, which swells batteries."""

from pathlib import Path

from devices.android.controls import steps
from devices.android.controls.power import charge_limit_step
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.android.session import NotRestored, boot_id, journal_path, undo_all

# The limit outlasts attempts, so it has a journal of its own.
_JOURNAL = "charge-limit"


def limit_charge(phone: Phone, home: Path, limit_pct: int) -> bool:
    """Says whether the phone offers a limit and took it. Hold the phone's lock."""
    lift_charge_limit(phone, home)
    if not phone.is_rooted:
        return False
    step, undos = steps.probe(phone, charge_limit_step(limit_pct))
    Journal.begin(journal_path(home, phone, _JOURNAL), boot_id(phone)).record(undos)
    return bool(step.knobs) and not steps.apply(phone, step)


def lift_charge_limit(phone: Phone, home: Path) -> bool:
    """Says whether there was one."""
    journal = Journal.left_at(journal_path(home, phone, _JOURNAL))
    if journal is None:
        return False
    if problems := undo_all(phone, journal):
        raise NotRestored(f"{phone.serial} keeps its {problems[0]}. A reboot lifts the limit.")
    journal.delete()
    return True
