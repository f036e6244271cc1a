"""A stabilising step: named knobs that are probed, set, read back and undone together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from shlex import quote

from devices.android.journal import Undo
from devices.android.phone import Phone

# Services stop, and settings spread, a moment after their command returns.
_READ_BACK_PAUSES_S = (0, 0.2, 0.5, 2)


class ReadBack(Enum):
    """How to see that a knob has been given back."""

    AS_ORIGINAL = auto()
    AS_CHANGED = auto()
    """Anything but the wanted value will do, since others have a say in what it reads."""
    NEVER = auto()


@dataclass(frozen=True)
class Knob:
    """One value on the phone."""

    read: str
    """A script that prints the value, and nothing if the phone lacks it."""
    wanted: str
    write: Callable[[str], str]
    """The script that sets it to a value that `read` could print."""
    only_from: str | None = None
    """The knob is left alone unless it reads this at first."""
    original: str | None = None
    """The value to go back to, where what it reads at first cannot be trusted."""
    read_back: ReadBack = ReadBack.AS_ORIGINAL
    synonyms: tuple[str, ...] = ()
    """Other ways in which the wanted value reads. A knob that reads so is kept as it is."""


@dataclass(frozen=True)
class Step:
    name: str
    outcome: str
    """What holds once it is applied, in words for the report."""
    knobs: tuple[Knob, ...]
    root: bool = False
    """What needs root is also what a reboot undoes: sysfs, services and properties."""


def file_knob(path: str, wanted: object) -> Knob:
    return Knob(f"cat {quote(path)}", str(wanted), lambda value: write_file(path, value))


def write_file(path: str, value: object) -> str:
    return f"echo {quote(str(value))} >{quote(path)}"


def probe(phone: Phone, step: Step) -> tuple[Step, list[Undo]]:
    """Returns the step with only the knobs that this phone has, and how to undo its changes."""
    values = phone.outputs([knob.read for knob in step.knobs], root=step.root)
    present = [
        (replace(knob, wanted=value) if value in knob.synonyms else knob, value)
        for knob, value in zip(step.knobs, values, strict=True)
        if value and knob.only_from in (None, value)
    ]
    undos = [
        undo_of(knob, value, step.name, root=step.root)
        for knob, value in present
        if (knob.original or value) != knob.wanted
    ]
    return replace(step, knobs=tuple(knob for knob, _ in present)), undos


def undo_of(knob: Knob, value: str, step: str, *, root: bool) -> Undo:
    """Returns how to take back a change to a knob that reads `value`."""
    original = knob.original or value
    read, expected = {
        ReadBack.AS_ORIGINAL: (knob.read, original),
        ReadBack.AS_CHANGED: (f'[ "$({knob.read})" = {quote(knob.wanted)} ] || echo free', "free"),
        ReadBack.NEVER: ("true", ""),
    }[knob.read_back]
    script = knob.write(original)
    return Undo(
        step=step, script=script, read=read, original=expected, root=root, ends_with_reboot=root
    )


def apply(phone: Phone, step: Step) -> list[str]:
    """Sets every knob, and describes those that did not take."""
    writes = [knob.write(knob.wanted) for knob in step.knobs]
    wanted = [(knob.read, knob.wanted) for knob in step.knobs]
    return _write_and_read_back(phone, writes, wanted, step.root)


def undo(phone: Phone, undos: Sequence[Undo]) -> list[str]:
    """Takes back one step's changes, last first, and describes those that remain."""
    writes = [entry.script for entry in reversed(undos)]
    wanted = [(entry.read, entry.original) for entry in undos]
    root = any(entry.root for entry in undos)
    # Without root, a firewall rule that is still there reads the same as one that is gone.
    return _write_and_read_back(phone, writes, [("id -u", "0"), *wanted] if root else wanted, root)


def slipped(phone: Phone, steps: Sequence[Step]) -> list[str]:
    """Returns the names of the steps that no longer hold."""
    knobs = [(step.name, knob) for step in steps for knob in step.knobs]
    values = phone.outputs([knob.read for _, knob in knobs], root=any(step.root for step in steps))
    pairs = zip(knobs, values, strict=True)
    return list(dict.fromkeys(name for (name, knob), value in pairs if value != knob.wanted))


def _write_and_read_back(
    phone: Phone, writes: Sequence[str], wanted: Sequence[tuple[str, str]], root: bool
) -> list[str]:
    # Exit codes say little: Magisk reports death by signal as 0, and sysfs clamps in silence.
    reads = [read for read, _ in wanted]
    for pause_s in _READ_BACK_PAUSES_S:
        pause = [f"sleep {pause_s}"] if pause_s else []
        values = phone.outputs([*writes, *pause, *reads], root=root)[len(writes) + len(pause) :]
        wrong = [
            f"`{read}` gives {value!r}, not {expected!r}"
            for (read, expected), value in zip(wanted, values, strict=True)
            if value != expected
        ]
        if not wrong:
            break
    return wrong
