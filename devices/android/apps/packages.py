"""Installs, compiles and removes apps. Each command is judged by its output, not its exit code."""

import re
from collections.abc import Sequence
from shlex import quote

from devices.android.journal import Undo
from devices.android.phone import Phone
from devices.protocol.faults import JobFault, LabFault
from devices.suite.schema import Compilation

# No other phone would take these either. Any other failure is the lab's.
_BUILD_FAULTS = re.compile(
    r"INSTALL_PARSE_FAILED_|INSTALL_FAILED_(INVALID_APK|MISSING_SPLIT|BAD_SIGNATURE|DEXOPT"
    r"|DEPRECATED_SDK_VERSION|MISSING_SHARED_LIBRARY|SHARED_USER_INCOMPATIBLE)"
)
_FILTERS = {
    Compilation.SPEED: "speed",
    Compilation.SPEED_PROFILE: "speed-profile",
    Compilation.NONE: "verify",
}
_INSTALL_PROFILE = "androidx.profileinstaller.action.INSTALL_PROFILE"
_PROFILE_RECEIVER = "androidx.profileinstaller.ProfileInstallReceiver"


def is_installed(phone: Phone, package: str) -> bool:
    return package_uid(phone, package) is not None


def package_uid(phone: Phone, package: str) -> int | None:
    output = phone.run(f"pm list packages -U {quote(package)}")
    if output.exit_code != 0:
        raise LabFault(f"{phone.serial} cannot list its apps: {output.everything}")
    found = re.search(rf"^package:{re.escape(package)} uid:(\d+)", output.text, re.MULTILINE)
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
    """Erases the app's data too. An older build cannot be installed over a newer one."""
    undo = removal(package)
    if phone.outputs([undo.script, undo.read])[1] != undo.original:
        raise LabFault(
            f"{package} cannot be removed from {phone.serial}: it may be a system app or a "
            "device admin there. Use another phone, or give the build another application id."
        )


def install(phone: Phone, apks: Sequence[tuple[str, int]], name: str) -> None:
    """`apks` are the paths on the phone, and the sizes, of one APK or of a set of splits."""
    if len(apks) == 1:
        _install_step(phone, f"install -t -g {quote(apks[0][0])}", name)
    else:
        install_splits(phone, apks, name)


def install_splits(phone: Phone, apks: Sequence[tuple[str, int]], name: str) -> None:
    session = re.sub(r"\D", "", _install_step(phone, "install-create -t -g", name))
    try:
        for number, (path, size) in enumerate(apks):
            _install_step(phone, f"install-write -S {size} {session} {number}.apk {path}", name)
    except (JobFault, LabFault):
        phone.run(f"pm install-abandon {session}")
        raise
    _install_step(phone, f"install-commit {session}", name)


def _install_step(phone: Phone, arguments: str, name: str) -> str:
    answer = phone.run(f"pm {arguments}", timeout_s=phone.adb.deadlines.install_s).everything
    if "Success" not in answer:
        fault = JobFault if _BUILD_FAULTS.search(answer) else LabFault
        raise fault(f"{name} did not install on {phone.serial}: {answer}")
    return answer


def compile_ahead(phone: Phone, package: str, compilation: Compilation) -> str | None:
    """The compiler filter that Android reports afterwards, or None if it reports none."""
    if compilation is Compilation.SPEED_PROFILE:
        # As Macrobenchmark does: the app hands its baseline profile to ART when asked to.
        receiver = quote(f"{package}/{_PROFILE_RECEIVER}")
        phone.run(f"am broadcast -a {_INSTALL_PROFILE} -n {receiver}; {force_stop(package)}")
    phone.wait_for(
        f"cmd package compile -f -m {_FILTERS[compilation]} {quote(package)}",
        phone.adb.deadlines.install_s,
    )
    return parse_compiler_filter(phone.run("dumpsys package dexopt").text, package)


def parse_compiler_filter(dump: str, package: str) -> str | None:
    section = dump.partition(f"[{package}]\n")[2]
    own_lines = re.split(r"^\s*\[[\w.]+\]$", section, maxsplit=1, flags=re.MULTILINE)[0]
    status = re.search(r"status=([\w-]+)", own_lines)
    return status[1] if status else None


def force_stop(*packages: str) -> str:
    return "; ".join(f"am force-stop {quote(package)}" for package in dict.fromkeys(packages))
