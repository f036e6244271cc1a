"""The `sync:` service, version 1, which `adb push` and `adb pull` use."""

import posixpath
import stat
import struct

from devices.virtual.adbd.device import AdbdDevice
from devices.virtual.adbd.transport import Channel
from devices.virtual.system.android import BOOT_EPOCH_S, Android
from devices.virtual.system.files import Directory, File, Inode
from devices.virtual.system.streams import decode, encode

_HEADER = struct.Struct("<4sI")
_CHUNK_BYTES = 64 * 1024
_NAMES = {b"STAT": "stat", b"LIST": "list", b"SEND": "push", b"RECV": "pull"}


async def serve_sync(device: AdbdDevice, channel: Channel) -> None:
    channel.accept()
    while True:
        verb, size = _HEADER.unpack(await channel.incoming.readexactly(_HEADER.size))
        if verb not in _NAMES:
            return
        request = decode(await channel.incoming.readexactly(size))
        path, _, mode = request.rpartition(",") if verb == b"SEND" else (request, "", "")
        cut = await device.on_command(f"sync:{_NAMES[verb]} {path}")
        path = posixpath.join("/", path)
        try:
            if verb == b"SEND":
                reply = _store(device.android, path, int(mode, 0), await _receive(channel))
            else:
                reply = _READERS[verb](device.android, path)
        except OSError as error:
            action = "couldn't create file" if verb == b"SEND" else "open failed"
            channel.send(_packet(b"FAIL", encode(f"{action}: {error.strerror}")))
            return
        channel.send(reply[: len(reply) // 2] if cut else reply)
        if cut:
            return


async def _receive(channel: Channel) -> bytes:
    chunks: list[bytes] = []
    while True:
        verb, size = _HEADER.unpack(await channel.incoming.readexactly(_HEADER.size))
        if verb != b"DATA":
            return b"".join(chunks)
        chunks.append(await channel.incoming.readexactly(size))


def _store(android: Android, path: str, mode: int, content: bytes) -> bytes:
    files = android.files
    files.make_folders(posixpath.dirname(path), android.adbd_uid)
    if isinstance(files.peek(path, android.adbd_uid), File):
        files.remove(path, android.adbd_uid)
    files.write(path, content, android.adbd_uid)
    if isinstance(file := files.find(path), File):
        # adbd gives the owner's permissions to everybody.
        file.mode = (mode >> 6 & 0o7) * 0o111
    return _packet(b"OKAY", b"")


def _stat(android: Android, path: str) -> bytes:
    return b"STAT" + _pack_stat(android.files.peek(path, android.adbd_uid))


def _list(android: Android, path: str) -> bytes:
    try:
        names = android.files.names(path, android.adbd_uid)
    except OSError:
        names = []
    entries = (
        _packet(b"DENT" + _pack_stat(android.files.peek(f"{path}/{it}")), encode(it))
        for it in names
    )
    return b"".join(entries) + b"DONE" + bytes(16)


def _read(android: Android, path: str) -> bytes:
    content = android.files.read(path, android.adbd_uid)
    starts = range(0, len(content), _CHUNK_BYTES)
    chunks = (_packet(b"DATA", content[start : start + _CHUNK_BYTES]) for start in starts)
    return b"".join(chunks) + _packet(b"DONE", b"")


def _pack_stat(node: Inode | None) -> bytes:
    """Packs a file's mode, size and time. A missing file is all zeros."""
    if node is None:
        return bytes(12)
    kind = stat.S_IFDIR if isinstance(node, Directory) else stat.S_IFREG
    size = len(node.content) if isinstance(node, File) else 4096
    return struct.pack("<III", kind | node.mode, size, BOOT_EPOCH_S)


def _packet(head: bytes, payload: bytes) -> bytes:
    return head + struct.pack("<I", len(payload)) + payload


_READERS = {b"STAT": _stat, b"LIST": _list, b"RECV": _read}
