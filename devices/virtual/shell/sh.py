"""The `sh` program. Its script comes from `-c`, from a file or from stdin."""

from devices.virtual.shell.interpreter import Shell
from devices.virtual.shell.parser import parse
from devices.virtual.shell.syntax import ShellSyntaxError
from devices.virtual.system.process import Exit, Process, Task
from devices.virtual.system.streams import decode

SH = "/system/bin/sh"


def sh(process: Process) -> Task:
    match process.arguments:
        case ["-c", script, *parameters]:
            parameters = parameters or process.argv[:1]
        case [option, *_] if option.startswith("-"):
            raise Exit(f"{process.argv[0]}: {option}: unknown option")
        case [path, *_]:
            script = decode(process.android.files.read(process.path(path), process.uid))
            parameters = process.arguments
        case _:
            script, parameters = decode((yield from process.read_all())), process.argv
    try:
        command = parse(script)
    except ShellSyntaxError as error:
        raise Exit(f"{process.argv[0]}: {error}") from None
    special = {"$": str(process.pid), "#": str(len(parameters) - 1), "@": " ".join(parameters[1:])}
    numbered = {str(index): value for index, value in enumerate(parameters)}
    shell = Shell(process, process.environment | special | numbered)
    return (yield from shell.finish_with(command))


def builtin_as_program(process: Process) -> Task:
    """Runs a builtin that toybox offers too, so that `su 0 kill 1` finds one."""
    return Shell(process, {}).run_builtin(process.name, process.arguments)
