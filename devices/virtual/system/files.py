"""The phone's file system, held in memory. Permissions know an owner and everybody else."""

import errno
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from devices.virtual.system.process import ROOT_UID, Process, Program
from devices.virtual.system.streams import Sink, Stream, decode, encode, null, os_error

READ, WRITE, ENTER = 4, 2, 1
SHARED_STORAGE = "/storage/emulated/0"


@dataclass(kw_only=True)
class Inode:
    owner: int = ROOT_UID
    mode: int = 0o644

    def allows(self, uid: int, access: int) -> bool:
        return uid == ROOT_UID or bool(self.mode >> (6 if uid == self.owner else 0) & access)


@dataclass
class File(Inode):
    content: bytes = b""


@dataclass
class Directory(Inode):
    children: dict[str, Inode] = field(default_factory=dict)


@dataclass
class Symlink(Inode):
    target: str


@dataclass
class Attribute(Inode):
    """A file of sysfs or procfs. `store` raises ValueError for a value that it refuses."""

    show: Callable[[], object]
    store: Callable[[str], None] | None = None


@dataclass
class NullDevice(Inode):
    pass


@dataclass
class Executable(Inode):
    program: Program


class FileSystem:
    def __init__(self) -> None:
        self.full = False
        self._root = Directory(mode=0o755)

    def mount(self, path: str, node: Inode) -> None:
        """Puts a node in place, with any missing folders above it, and checks nothing."""
        *folders, name = path.strip("/").split("/")
        parent = self._root
        for folder in folders:
            child = parent.children.setdefault(folder, Directory(mode=0o755))
            assert isinstance(child, Directory)
            parent = child
        parent.children[name] = node

    def unmount(self, path: str) -> None:
        folder, name = posixpath.split(path)
        if isinstance(parent := self.peek(folder), Directory):
            parent.children.pop(name, None)

    def find(self, path: str, uid: int = ROOT_UID) -> Inode:
        if not path:
            raise os_error(errno.ENOENT, path)
        node: Inode = self._root
        for name in filter(None, posixpath.normpath(path).split("/")):
            if not isinstance(node, Directory):
                raise os_error(errno.ENOTDIR, path)
            if not node.allows(uid, ENTER):
                raise os_error(errno.EACCES, path)
            if name not in node.children:
                raise os_error(errno.ENOENT, path)
            node = node.children[name]
            if isinstance(node, Symlink):
                node = self.find(node.target, uid)
        return node

    def peek(self, path: str, uid: int = ROOT_UID) -> Inode | None:
        try:
            return self.find(path, uid)
        except OSError:
            return None

    def find_program(self, name: str, process: Process) -> Program | None:
        folders = process.environment.get("PATH", "").split(":")
        paths = [process.path(name)] if "/" in name else [f"{it}/{name}" for it in folders]
        return next(filter(None, (self._program_at(path, process.uid) for path in paths)), None)

    def _program_at(self, path: str, uid: int) -> Program | None:
        node = self.peek(path, uid)
        if isinstance(node, File) and node.mode & 0o111 and node.content.startswith(b"#!"):
            interpreter = decode(node.content[2:].partition(b"\n")[0]).split()
            return lambda process: process.execute([*interpreter, path, *process.arguments])
        return node.program if isinstance(node, Executable) else None

    def names(self, path: str, uid: int) -> list[str]:
        return sorted(self._folder(path, uid, READ).children)

    def read(self, path: str, uid: int) -> bytes:
        node = self.find(path, uid)
        if isinstance(node, Directory):
            raise os_error(errno.EISDIR, path)
        if not node.allows(uid, READ):
            raise os_error(errno.EACCES, path)
        if isinstance(node, Attribute):
            return encode(f"{node.show()}\n")
        return node.content if isinstance(node, File) else b""

    def open_for_writing(self, path: str, uid: int, *, append: bool = False) -> Stream:
        node = self.peek(path, uid) or self._create(path, uid, File(owner=uid))
        if isinstance(node, Directory):
            raise os_error(errno.EISDIR, path)
        if isinstance(node, NullDevice):
            return null()
        if node.allows(uid, WRITE) and isinstance(node, Attribute) and node.store:
            store = node.store
            return Sink(lambda content: _store(store, content, path))
        if node.allows(uid, WRITE) and isinstance(node, File):
            file = node
            file.content = file.content if append else b""
            return Sink(lambda content: self._append(file, content, path))
        raise os_error(errno.EACCES, path)

    def write(self, path: str, content: bytes, uid: int) -> None:
        self.open_for_writing(path, uid).write(content)

    def make_folder(self, path: str, uid: int) -> None:
        if self.peek(path, uid):
            raise os_error(errno.EEXIST, path)
        self._create(path, uid, Directory(owner=uid, mode=0o755))

    def make_folders(self, path: str, uid: int) -> None:
        path = posixpath.normpath(path)
        if not isinstance(self.peek(path, uid), Directory):
            self.make_folders(posixpath.dirname(path) or "/", uid)
            self.make_folder(path, uid)

    def remove(self, path: str, uid: int, *, recursive: bool = False) -> None:
        node = self.find(path, uid)
        parent, name = self._parent(path, uid)
        if isinstance(parent.children.get(name), Directory) and isinstance(node, Directory):
            if node.children and not recursive:
                raise os_error(errno.ENOTEMPTY, path)
            for child in list(node.children):
                self.remove(f"{path}/{child}", uid, recursive=True)
        del parent.children[name]

    def discard(self, path: str) -> None:
        if self.peek(path):
            self.remove(path, ROOT_UID, recursive=True)

    def walk(self, path: str) -> Iterator[tuple[str, Inode]]:
        folder = self.peek(path)
        if isinstance(folder, Directory):
            for name, node in sorted(folder.children.items()):
                yield f"{path}/{name}", node
                if isinstance(node, Directory):
                    yield from self.walk(f"{path}/{name}")

    def _folder(self, path: str, uid: int, access: int) -> Directory:
        node = self.find(path, uid)
        if not isinstance(node, Directory):
            raise os_error(errno.ENOTDIR, path)
        if not node.allows(uid, access):
            raise os_error(errno.EACCES, path)
        return node

    def _parent(self, path: str, uid: int) -> tuple[Directory, str]:
        """Returns the folder in which `path` may be made or removed, and its name there."""
        path = posixpath.normpath(path)
        folder, name = posixpath.split(path)
        self.find(folder, uid)
        if path.startswith(("/sys/", "/proc/")):
            raise os_error(errno.EACCES, path)
        if not path.startswith(("/data/", "/sdcard/", f"{SHARED_STORAGE}/")):
            raise os_error(errno.EROFS, path)
        return self._folder(folder, uid, WRITE), name

    def _create(self, path: str, uid: int, node: Inode) -> Inode:
        parent, name = self._parent(path, uid)
        if self.full:
            raise os_error(errno.ENOSPC, path)
        if parent.mode == 0o777:  # Shared storage keeps no permissions of a file's own.
            node.mode = 0o777 if isinstance(node, Directory) else 0o666
        parent.children[name] = node
        return node

    def _append(self, file: File, content: bytes, path: str) -> None:
        if self.full:
            raise os_error(errno.ENOSPC, path)
        file.content += content


def _store(store: Callable[[str], None], content: bytes, path: str) -> None:
    try:
        store(decode(content).strip())
    except ValueError:
        raise os_error(errno.EINVAL, path) from None
