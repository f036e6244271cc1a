"""Packs whole numbers, most of them small, as LEB128 varints in a bare deflate stream."""

import zlib

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_NO_HEADER = -12
"""A window of 4 KB. A header and checksum would add a sixth to the usual sketch."""


def pack_numbers(numbers: Integers) -> bytes:
    digits = numbers[:, None] >> np.arange(0, int(numbers.max()).bit_length() or 1, 7)
    is_needed = digits > 0
    is_needed[:, 0] = True
    digits = digits[is_needed]
    varints = (digits & 127 | (digits > 127) << 7).astype(np.uint8)
    # Counts repeat only in runs, so a search for other matches costs both time and bytes.
    packer = zlib.compressobj(wbits=_NO_HEADER, memLevel=4, strategy=zlib.Z_RLE)
    return packer.compress(varints.tobytes()) + packer.flush()


def unpack_numbers(data: bytes) -> Integers:
    varints = np.frombuffer(zlib.decompress(data, _NO_HEADER), np.uint8).astype(np.int64)
    is_first = np.concatenate([[True], varints[:-1] < 128])
    (starts,) = is_first.nonzero()
    digit = np.arange(len(varints)) - starts[is_first.cumsum() - 1]
    return np.add.reduceat((varints & 127) << 7 * digit, starts)
