"""Finds out how a phone gives root, and wraps a script to run that way."""

from shlex import quote

from devices.android.adb import Adb
from devices.protocol.messages import Root

_ROOT_ID = "uid=0("


def find_root(adb: Adb) -> tuple[Root, bool]:
    """Returns the kind of root, and whether Magisk is there but denied it."""

    def answer(script: str) -> str:
        return adb.shell(f"{script} </dev/null", adb.deadlines.command_s).everything

    if _ROOT_ID in answer("id"):
        return Root.ADBD, False
    if _ROOT_ID in answer("su -c id"):
        return Root.MAGISK, False
    # Magisk would take the next probe as a request for an interactive shell.
    if "MAGISK" in answer("su -v"):
        return Root.NONE, True
    return (Root.AOSP_SU if _ROOT_ID in answer("su 0 id") else Root.NONE), False


def as_root(root: Root, script: str) -> str:
    """Wraps a script to run as root, as one argument, since Magisk strips a level of quoting."""
    match root:
        case Root.MAGISK:
            return f"su -c {quote(script)} </dev/null"
        case Root.AOSP_SU:
            return f"su 0 sh -c {quote(script)} </dev/null"
        case Root.ADBD | Root.NONE:
            # Without root the script fails on its own, which reading back reveals.
            return script
