"""`screencap` and `screenrecord`. The screenshot is one colour, and the video has no frames."""

import struct
import zlib
from functools import cache

from devices.virtual.programs.options import number, read_options
from devices.virtual.system.process import SIGHUP, SIGINT, Exit, Process, Task
from devices.virtual.system.screen import HEIGHT_PX, WIDTH_PX

_LONGEST_RECORDING_S = 180
_BLACK, _GREY = b"\x00\x00\x00", b"\xe8\xea\xed"


def screencap(process: Process) -> int:
    options, paths = read_options(process, "p")
    if "-p" not in options and not any(path.endswith(".png") for path in paths):
        raise Exit("screencap: a virtual phone saves only PNG. Add -p.")
    image = _png(_GREY if process.android.screen.awake else _BLACK)
    if paths:
        process.android.files.write(process.path(paths[0]), image, process.uid)
    else:
        process.write(image)
    return 0


def screenrecord(process: Process) -> Task:
    options, paths = read_options(process, "", ["time-limit=", "bit-rate=", "size="])
    if len(paths) != 1:
        raise Exit("Must specify output file (see --help).", 2)
    limit_s = number(process, options.get("--time-limit", str(_LONGEST_RECORDING_S)))
    if not 0 < limit_s <= _LONGEST_RECORDING_S:
        raise Exit(f"Time limit {limit_s}s outside acceptable range [1,180]", 2)
    file = process.android.files.open_for_writing(process.path(paths[0]), process.uid)
    file.write(_box(b"ftyp", b"mp42\0\0\0\0isommp42") + _box(b"mdat", b""))
    process.caught_signals = frozenset({SIGINT, SIGHUP})
    yield from process.sleep(limit_s)
    # Any other signal leaves the file without this index, as it does on a real phone.
    file.write(_box(b"moov", b""))
    return 0


def _box(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), kind) + content


@cache
def _png(colour: bytes) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I4s", len(content), kind) + content + checksum

    one_bit_with_palette = struct.pack(">IIBBBBB", WIDTH_PX, HEIGHT_PX, 1, 3, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", one_bit_with_palette)
        + chunk(b"PLTE", colour)
        + chunk(b"IDAT", zlib.compress(bytes((1 + WIDTH_PX // 8) * HEIGHT_PX)))
        + chunk(b"IEND", b"")
    )
