"""Lists or restores all of a host's phones. One that fails does not stop the others."""

from pathlib import Path

from adbutils import AdbClient

from devices.agent.stability.charge_limit import lift_charge_limit
from devices.android.adb import Adb
from devices.android.adb_server import ListedPhone, choose_phone, list_phones
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.android.session import exclusive, restore_leftovers
from devices.protocol.faults import LabFault, Unavailable
from devices.protocol.messages import Check, DeviceReport


def describe_phones(client: AdbClient, home: Path) -> list[DeviceReport]:
    return [_describe(client, home, listed) for listed in list_phones(client)]


def restore_phones(client: AdbClient, home: Path, serial: str | None) -> list[Check]:
    phones = list_phones(client)
    choose_phone(phones, serial)  # Explains it if there is no such phone.
    return [_restore(client, home, listed) for listed in phones if serial in (None, listed.serial)]


def _describe(client: AdbClient, home: Path, listed: ListedPhone) -> DeviceReport:
    if listed.problem:
        return DeviceReport(serial=listed.serial, state="unusable", problem=listed.problem)
    phone = Phone(Adb(client, listed.serial))
    try:
        # Probing for root would disturb a phone that is being measured.
        with exclusive(phone, home, wait_s=0):
            return DeviceReport(serial=phone.serial, state="idle", profile=read_profile(phone))
    except LabFault as fault:
        is_busy = isinstance(fault, Unavailable)
        return DeviceReport(
            serial=phone.serial, state="busy" if is_busy else "unusable", problem=str(fault)
        )


def _restore(client: AdbClient, home: Path, listed: ListedPhone) -> Check:
    if listed.problem:
        return Check(name=listed.serial, status="warning", finding="skipped", fix=listed.problem)
    phone = Phone(Adb(client, listed.serial))
    try:
        with exclusive(phone, home):
            undone, lifted = restore_leftovers(phone, home), lift_charge_limit(phone, home)
    except LabFault as fault:
        return Check(name=phone.serial, status="failed", finding="not restored", fix=str(fault))
    if undone == "clocks":
        fix = "For the rest, run this with the PACEGATE_HOME of the process that was killed."
        finding = "restored its clocks and thermal control only"
        return Check(name=phone.serial, status="warning", finding=finding, fix=fix)
    finding = "restored" if undone or lifted else "nothing to restore"
    return Check(name=phone.serial, status="ok", finding=finding)
