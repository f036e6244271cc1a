"""Starts an app with `am start -W`, and reads its time and its memory."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from shlex import join, quote

from devices.android.phone import Phone

Argument = str | bool | int | float

_EXTRA_OPTIONS = {str: "--es", bool: "--ez", int: "--ei", float: "--ef"}
_ASKS = re.compile(r"\.(permissioncontroller|packageinstaller)$")


@dataclass(frozen=True)
class Launch:
    output: str
    error: str | None
    state: str | None
    """COLD, WARM, HOT, RELAUNCH or UNKNOWN. Before Android 10 there is none."""
    timed_out: bool
    total_ms: int | None
    """Missing when the start took too long for Android to time it."""
    wait_ms: int | None
    package: str | None
    """Of the activity whose first frame ended the start."""

    def ended_outside(self, package: str) -> bool:
        """Whether the time is of another app's screen, as when this one closes itself at once.

        Android's own request for a permission is part of the app's start.
        """
        return self.package not in (None, package) and not _ASKS.search(self.package or "")


def as_text(value: Argument) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def intent(
    package: str | None, activity: str | None, link: str | None, extras: Mapping[str, Argument]
) -> list[str]:
    if link is not None:
        words = [
            "-a",
            "android.intent.action.VIEW",
            "-d",
            link,
            *(["-p", package] if package else []),
        ]
    else:
        words = ["-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER"]
        words += ["-n", f"{package}/{activity}"]
    for key, value in extras.items():
        is_long = isinstance(value, int) and abs(value) >= 2**31
        words += ["--el" if is_long else _EXTRA_OPTIONS[type(value)], key, as_text(value)]
    return words


def start(phone: Phone, intent_words: list[str], timeout_s: float, kind: str) -> Launch:
    # A warm start is a new activity in the living process.
    options = ["--activity-clear-task"] if kind == "warm" else []
    output = phone.wait_for(join(["am", "start", "-W", *options, *intent_words]), timeout_s)
    return parse_launch(output.everything)


def parse_launch(output: str) -> Launch:
    def field(pattern: str) -> str | None:
        found = re.search(f"^{pattern}", output, re.MULTILINE)
        return found[1] if found else None

    total, wait = field(r"TotalTime: (\d+)"), field(r"WaitTime: (\d+)")
    # A missing activity prints an error and can still exit 0.
    error = field(r"(?:Error: |Security exception: |java\.lang\.\w+: )(.+)")
    return Launch(
        output=output,
        error=error or (None if field(r"Status: (\w+)") else "Android gave no status"),
        state=field(r"LaunchState: (\w+)"),
        timed_out=field(r"Status: (\w+)") == "timeout",
        total_ms=int(total) if total else None,
        wait_ms=int(wait) if wait else None,
        package=field(r"Activity: ([\w.]+)/"),
    )


def memory_kb(phone: Phone, package: str, settle_s: float) -> dict[str, int]:
    """Returns the PSS and Java heap of the app's main process, once it has settled."""
    return parse_memory(phone.run(f"sleep {settle_s:g}; dumpsys meminfo {quote(package)}").text)


def parse_memory(dump: str) -> dict[str, int]:
    # Before Android 11 the summary says "TOTAL:".
    patterns = {"memory_pss": r"TOTAL(?: PSS)?:\s+(\d+)", "memory_java_heap": r"Java Heap:\s+(\d+)"}
    found = {metric: re.search(pattern, dump) for metric, pattern in patterns.items()}
    return {metric: int(match[1]) for metric, match in found.items() if match}
