"""Splits a Perfetto trace into packets, one at a time."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TracePacket

from analysis.errors import BadInput
from analysis.formats.text import check_size
from analysis.limits import MAX_PERFETTO_PACKET_BYTES, MAX_PERFETTO_PACKETS, MAX_TEXT_BYTES, MIB

# A trace is the field `repeated TracePacket packet = 1`: this tag, a length, a packet, and again.
_PACKET_TAG = 0x0A
_MAX_LENGTH_BYTES = 5
_SNIFFED_PACKETS = 8
# Other protobuf files are framed alike, such as the output of `am instrument -m`.
_TELLING_FIELDS = (
    "clock_snapshot",
    "compressed_packets",
    "ftrace_events",
    "process_tree",
    "track_descriptor",
    "track_event",
    "trusted_packet_sequence_id",
    "zstd_compressed_packets",
)


class CutOff(Exception):
    """The data ends within a packet."""


def is_perfetto(data: bytes) -> bool:
    with suppress(CutOff, DecodeError):
        bounds = islice(_bounds(data), _SNIFFED_PACKETS)
        small = (
            data[start:end] for start, end in bounds if end - start <= MAX_PERFETTO_PACKET_BYTES
        )
        first = map(TracePacket.FromString, small)
        return any(packet.HasField(name) for packet in first for name in _TELLING_FIELDS)
    return False


def read_packets(data: bytes, source: str) -> Iterator[TracePacket]:
    room, splitter = MAX_TEXT_BYTES, _Splitter(source)
    try:
        for packet in splitter.packets(data):
            if packet.HasField("zstd_compressed_packets"):
                raise BadInput(
                    f"{source} is compressed with zstd. Record it with deflate, or uncompressed."
                )
            if not packet.HasField("compressed_packets"):
                yield packet
                continue
            inflated = zlib.decompressobj().decompress(packet.compressed_packets, room + 1)
            room -= len(inflated)
            check_size(MAX_TEXT_BYTES - room, source)
            yield from splitter.packets(inflated)
    except (DecodeError, zlib.error):
        raise BadInput(f"{source} is a damaged Perfetto trace. Copy it again, as binary.") from None
    except CutOff:
        # Each CPU's events are written apart, so those of any moment may be missing.
        raise BadInput(
            f"{source} is a Perfetto trace that is cut off. Copy it again, or record it again and "
            "let Perfetto finish."
        ) from None


def text(value: str | bytes) -> str:
    """Decodes a string field, which is bytes if the kernel cut a name mid-character."""
    return value if isinstance(value, str) else value.decode(errors="replace")


class _Splitter:
    """Counts and measures packets before it parses them, which costs far more."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._count = 0

    def packets(self, data: bytes) -> Iterator[TracePacket]:
        for start, end in _bounds(data):
            self._count += 1
            if self._count > MAX_PERFETTO_PACKETS or end - start > MAX_PERFETTO_PACKET_BYTES:
                raise BadInput(
                    f"{self._source} holds more than {MAX_PERFETTO_PACKETS:,} packets, or one "
                    f"of over {MAX_PERFETTO_PACKET_BYTES // MIB} MiB, the limits. Record less."
                )
        return (TracePacket.FromString(data[start:end]) for start, end in _bounds(data))


def _bounds(data: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(data):
        if data[at] != _PACKET_TAG:
            raise DecodeError
        length, at = _varint(data, at + 1)
        if at + length > len(data):
            raise CutOff
        yield at, at + length
        at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for index, byte in enumerate(data[at : at + _MAX_LENGTH_BYTES]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, at + index + 1
    raise CutOff
