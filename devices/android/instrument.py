"""Runs `am instrument`, and collects the files that the tests wrote."""

from collections.abc import Mapping
from pathlib import Path
from shlex import join, quote

from devices.android.journal import Undo
from devices.android.launch import Argument, as_text
from devices.android.phone import Phone


def instrument(
    phone: Phone, component: str, arguments: Mapping[str, Argument], timeout_s: float
) -> str:
    """The raw output. The exit code is 0 after failures and crashes too."""
    words = ["am", "instrument", "-w", "-r"]
    for key, value in arguments.items():
        words += ["-e", key, as_text(value)]
    return phone.wait_for(join([*words, component]), timeout_s).everything + "\n"


def output_folder(target_package: str) -> str:
    """Under scoped storage, the one place that both the app and adb may write."""
    return f"/sdcard/Android/media/{target_package}/pacegate"


def output_removal(folder: str) -> Undo:
    parent = quote(folder.rpartition("/")[0])
    return Undo(
        step="test output",
        script=f"rm -rf {quote(folder)}; rmdir {parent}",
        read=f"[ -e {quote(folder)} ] && echo left",
        original="",
    )


def empty_folder(phone: Phone, folder: str) -> None:
    phone.run(f"rm -rf {quote(folder)}; mkdir -p {quote(folder)}")


def list_files(phone: Phone, folder: str) -> list[str]:
    return phone.run(f"ls {quote(folder)}").text.splitlines()


def pull(phone: Phone, source: str, target: Path) -> Path:
    with target.open("wb") as file:
        phone.adb.pull(source, file)
    return target
