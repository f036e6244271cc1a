"""The toybox programs that work on text."""

import re

from devices.virtual.programs.options import number, read_options
from devices.virtual.system.process import Exit, Process, Task, Waiting
from devices.virtual.system.streams import decode

_ESCAPES = dict(zip("abefnrtv\\", "\a\b\x1b\f\n\r\t\v\\", strict=True))
_CONVERSION = r"%[-0]?\d*[sd]"


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text)


def printf(process: Process) -> str:
    if not process.arguments:
        raise Exit("printf: Needs 1 argument")
    template, *values = process.arguments

    def convert(found: re.Match[str]) -> str:
        if found[0] == "%":
            raise Exit(f"printf: bad format {template}")
        if found[0] == "%%":
            return "%"
        value = values.pop(0) if values else ""
        return found[0] % (value if found[0].endswith("s") else number(process, value or "0"))

    output = ""
    while True:
        count = len(values)
        output += re.sub(f"%%|{_CONVERSION}|%", convert, unescape(template))
        if len(values) in (0, count):
            return output


def grep(process: Process) -> Task:
    options, operands = read_options(process, "EFciqvm:")
    if not operands:
        raise Exit("grep: no REGEX", 2)
    pattern = compile_pattern(process, operands[0], options)
    lines = yield from _input_lines(process, operands[1:])
    found = [line for line in lines if bool(pattern.search(line)) != ("-v" in options)]
    found = found[: number(process, options["-m"])] if "-m" in options else found
    if "-q" not in options:
        process.write(f"{len(found)}\n" if "-c" in options else "".join(f"{it}\n" for it in found))
    return 0 if found else 1


def compile_pattern(process: Process, pattern: str, options: dict[str, str]) -> re.Pattern[str]:
    if "-F" in options:
        pattern = re.escape(pattern)
    elif "-E" not in options:
        # In a basic expression these characters are special only after a backslash.
        pattern = re.sub(r"(\\?)([(){}|+?])", lambda it: it[2] if it[1] else f"\\{it[2]}", pattern)
    try:
        return re.compile(pattern, re.IGNORECASE if "-i" in options else 0)
    except re.error as error:
        raise Exit(f"{process.name}: bad regex '{pattern}': {error.msg}", 2) from None


def head(process: Process) -> Task:
    process.argv = [re.sub(r"^-(\d+)$", r"-n\1", word) for word in process.argv]
    options, names = read_options(process, "n:")
    lines = yield from _input_lines(process, names)
    process.write(
        "".join(f"{line}\n" for line in lines[: number(process, options.get("-n", "10"))])
    )
    return 0


def _input_lines(process: Process, names: list[str]) -> Waiting[list[str]]:
    contents = [process.android.files.read(process.path(name), process.uid) for name in names]
    text = decode(b"".join(contents) if names else (yield from process.read_all()))
    return text.removesuffix("\n").split("\n") if text else []
