"""Splits R8's `mapping.txt` into its classes.

A mapping can be hundreds of megabytes, of which a trace needs a few classes. So it is read in
pieces, and each class's lines stay compressed until a name asks for them.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from analysis.errors import BadInput
from analysis.formats.r8.members import Members
from analysis.formats.text import GZIP_MAGIC, evident_encoding, with_stray_bytes_read
from analysis.limits import MAX_MAPPING_CHARS, MAX_MAPPING_CLASS_CHARS, MAX_MAPPING_CLASSES, MIB

_CLASS_LINE = re.compile(r"\n([^\s#]\S*+) -> ([^\s:]++):[ \t]*+(?=\n)")


class PackedClass(NamedTuple):
    name: str
    """The original one."""
    compressed_members: bytes

    def members(self) -> Members:
        return Members(self.name, zlib.decompress(self.compressed_members).decode())


def read_classes(file: IO[bytes], source: str) -> dict[str, PackedClass]:
    """Returns a mapping's classes by their obfuscated names."""
    return dict(_classes(_pieces(file, source), source))


def _pieces(file: IO[bytes], source: str) -> Iterator[str]:
    is_gzipped = file.read(2) == GZIP_MAGIC
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file, mode="rb") if is_gzipped else file
    data = stream.read(MIB)
    encoding = evident_encoding(data) or "utf-8"
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    encoded = codecs.getincrementaldecoder(encoding)(errors)
    decoder = io.IncrementalNewlineDecoder(encoded, translate=True)
    chars = 0
    while data:
        text = with_stray_bytes_read(decoder.decode(data))
        # Files that were joined end to end have a byte order mark at the start of each part.
        yield text.replace("\ufeff", "")
        chars += len(text)
        if chars > MAX_MAPPING_CHARS:
            raise BadInput(f"{source} holds more than {MAX_MAPPING_CHARS // MIB} MiB, the limit.")
        data = stream.read(MIB)
    yield "\n"


def _classes(pieces: Iterator[str], source: str) -> Iterator[tuple[str, PackedClass]]:
    name = obfuscated = ""
    members: list[str] = []
    unread, count = "\n", 0
    for piece in pieces:
        # Up to the last line end, which is kept as well: the next line may be a class's.
        lines, _, rest = (unread + piece).rpartition("\n")
        unread = "\n" + rest
        first, *parts = _CLASS_LINE.split(lines + "\n")
        members.append(first)
        count += len(parts) // 3
        if count > MAX_MAPPING_CLASSES:
            raise BadInput(f"{source} has more than {MAX_MAPPING_CLASSES:,} classes, the limit.")
        for place in range(0, len(parts), 3):
            if name:
                yield obfuscated, _packed(name, members)
            name, obfuscated, members = parts[place], parts[place + 1], [parts[place + 2]]
        if len(unread) > MIB or sum(map(len, members)) > MAX_MAPPING_CLASS_CHARS:
            raise BadInput(f"{source} has a line or a class too long for an R8 mapping. Check it.")
    if name:
        yield obfuscated, _packed(name, members)


def _packed(name: str, members: list[str]) -> PackedClass:
    return PackedClass(name, zlib.compress("".join(members).encode(), level=1))
