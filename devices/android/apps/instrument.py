"""Runs `am instrument` for the selected tests, and keeps the folder that they write to."""

import re
from collections.abc import Mapping
from shlex import join, quote

from devices.android.apps.launch import Argument, as_text
from devices.android.journal import Undo
from devices.android.phone import SCRATCH, Phone
from devices.protocol.messages import Root

# A comma starts another selector only outside brackets, and only if a class's full name follows.
_NEXT_SELECTOR = re.compile(r",(?=\w+(?:\.[\w$]+)+(?:[#,]|$))(?![^\[(]*[\])])")
_SHIMS = f"{SCRATCH}/bin"
_SU_SHIM = """\
#!/system/bin/sh
[ "$1 $2" = "root id" ] && exit 1
PATH=${PATH#*:}
exec su "$@"
"""


def instrument(
    phone: Phone, component: str, arguments: Mapping[str, Argument], timeout_s: float
) -> str:
    """Runs the tests and returns the raw output. The exit code is 0 even after a crash."""
    words = ["am", "instrument", "-w", "-r"]
    for key, value in arguments.items():
        words += ["-e", key, as_text(value)]
    command = join([*words, component])
    if phone.root is not Root.AOSP_SU:
        command = refusing_root_probe(phone, command)
    return phone.wait_for(command, timeout_s).everything + "\n"


def refusing_root_probe(phone: Phone, command: str) -> str:
    """Wraps a command so that Jetpack's `su root id` fails, where Magisk would hang on it.

    A test's shell commands are children of `am`, so they search its PATH. Root adbd needs this
    too, since Magisk may be there as well.
    """
    shim = f"{_SHIMS}/su"
    phone.run(f"mkdir -p {_SHIMS}; echo {quote(_SU_SHIM)} >{shim}; chmod 755 {shim}")
    return f"PATH={_SHIMS}:$PATH {command}"


def output_folder(target_package: str) -> str:
    """Returns the one folder that both the app and adb may write under scoped storage."""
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


def split_selectors(selection: str) -> list[str]:
    """Splits `a.B#c[x,y],a.D` into its two selectors."""
    return _NEXT_SELECTOR.split(selection) if "#" in selection else selection.split(",")


def selection_arguments(selection: str, *, with_variants: bool = False) -> dict[str, str]:
    """Returns the runner's arguments. With `with_variants`, `a.B#c` selects every `a.B#c[...]`.

    Before version 1.5 the runner splits `class` at every comma, and later ones still stumble over
    nested or open brackets. So a name that holds any of these is matched by `tests_regex`.
    """
    selectors = split_selectors(selection)
    if not with_variants and not any(re.search(r"[,\[(]", selector) for selector in selectors):
        return {"class": selection}
    classes = dict.fromkeys(selector.partition("#")[0] for selector in selectors)
    endings = {True: r"(\[.*\])?$" if with_variants else "$", False: "#"}
    patterns = (f"^{re.escape(selector)}{endings['#' in selector]}" for selector in selectors)
    return {"class": ",".join(classes), "tests_regex": "|".join(patterns)}
