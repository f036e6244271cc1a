"""Installs and removes apps. Each command is judged by its output, not its exit code."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from shlex import quote

from devices.android.journal import Undo
from devices.android.phone import Phone
from devices.protocol.faults import JobFault, LabFault

# No other phone would take these either. Any other failure is the lab's.
_BUILD_FAULTS = re.compile(
    r"INSTALL_PARSE_FAILED_|INSTALL_FAILED_(INVALID_APK|MISSING_SPLIT|BAD_SIGNATURE|DEXOPT"
    r"|DEPRECATED_SDK_VERSION|MISSING_SHARED_LIBRARY|SHARED_USER_INCOMPATIBLE)"
)
_GRANTS_REFUSED = "android.permission.INSTALL_GRANT_RUNTIME_PERMISSIONS"
_XIAOMI_FIX = "On a Xiaomi, switch on `Install via USB` in the developer options."


class GrantsRefused(LabFault):
    """The shell may not grant permissions, as on a Xiaomi without its USB security setting."""


def is_installed(phone: Phone, package: str) -> bool:
    """Whether any user has it. An uninstall reaches into a work profile or Secure Folder too."""
    dump = phone.run(f"dumpsys package {quote(package)}").text
    return f"Package [{package}]" in dump or package_uid(phone, package) is not None


def package_uid(phone: Phone, package: str) -> int | None:
    # Without --user it lists every user's, and throws at one that is closed to the shell.
    output = phone.run(f"pm list packages -U --user 0 {quote(package)}")
    if output.exit_code != 0:
        raise LabFault(f"{phone.serial} cannot list its apps: {output.everything}")
    return parse_uid(output.text, package)


def parse_uid(listing: str, package: str) -> int | None:
    found = re.search(rf"^package:{re.escape(package)} uid:(\d+)", listing, re.MULTILINE)
    return int(found[1]) if found else None


def removal(package: str) -> Undo:
    return Undo(
        step=f"app {package}",
        script=f"pm uninstall {quote(package)}",
        # A package manager that is still starting would print nothing too.
        read=f"pm path android >/dev/null && echo listed:$(pm path {quote(package)})",
        original="listed:",
    )


def uninstall(phone: Phone, package: str) -> None:
    """Uninstalls the app and its data. An older build cannot be installed over a newer one."""
    undo = removal(package)
    if phone.outputs([undo.script, undo.read])[1] != undo.original:
        raise LabFault(
            f"{package} cannot be removed from {phone.serial}: it may be a system app or a "
            "device admin there. Use another phone, or give the build another application id."
        )


def install(phone: Phone, apks: Sequence[tuple[str, int]], name: str) -> bool:
    """Installs an app, and returns whether it could be granted its runtime permissions.

    `apks` are the paths on the phone, and the sizes, of one APK or of a set of splits.
    """
    for root in (False, True) if phone.is_rooted else (False,):
        with suppress(GrantsRefused):
            _install(phone, apks, name, "-t -g", root)
            return True
    _install(phone, apks, name, "-t", root=False)
    return False


def install_splits(
    phone: Phone, apks: Sequence[tuple[str, int]], name: str, flags: str = "-t", root: bool = False
) -> None:
    step = partial(_install_step, phone, name=name, root=root)
    session = re.sub(r"\D", "", step(f"install-create {flags}").rpartition("Success")[2])
    try:
        for number, (path, size) in enumerate(apks):
            step(f"install-write -S {size} {session} {number}.apk {path}")
    except (JobFault, LabFault):
        phone.run(f"pm install-abandon {session}", root=root)
        raise
    step(f"install-commit {session}")


def install_fault(answer: str, message: str) -> JobFault | LabFault | None:
    """Returns the fault that `pm`'s answer amounts to, or None for a success."""
    if re.search(r"^Success\b", answer, re.MULTILINE):
        return None
    # The frames of a stack say nothing to the reader.
    said = " ".join(re.sub(r"^\s+at .*", "", answer, flags=re.MULTILINE).split())
    if _GRANTS_REFUSED in answer:
        return GrantsRefused(f"{message}: {said}")
    if "INSTALL_FAILED_USER_RESTRICTED" in answer:
        return LabFault(f"{message}: {said} {_XIAOMI_FIX}")
    return (JobFault if _BUILD_FAULTS.search(answer) else LabFault)(f"{message}: {said}")


def _install(
    phone: Phone, apks: Sequence[tuple[str, int]], name: str, flags: str, root: bool
) -> None:
    if len(apks) == 1:
        _install_step(phone, f"install {flags} {quote(apks[0][0])}", name, root)
    else:
        install_splits(phone, apks, name, flags, root)


def _install_step(phone: Phone, arguments: str, name: str, root: bool) -> str:
    timeout_s = phone.adb.deadlines.install_s
    output = phone.run(f"pm {arguments}", root=root, timeout_s=timeout_s)
    if fault := install_fault(output.everything, f"{name} did not install on {phone.serial}"):
        raise fault
    return output.text


def force_stop(*packages: str) -> str:
    return "; ".join(f"am force-stop {quote(package)}" for package in dict.fromkeys(packages))
