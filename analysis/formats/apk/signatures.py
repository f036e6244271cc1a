"""Finds the certificates that an APK is signed with, under signature schemes v1 to v3.

The layout is that of source.android.com/docs/security/features/apksigning/v2.
"""

import hashlib
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from asn1crypto.cms import ContentInfo

from analysis.formats.apk.archive import damaged, read_entry
from analysis.limits import MAX_SIGNATURE_BYTES

BLOCK_MAGIC = b"APK Sig Block 42"
SCHEME_V2 = 0x7109871A
SCHEME_V3 = 0xF05368C0
SCHEME_V3_1 = 0x1B93AD61
JAR_SIGNATURE = re.compile(r"META-INF/[^/]+\.(RSA|DSA|EC)", re.IGNORECASE)


def read_signers(path: Path, archive: ZipFile, name: str) -> tuple[str, ...]:
    try:
        certificates = list(_block_certificates(_signing_block(path, archive.start_dir)))
        # As on a phone, v1 counts only where there is no newer signature.
        certificates = certificates or list(_jar_certificates(archive, name))
    except (KeyError, TypeError, ValueError, struct.error):
        raise damaged(name, "its signature cannot be read") from None
    return tuple(sorted({hashlib.sha256(der).hexdigest() for der in certificates}))


def _signing_block(path: Path, directory_offset: int) -> bytes:
    """The id-value pairs of the block that lies just before the zip's central directory."""
    footer = struct.Struct("<Q16s")
    if directory_offset < footer.size:
        return b""
    with path.open("rb") as file:
        file.seek(directory_offset - footer.size)
        size, magic = footer.unpack(file.read(footer.size))
        if magic != BLOCK_MAGIC:
            return b""
        if not footer.size <= size <= min(directory_offset, MAX_SIGNATURE_BYTES):
            raise ValueError("impossible size of the signing block")
        file.seek(directory_offset - size)
        return file.read(size - footer.size)


def _block_certificates(block: bytes) -> Iterator[bytes]:
    for pair in _items(memoryview(block), length_format="<Q"):
        if int.from_bytes(pair[:4], "little") in (SCHEME_V2, SCHEME_V3, SCHEME_V3_1):
            signers, *_ = _items(pair[4:])
            for signer in _items(signers):
                signed_data, _ = _take(signer)
                _digests, rest = _take(signed_data)
                chain, _ = _take(rest)
                yield bytes(_take(chain)[0])


def _items(data: memoryview, length_format: str = "<I") -> Iterator[memoryview]:
    while data:
        item, data = _take(data, length_format)
        yield item


def _take(data: memoryview, length_format: str = "<I") -> tuple[memoryview, memoryview]:
    """The length-prefixed item at the start of the data, and what follows it."""
    start = struct.calcsize(length_format)
    end = start + struct.unpack_from(length_format, data)[0]
    if not start < end <= len(data):
        raise ValueError("an item is empty, or longer than what holds it")
    return data[start:end], data[end:]


def _jar_certificates(archive: ZipFile, name: str) -> Iterator[bytes]:
    for entry in archive.infolist():
        if JAR_SIGNATURE.fullmatch(entry.filename):
            content = read_entry(archive, entry, name, MAX_SIGNATURE_BYTES)
            signed = ContentInfo.load(content)["content"]
            # The file may hold a whole chain. The signer names its own certificate by serial.
            serials = {
                info["sid"].chosen["serial_number"].native for info in signed["signer_infos"]
            }
            for certificate in signed["certificates"]:
                if certificate.chosen.serial_number in serials:
                    yield certificate.dump()
