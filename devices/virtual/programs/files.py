"""The toybox programs that work on files."""

import errno
import hashlib
import posixpath

from devices.virtual.programs.options import for_each_path, read_options
from devices.virtual.system.files import Directory, File
from devices.virtual.system.process import ROOT_UID, Exit, Process, Task
from devices.virtual.system.streams import os_error

_STORAGE_KB = 114_000_000
_SYSTEM_USE_KB = 9_000_000


def cat(process: Process) -> Task:
    _, names = read_options(process, "")
    if not names:
        process.write((yield from process.read_all()))
        return 0
    read = process.android.files.read
    return for_each_path(process, names, lambda path: process.write(read(path, process.uid)))


def ls(process: Process) -> int:
    options, names = read_options(process, "1Ad")
    files = process.android.files

    def show(path: str) -> None:
        if not isinstance(files.find(path, process.uid), Directory) or "-d" in options:
            process.write(f"{given[path]}\n")
            return
        listed = [it for it in files.names(path, process.uid) if "-A" in options or it[0] != "."]
        heading = [f"{given[path]}:"] if len(names) > 1 else []
        process.write("".join(f"{line}\n" for line in heading + listed))

    given = {process.path(name): name for name in names or ["."]}
    return for_each_path(process, names or ["."], show)


def mkdir(process: Process) -> int:
    options, names = read_options(process, "p")
    files = process.android.files
    make = files.make_folders if "-p" in options else files.make_folder
    return for_each_path(process, names, lambda path: make(path, process.uid))


def rm(process: Process) -> int:
    options, names = read_options(process, "frR")
    files, recursive = process.android.files, "-r" in options or "-R" in options

    def remove(path: str) -> None:
        try:
            if isinstance(files.find(path, process.uid), Directory) and not recursive:
                raise os_error(errno.EISDIR)
            files.remove(path, process.uid, recursive=recursive)
        except FileNotFoundError:
            if "-f" not in options:
                raise

    return for_each_path(process, names, remove)


def rmdir(process: Process) -> int:
    def remove(path: str) -> None:
        process.android.files.names(path, process.uid)
        process.android.files.remove(path, process.uid)

    return for_each_path(process, read_options(process, "")[1], remove)


def cp(process: Process) -> int:
    _, names = read_options(process, "f")
    if len(names) < 2:
        raise Exit("cp: Needs 2 arguments")
    files, target = process.android.files, process.path(names[-1])

    def copy(source: str) -> None:
        into_folder = isinstance(files.peek(target, process.uid), Directory)
        path = f"{target}/{posixpath.basename(source)}" if into_folder else target
        files.write(path, files.read(source, process.uid), process.uid)

    return for_each_path(process, names[:-1], copy)


def touch(process: Process) -> int:
    def create(path: str) -> None:
        process.android.files.open_for_writing(path, process.uid, append=True)

    return for_each_path(process, read_options(process, "")[1], create)


def chmod(process: Process) -> int:
    mode, *names = read_options(process, "")[1] or [""]
    if not mode or mode.strip("01234567"):
        raise Exit(f"chmod: bad mode '{mode}'")

    def change(path: str) -> None:
        node = process.android.files.find(path, process.uid)
        if process.uid not in (ROOT_UID, node.owner):
            raise os_error(errno.EPERM)
        node.mode = int(mode, 8)

    return for_each_path(process, names, change)


def restorecon(process: Process) -> int:
    """Checks that the files exist. They have no SELinux labels here."""

    def find(path: str) -> None:
        process.android.files.find(path, process.uid)

    return for_each_path(process, read_options(process, "")[1], find)


def md5sum(process: Process) -> int:
    def show(path: str) -> None:
        content = process.android.files.read(path, process.uid)
        process.write(f"{hashlib.md5(content, usedforsecurity=False).hexdigest()}  {path}\n")

    return for_each_path(process, read_options(process, "")[1], show)


def df(process: Process) -> str:
    files = process.android.files
    for name in read_options(process, "k")[1]:
        files.find(process.path(name), process.uid)
    nodes = (node for folder in ("/data", "/storage") for _, node in files.walk(folder))
    stored_kb = sum(len(node.content) for node in nodes if isinstance(node, File)) // 1024
    used_kb = _STORAGE_KB if files.full else _SYSTEM_USE_KB + stored_kb
    return (
        "Filesystem       1K-blocks      Used Available Use% Mounted on\n"
        f"/dev/block/dm-40 {_STORAGE_KB:9} {used_kb:9} {_STORAGE_KB - used_kb:9} "
        f"{used_kb / _STORAGE_KB:4.0%} /data\n"
    )
