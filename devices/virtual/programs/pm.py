"""`pm`, which is also `cmd package`."""

from devices.virtual.programs.options import number, read_options, unknown_command
from devices.virtual.system import art
from devices.virtual.system.packages import SETTINGS, InstallFailure
from devices.virtual.system.process import ROOT_UID, Exit, Outcome, Process, Program, Task, Waiting

_INSTALL_OPTIONS = "rtgdS:"
_INSTALL_S, _UNINSTALL_S = 3.0, 0.6
_SUCCESS = "Success\n"


def pm(process: Process) -> Outcome:
    verb = _VERBS.get(next(iter(process.arguments), ""))
    if verb is None:
        raise unknown_command(process.arguments)
    return verb(process)


def _install(process: Process) -> Task:
    options, paths = _install_options(process)
    contents = []
    for path in paths or ["-"]:
        contents.append((yield from _read_apk(process, path, options)))
    return _commit(process, contents, frozenset(options))


def _read_apk(process: Process, path: str, options: dict[str, str]) -> Waiting[bytes]:
    if path == "-":
        if "-S" not in options:
            raise Exit("Error: must either specify a package size or an APK file")
        size = number(process, options["-S"])
        return (yield from process.read(lambda unread: len(unread) >= size)).take(size)
    try:
        return process.android.files.read(process.path(path), process.uid)
    except OSError:
        raise Exit(f"Error: Unable to open file: {path}", 255) from None


def _commit(process: Process, contents: list[bytes], flags: frozenset[str]) -> int:
    android = process.android
    android.work(_INSTALL_S)
    try:
        android.force_stop(android.packages.install(contents, flags).name)
    except InstallFailure as failure:
        process.write(f"Failure [{failure}]\n")
        return 1
    process.write(_SUCCESS)
    return 0


def _install_create(process: Process) -> str:
    options, _ = _install_options(process)
    session = 1_000_000 + process.pid
    process.android.packages.sessions[session] = (frozenset(options), {})
    return f"Success: created install session [{session}]\n"


def _session(process: Process, words: list[str]) -> int:
    session = number(process, next(iter(words), ""))
    if session not in process.android.packages.sessions:
        raise Exit(f"java.lang.SecurityException: Caller has no access to session {session}", 255)
    return session


def _install_write(process: Process) -> Task:
    options, words = read_options(process, "S:", after=1)
    _, contents = process.android.packages.sessions[_session(process, words)]
    if len(words) not in (2, 3):
        raise unknown_command(process.arguments)
    contents[words[1]] = yield from _read_apk(process, [*words, "-"][2], options)
    process.write(f"Success: streamed {len(contents[words[1]])} bytes\n")
    return 0


def _install_commit(process: Process) -> int:
    flags, apks = process.android.packages.sessions.pop(_session(process, process.arguments[1:]))
    return _commit(process, list(apks.values()), flags)


def _install_abandon(process: Process) -> str:
    del process.android.packages.sessions[_session(process, process.arguments[1:])]
    return _SUCCESS


def _package_name(process: Process) -> str:
    _, words = read_options(process, "", after=1)
    if len(words) != 1:
        raise Exit("Error: package name not specified")
    return words[0]


def _uninstall(process: Process) -> str:
    android, name = process.android, _package_name(process)
    if name not in android.packages.installed or name == SETTINGS:
        process.write("Failure [DELETE_FAILED_INTERNAL_ERROR]\n")
        raise Exit
    android.force_stop(name)
    android.packages.uninstall(name)
    android.work(_UNINSTALL_S)
    return _SUCCESS


def _clear(process: Process) -> str:
    android, name = process.android, _package_name(process)
    if name not in android.packages.installed:
        raise Exit("Failed")
    android.force_stop(name)
    android.packages.clear(android.packages.installed[name])
    return _SUCCESS


def _path(process: Process) -> str:
    packages, name = process.android.packages, _package_name(process)
    if name not in packages.uids():
        raise Exit
    package = packages.installed.get(name)
    paths = package.paths if package else [f"/data/app/{name}-1/base.apk"]
    return "".join(f"package:{path}\n" for path in paths)


def _list(process: Process) -> str:
    if process.arguments[1:2] != ["packages"]:
        raise unknown_command(process.arguments)
    options, words = read_options(process, "U", ["user="], after=2)
    closed_user = process.android.model.closed_user
    if closed_user and "--user" not in options and process.uid != ROOT_UID:
        raise _thrown(process, f"Shell does not have permission to access user {closed_user}")
    return "".join(
        f"package:{name} uid:{uid}\n" if "-U" in options else f"package:{name}\n"
        for name, uid in process.android.packages.uids().items()
        if all(word in name for word in words)
    )


def _compile(process: Process) -> str:
    options, words = read_options(process, "fm:", ["reset"], after=1)
    wanted = "verify" if "--reset" in options else options.get("-m", "")
    if wanted not in art.COMPILE_S:
        raise Exit(f'Error: "{wanted}" is not a valid compilation filter.')
    package = process.android.packages.installed.get(" ".join(words))
    if package is None:
        raise Exit(f"Error: Package not found: {' '.join(words)}")
    is_upgrade = art.COMPILE_S[wanted] > art.COMPILE_S[package.compiler_filter]
    if "-f" in options or "--reset" in options or is_upgrade:
        reason = "install" if "--reset" in options else "cmdline"
        art.compile_package(process.android, package, wanted, reason)
    return _SUCCESS


def _art(process: Process) -> str:
    android = process.android
    match process.arguments:
        case ["art", "dump", name] if android.model.sdk >= art.ART_SERVICE_SDK:
            if name not in android.packages.installed:
                raise Exit(f"Error: Package not found: {name}")
            lines = art.dump(android, android.packages.installed[name])
            return "".join(f"{line}\n" for line in lines)
    raise unknown_command(process.arguments)


def _install_options(process: Process) -> tuple[dict[str, str], list[str]]:
    options, words = read_options(process, _INSTALL_OPTIONS, after=1)
    if "-g" in options and process.android.model.restricts_shell and process.uid != ROOT_UID:
        raise _thrown(
            process,
            "You need the android.permission.INSTALL_GRANT_RUNTIME_PERMISSIONS permission to use "
            "the PackageManager.INSTALL_GRANT_RUNTIME_PERMISSIONS flag",
        )
    return options, words


def _thrown(process: Process, message: str) -> Exit:
    return Exit(
        f"\nException occurred while executing '{process.arguments[0]}':\n"
        f"java.lang.SecurityException: {message}",
        255,
    )


_VERBS: dict[str, Program] = {
    "art": _art,
    "clear": _clear,
    "compile": _compile,
    "install": _install,
    "install-abandon": _install_abandon,
    "install-commit": _install_commit,
    "install-create": _install_create,
    "install-write": _install_write,
    "list": _list,
    "path": _path,
    "uninstall": _uninstall,
}
