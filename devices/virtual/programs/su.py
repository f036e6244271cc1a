"""The programs that change user: two kinds of `su`, and `run-as`."""

from devices.virtual.shell.sh import SH
from devices.virtual.system.process import ROOT_UID, SHELL_UID, SYSTEM_UID, Exit, Process, Task

_UIDS = {"root": ROOT_UID, "system": SYSTEM_UID, "shell": SHELL_UID}
_MAGISK_PROMPT_S = 10


def magisk_su(process: Process) -> Task:
    """Joins all that follows `-c` into one script. Without `-c` it opens a shell on stdin."""
    words = process.arguments
    if words in (["-v"], ["--version"]):
        process.write("27.0:MAGISKSU\n")
        return 0
    end = words.index("-c") if "-c" in words else len(words)
    if option := next((word for word in words[:end] if word.startswith("-")), None):
        raise Exit(f"su: invalid option -- {option.lstrip('-')}", 2)
    if process.android.root_denied:
        yield from process.sleep(_MAGISK_PROMPT_S)
        raise Exit("Permission denied", 13)
    argv = [SH, "-c", " ".join(words[end + 1 :])] if "-c" in words else [SH]
    child = process.fork(lambda it: it.execute(argv))
    child.uid = (_uid(words[0]) if end else None) or ROOT_UID
    child.session = child.pid  # It is a child of magiskd, so a hang-up does not reach it.
    status = yield from child.join()
    return 0 if child.killed else status  # Magisk reads the exit status alone.


def aosp_su(process: Process) -> Task:
    """`su [WHO [COMMAND...]]`, with no shell in between."""
    who, *command = process.arguments or ["root"]
    if process.uid not in (ROOT_UID, SHELL_UID) or process.android.root_denied:
        raise Exit("su: not allowed")
    uid = _uid(who)
    if uid is None:
        raise Exit(f"su: invalid uid/gid '{who}'")
    process.uid = uid
    return process.execute(command or [SH])


def run_as(process: Process) -> Task:
    if not process.arguments:
        raise Exit("run-as: usage: run-as <package-name> [--user <uid>] <command> [<args>]")
    name, *command = process.arguments
    packages = process.android.packages
    if name not in packages.uids():
        raise Exit(f"run-as: unknown package: {name}")
    if name not in packages.installed or not packages.installed[name].app.apk.debuggable:
        raise Exit(f"run-as: package not debuggable: {name}")
    process.uid, process.folder = packages.installed[name].uid, f"/data/data/{name}"
    return process.execute(command or [SH])


def _uid(who: str) -> int | None:
    return int(who) if who.isdecimal() else _UIDS.get(who)
