"""What a phone can tell about a block afterwards: its log, a crash or ANR, and its screen."""

import re

from devices.android.phone import Phone

_BUFFERS = "-b main,system,crash"
_MOST_LINES = 20_000
_READ = f"logcat {_BUFFERS} -v threadtime -t {_MOST_LINES}"
_PNG = b"\x89PNG"
_LINE = re.compile(
    r"^\S+ \S+\s+(?P<pid>\d+)\s+\d+ (?P<level>[EFI]) (?P<tag>\w+)\s*: ?(?P<text>.*)$", re.M
)


def clear_log(phone: Phone) -> None:
    """Makes `read_log` start here, since an old crash would fail the next block.

    On some phones `logcat -c` fails, or does nothing, so what it leaves is remembered.
    """
    left = phone.run(f"logcat {_BUFFERS} -c; {_READ}").text
    phone.old_log_lines = frozenset(left.splitlines())


def read_log(phone: Phone) -> str:
    lines = phone.run(_READ).text.splitlines()
    return "".join(f"{line}\n" for line in lines if line not in phone.old_log_lines)


def crash_stack(log: str, package: str) -> str | None:
    """Returns the stack of the app's own Java or native crash, if the log has one."""
    name = rf"{re.escape(package)}(:[\w.:]+)?"
    return _report(log, "AndroidRuntime", rf"Process: {name},") or _report(
        log, "DEBUG", rf">>> {name} <<<"
    )


def anr_report(log: str, package: str) -> str | None:
    """Returns the app's ANR report. MediaTek logs it under its own tag, as information."""
    anr = rf"ANR in {re.escape(package)}(?![\w.])"
    reports = (_report(log, tag, anr) for tag in ("ActivityManager", "AnrManager", "ANRManager"))
    return next(filter(None, reports), None)


def anr_stacks(phone: Phone, package: str) -> str:
    """Returns the threads at the app's latest ANR, from the drop box, which needs no root."""
    entries = re.split(
        r"^={10,}$", phone.run("dumpsys dropbox --print data_app_anr").text, flags=re.M
    )
    ours = re.compile(rf"^Process: {re.escape(package)}(:\S+)?$", re.M)
    return next((entry for entry in reversed(entries) if ours.search(entry)), "")


def screenshot(phone: Phone) -> bytes | None:
    """Returns a PNG of the screen, or None when a secure window forbids it."""
    image = phone.run("screencap -p").raw
    return image if image.startswith(_PNG) else None


def _report(log: str, tag: str, pattern: str) -> str | None:
    by_process: dict[str, list[str]] = {}
    for line in _LINE.finditer(log):
        if line["tag"] == tag and (line["level"] != "I" or tag == "AnrManager"):
            by_process.setdefault(line["pid"], []).append(line["text"])
    reports = ("\n".join(lines) for lines in by_process.values())
    return next((report for report in reports if re.search(pattern, report)), None)
