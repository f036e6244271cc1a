"""What a phone can tell about a block afterwards: its log, a crash or ANR, and its screen."""

import re

from devices.android.phone import Phone
from devices.protocol.faults import LabFault

_BUFFERS = "-b main,system,crash"
_MOST_LINES = 20_000
_PNG = b"\x89PNG"
_LINE = re.compile(
    r"^\S+ \S+\s+(?P<pid>\d+)\s+\d+ (?P<level>[EFI]) (?P<tag>\w+)\s*: ?(?P<text>.*)$", re.M
)


def clear_log(phone: Phone) -> None:
    """It fails now and then, and an old crash left in the log would fail the next block."""
    clear = f"logcat {_BUFFERS} -c"
    output = phone.run(f"{clear} || {{ sleep 1; {clear}; }}")
    if output.exit_code != 0:
        raise LabFault(f"{phone.serial} cannot clear its log: {output.everything}")


def read_log(phone: Phone) -> str:
    return phone.run(f"logcat {_BUFFERS} -v threadtime -t {_MOST_LINES}").text


def rejected_compiled_code(log: str, tests_package: str) -> bool:
    """Code is compiled for one class path, and in-process tests put their APK in front of it.

    ART says the same in any process, so the class path that it found must hold the tests.
    """
    mismatch = rf"ClassLoaderContext classpath size mismatch.*\| .*/{re.escape(tests_package)}-"
    return re.search(mismatch, log) is not None


def crash_stack(log: str, package: str) -> str | None:
    """The app's Java or native crash. Those of other apps are not its fault."""
    name = rf"{re.escape(package)}(:[\w.:]+)?"
    return _report(log, "AndroidRuntime", rf"Process: {name},") or _report(
        log, "DEBUG", rf">>> {name} <<<"
    )


def anr_report(log: str, package: str) -> str | None:
    """MediaTek's builds of Android report it under a tag of their own, and only as information."""
    anr = rf"ANR in {re.escape(package)}(?![\w.])"
    reports = (_report(log, tag, anr) for tag in ("ActivityManager", "AnrManager", "ANRManager"))
    return next(filter(None, reports), None)


def anr_stacks(phone: Phone, package: str) -> str:
    """The threads at the app's latest ANR, from the drop box, which needs no root."""
    entries = re.split(
        r"^={10,}$", phone.run("dumpsys dropbox --print data_app_anr").text, flags=re.M
    )
    return next((entry for entry in reversed(entries) if f"Process: {package}\n" in entry), "")


def screenshot(phone: Phone) -> bytes | None:
    """None when a secure window forbids it."""
    image = phone.run("screencap -p").raw
    return image if image.startswith(_PNG) else None


def _report(log: str, tag: str, pattern: str) -> str | None:
    by_process: dict[str, list[str]] = {}
    for line in _LINE.finditer(log):
        if line["tag"] == tag and (line["level"] != "I" or tag == "AnrManager"):
            by_process.setdefault(line["pid"], []).append(line["text"])
    reports = ("\n".join(lines) for lines in by_process.values())
    return next((report for report in reports if re.search(pattern, report)), None)
