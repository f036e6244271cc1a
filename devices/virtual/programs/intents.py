"""Reads an intent from the arguments of `am`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from devices.virtual.system.process import Exit

_CLEAR_TASK = 0x8000
_SWITCHES = ("-W", "-S", "--activity-clear-task")
_FIELDS = ("-a", "-c", "-d", "-f", "-n", "-p", "--user")
_EXTRA_CHECKS: dict[str, Callable[[str], object]] = {
    "--es": str,
    "--ez": ("true", "false").index,
    "--ei": int,
    "--el": int,
    "--ef": float,
}


@dataclass
class Intent:
    options: dict[str, str] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)
    clears_task: bool = False

    @property
    def package(self) -> str:
        return self.options.get("-n", self.options.get("-p", "")).partition("/")[0]

    @property
    def activity(self) -> str | None:
        return class_name(self.options["-n"]) if "-n" in self.options else None

    @property
    def link(self) -> str | None:
        return self.options.get("-d")

    def __str__(self) -> str:
        forms = {"-a": "act={}", "-c": "cat=[{}]", "-d": "dat={}", "-p": "pkg={}", "-n": "cmp={}"}
        shown = [form.format(self.options[it]) for it, form in forms.items() if it in self.options]
        return f"Intent {{ {' '.join(shown + ['(has extras)'] * bool(self.extras))} }}"


def class_name(component: str) -> str:
    package, _, name = component.partition("/")
    return package + name if name.startswith(".") else name


def read_intent(words: list[str]) -> Intent:
    intent = Intent()
    try:
        while words:
            words = _take(intent, words)
        flags = int(intent.options.get("-f", "0"), 0)
    except ValueError as error:
        raise Exit(f"java.lang.IllegalArgumentException: {error}", 255) from None
    intent.clears_task = "--activity-clear-task" in intent.options or bool(flags & _CLEAR_TASK)
    return intent


def _take(intent: Intent, words: list[str]) -> list[str]:
    match words:
        case [switch, *rest] if switch in _SWITCHES:
            intent.options[switch] = ""
        case [option, value, *rest] if option in _FIELDS:
            intent.options[option] = value
        case [option, key, value, *rest] if option in _EXTRA_CHECKS:
            _EXTRA_CHECKS[option](value)
            intent.extras[key] = value
        case [component, *rest] if "/" in component and ":" not in component:
            intent.options["-n"] = component
        case _:
            raise ValueError(f"Unknown option: {words[0]}")
    return rest
