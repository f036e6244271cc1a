"""Writes atrace markers as a Perfetto trace. The field numbers are perfetto_trace.proto's."""

from collections.abc import Iterable, Mapping


def perfetto_trace(names: Mapping[int, str], markers: Iterable[tuple[int, int, str]]) -> bytes:
    """Encodes process names by pid, and markers as (time in ns, pid, text), as a trace."""
    processes = (
        _field(1, _field(1, pid) + _field(3, name.encode())) for pid, name in names.items()
    )
    prints = (
        _field(2, _field(1, at_ns) + _field(2, pid) + _field(3, _field(2, f"{text}\n".encode())))
        for at_ns, pid, text in markers
    )
    process_tree = _field(2, b"".join(processes))
    ftrace_events = _field(1, _field(1, 0) + b"".join(prints))
    return _field(1, process_tree) + _field(1, ftrace_events)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
