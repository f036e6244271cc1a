"""The toybox programs that start, list and end processes."""

import re
from itertools import takewhile

from devices.virtual.programs.options import number, read_options
from devices.virtual.programs.text import compile_pattern
from devices.virtual.system.process import (
    FIRST_APP_UID,
    ROOT_UID,
    SHELL_UID,
    SIGHUP,
    SIGINT,
    SIGKILL,
    SIGTERM,
    SYSTEM_UID,
    Exit,
    Process,
    Task,
)

_SIGNALS = {"HUP": SIGHUP, "INT": SIGINT, "KILL": SIGKILL, "TERM": SIGTERM}
_USERS = {ROOT_UID: "root", SYSTEM_UID: "system", SHELL_UID: "shell"}


def user_name(uid: int) -> str:
    return _USERS.get(uid, f"u0_a{uid - FIRST_APP_UID}")


def id_(process: Process) -> str:
    if "-u" in read_options(process, "u")[0]:
        return f"{process.uid}\n"
    user = f"{process.uid}({user_name(process.uid)})"
    domain = {ROOT_UID: "su", SHELL_UID: "shell"}.get(process.uid, "runas_app")
    return f"uid={user} gid={user} groups={user} context=u:r:{domain}:s0\n"


def env(process: Process) -> Task:
    assignments = list(takewhile(lambda word: "=" in word, process.arguments))
    process.environment.update(word.partition("=")[::2] for word in assignments)
    if command := process.arguments[len(assignments) :]:
        return (yield from process.execute(command))
    process.write("".join(f"{name}={value}\n" for name, value in process.environment.items()))
    return 0


def setsid(process: Process) -> Task:
    process.session = process.pid
    return run_arguments(process)


def nohup(process: Process) -> Task:
    process.ignored_signals |= {SIGHUP}
    return run_arguments(process)


def run_arguments(process: Process) -> Task:
    if not process.arguments:
        raise Exit(f"{process.name}: Needs 1 argument")
    return process.execute(process.arguments)


def sleep(process: Process) -> Task:
    if len(process.arguments) != 1 or not re.fullmatch(r"\d+\.?\d*|\.\d+", process.arguments[0]):
        raise Exit(f"sleep: Not a number '{' '.join(process.arguments)}'")
    yield from process.sleep(float(process.arguments[0]))
    return 0


def send_signals(process: Process, arguments: list[str]) -> int:
    signal = SIGTERM
    if arguments and arguments[0].startswith("-"):
        signal, arguments = _signal_number(process, arguments[0][1:]), arguments[1:]
    if not arguments:
        raise Exit("kill: missing argument")
    running = {str(it.pid): it for it in process.android.kernel.processes}
    return max(_send(process, pid, running.get(pid), signal) for pid in arguments)


def pkill(process: Process) -> int:
    process.argv = [re.sub(r"^-(\d+|[A-Z]{3,})$", r"-l\1", word) for word in process.argv]
    options, operands = read_options(process, "fl:")
    if len(operands) != 1:
        raise Exit("pkill: Needs 1 argument")
    signal = _signal_number(process, options.get("-l", "TERM"))
    targets = _matching(process, operands[0], options)
    return max((_send(process, str(it.pid), it, signal) for it in targets), default=1)


def pgrep(process: Process) -> str:
    options, operands = read_options(process, "f")
    if len(operands) != 1:
        raise Exit("pgrep: Needs 1 argument")
    if not (found := _matching(process, operands[0], options)):
        raise Exit
    return "".join(f"{it.pid}\n" for it in found)


def _matching(process: Process, expression: str, options: dict[str, str]) -> list[Process]:
    pattern = compile_pattern(process, expression, {"-E": ""})
    return [
        it
        for it in process.android.kernel.processes
        if it is not process and pattern.search(" ".join(it.argv) if "-f" in options else it.name)
    ]


def pidof(process: Process) -> str:
    _, names = read_options(process, "")
    pids = [str(it.pid) for it in process.android.kernel.processes if it.name in names]
    if not pids:
        raise Exit
    return " ".join(pids) + "\n"


def ps(process: Process) -> str:
    options, _ = read_options(process, "Aeo:")
    columns = options.get("-o", "USER,PID,NAME").upper().split(",")
    rows = [columns]
    for it in process.android.kernel.processes:
        arguments = " ".join([it.name, *it.arguments]).replace("\n", "?")
        cells = {"USER": user_name(it.uid), "PID": str(it.pid), "NAME": it.name, "ARGS": arguments}
        if not cells.keys() >= set(columns):
            raise Exit(f"ps: bad -o '{options['-o']}'")
        if it.session == process.session or "-A" in options or "-e" in options:
            rows.append([cells[column] for column in columns])
    return "".join(
        " ".join([*(cell.rjust(5) for cell in row[:-1]), row[-1]]) + "\n" for row in rows
    )


def _signal_number(process: Process, name: str) -> int:
    return _SIGNALS.get(name.removeprefix("SIG")) or number(process, name)


def _send(sender: Process, pid: str, target: Process | None, signal: int) -> int:
    if target is None or sender.uid not in (ROOT_UID, target.uid):
        reason = "Operation not permitted" if target else "No such process"
        sender.print_error(f"{sender.name}: kill: {pid}: {reason}")
        return 1
    if signal:
        sender.android.kernel.signal(target, signal)
    return 0
