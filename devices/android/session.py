"""A session on a phone: one process at a time has it, and restores it at the end."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from devices.android.controls import clocks, steps, watchdog
from devices.android.journal import Journal, Undo
from devices.android.phone import SCRATCH, Phone
from devices.android.vitals import READ_BOOT_ID
from devices.host.locks import SHARED_FOLDER, file_lock
from devices.protocol.faults import HostFault, LabFault, Unavailable

# Long enough for an idle agent to finish its check of the phone.
_LOCK_WAIT_S = 5.0


class NotRestored(LabFault):
    """A change could not be undone. The next start or `device restore` tries again."""


@contextlib.contextmanager
def exclusive(phone: Phone, home: Path, wait_s: float = _LOCK_WAIT_S) -> Iterator[None]:
    """Locks the phone: between users, and in `home` for a service with a /tmp of its own."""
    name = f"pacegate-{phone.adb.client.port}-{phone.identity}.lock"
    in_use = Unavailable(
        f"Another Pacegate process is using {phone.serial}. Wait for it, or stop it."
    )
    with (
        file_lock(SHARED_FOLDER / name, in_use, wait_s),
        file_lock(_folder(home) / name, in_use, wait_s),
    ):
        yield


def journal_path(home: Path, phone: Phone, purpose: str = "loan") -> Path:
    return _folder(home) / phone.identity / f"{purpose}.json"


def _folder(home: Path) -> Path:
    folder = home / "phones"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HostFault(
            f"{folder} cannot be made ({error.strerror}), and no phone is changed without a "
            "journal there. Set PACEGATE_HOME to a folder that you may write to."
        ) from None
    return folder


@contextlib.contextmanager
def phone_session(phone: Phone, home: Path) -> Iterator[Journal]:
    """Locks the phone and yields a journal, all of which is undone on any exit."""
    with exclusive(phone, home):
        restore_leftovers(phone, home)
        journal = Journal.begin(journal_path(home, phone), boot_id(phone))
        try:
            phone.run(f"mkdir -p {SCRATCH}")
            yield journal
        except LabFault as fault:
            try:
                _restore(phone, journal)
            except NotRestored as also:
                raise NotRestored(f"{fault} {also}") from fault
            raise
        except BaseException:
            _restore(phone, journal)
            raise
        _restore(phone, journal)


def has_leftovers(phone: Phone, home: Path) -> bool:
    return journal_path(home, phone).exists() or watchdog.is_running(phone)


def restore_leftovers(phone: Phone, home: Path) -> Literal["all", "clocks"] | None:
    """Undoes what a killed process left behind, and says how much that was. Hold the lock."""
    # First, since it may be another home's, and then it alone knows the original clocks.
    had_watchdog = watchdog.is_running(phone)
    is_unwatched = not had_watchdog or watchdog.fire(phone)
    journal = Journal.left_at(journal_path(home, phone))
    if journal is not None:
        _restore(phone, journal)
        return "all"
    if not is_unwatched:
        raise NotRestored(
            f"{phone.serial} may have its thermal control off: another Pacegate process left it "
            "so, and its watchdog does not answer. Reboot the phone."
        )
    return "clocks" if had_watchdog else None


def undo_all(phone: Phone, journal: Journal) -> list[str]:
    """Undoes each step, last first, going on past those that fail. Describes what remains."""
    boots = boot_id(phone), journal.entries.boot_id
    rebooted = all(boots) and boots[0] != boots[1]  # An id that cannot be read proves no reboot.
    by_step: dict[str, list[Undo]] = {}
    for entry in journal.entries.undos:
        by_step.setdefault(entry.step, []).append(entry)
    problems = []
    for step, undos in reversed(by_step.items()):
        due = [entry for entry in undos if not (rebooted and entry.ends_with_reboot)]
        try:
            remaining = steps.undo(phone, clocks.without_saved_limits(phone, due))
        except LabFault as fault:
            remaining = [str(fault)]
        if remaining:
            problems.append(f"{step}: {remaining[0].rstrip('.')}")
        else:
            journal.forget(step)
    return problems


def _restore(phone: Phone, journal: Journal) -> None:
    problems = _try_to_restore(phone, journal)
    # One dropped command must not leave thermal control off.
    problems = problems and _try_to_restore(phone, journal)
    if problems:
        raise NotRestored(
            f"{phone.serial} is not fully restored ({problems[0]}). Once it answers again, run "
            "`pacegate device restore`. A reboot also restores its clocks and thermal control."
        )


def _try_to_restore(phone: Phone, journal: Journal) -> list[str]:
    problems: list[str] = []
    try:
        problems = undo_all(phone, journal)
        if problems:
            watchdog.fire(phone)
        else:
            watchdog.disarm(phone)
        # These need no root, so they go even if something else remains.
        for port in journal.entries.reversed_ports:
            phone.adb.remove_reverse(port)
        # A watchdog that still runs is told to fire through a file in that folder.
        is_watched = problems and watchdog.is_running(phone)
        phone.run(f"rm -f {SCRATCH}/*.apk" if is_watched else f"rm -rf {SCRATCH}")
    except LabFault as fault:
        return problems or [str(fault).rstrip(".")]
    if not problems:
        journal.delete()
    return problems


def boot_id(phone: Phone) -> str:
    return phone.outputs([READ_BOOT_ID])[0]
