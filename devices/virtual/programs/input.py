"""`input`: keys, text and swipes from the shell."""

from devices.virtual.programs.options import number, unknown_command
from devices.virtual.system import input_dispatcher
from devices.virtual.system.input_dispatcher import KEYS, NO_PERMISSION, may_inject
from devices.virtual.system.process import Exit, Process

_NO_SUCH_KEY = "java.lang.NullPointerException: Attempt to get length of null array"


def input_(process: Process) -> int:
    android = process.android
    if not may_inject(android, process.uid):
        raise Exit(NO_PERMISSION, 255)
    match process.arguments:
        case ["keyevent", *words] if words:
            for word in words:
                input_dispatcher.press(android, _key(process, word))
        case ["text", text]:
            if not text.isascii():  # The virtual keyboard's map has no keys for it.
                raise Exit(_NO_SUCH_KEY, 255)
            for character in text.replace("%s", " "):
                input_dispatcher.press(android, "", character)
        case ["swipe", *words] if len(words) == 5:
            x, y, to_x, to_y, duration_ms = (number(process, word) for word in words)
            input_dispatcher.drag(android, (x, y), (to_x, to_y), duration_ms)
        case _:
            raise unknown_command(process.arguments)
    return 0


def _key(process: Process, word: str) -> str:
    key = KEYS.get(int(word), "") if word.isdecimal() else word.removeprefix("KEYCODE_")
    if key not in KEYS.values():
        raise unknown_command(process.arguments)
    return key
