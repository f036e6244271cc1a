"""Reads a simpleperf report into the time that each thread spent in each call stack."""

import posixpath
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from analysis.errors import BadInput
from analysis.formats.simpleperf import schema
from analysis.formats.text import unpack
from analysis.limits import MAX_PROFILE_RECORDS

_CLOCKS = ("cpu-clock", "task-clock")
"""The events whose count is in nanoseconds."""
_RAW_MAGIC = b"PERFILE2"
_NS_PER_MS = 1e6
_MAX_LOST_SHARE = 0.05

Intervals = Sequence[tuple[int, int]]
"""Starts and ends in ns. By default simpleperf's clock is that of `System.nanoTime`."""
_ALL_TIME = ((0, 2**64),)


class StackFrame(NamedTuple):
    symbol: str
    """Empty if simpleperf found none."""
    file: str

    @property
    def name(self) -> str:
        return self.symbol or f"[{posixpath.basename(self.file).strip('[]') or 'unknown'}]"


class SampledThread(NamedTuple):
    name: str
    is_main: bool


class SampledStack(NamedTuple):
    thread: SampledThread
    frames: tuple[StackFrame, ...]
    """The outermost first."""
    on_cpu: bool


@dataclass(frozen=True)
class SimpleperfProfile:
    source: str
    package: str
    events: tuple[str, ...]
    samples: int
    lost_samples: int
    threads: dict[int, SampledThread]
    thread_samples: Counter[int]
    times_ms: dict[SampledStack, float]
    """Empty if it counts an event that is not time, such as cycles."""

    @property
    def is_timed(self) -> bool:
        return any(event.startswith(_CLOCKS) for event in self.events)

    @property
    def has_off_cpu(self) -> bool:
        return schema.OFF_CPU_EVENT in self.events

    @property
    def warnings(self) -> list[str]:
        if self.lost_samples <= _MAX_LOST_SHARE * self.samples:
            return []
        share = self.lost_samples / (self.samples + self.lost_samples)
        return [f"{self.source} lost {share:.0%} of its samples, so some of its time is missing."]


def is_profile(head: bytes) -> bool:
    """Returns whether a file starts as a report does, gzipped or not."""
    with suppress(zlib.error):
        head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, len(schema.HEADER))
    return head.startswith(schema.MAGIC)


def is_raw_recording(head: bytes) -> bool:
    return head.startswith(_RAW_MAGIC)


def read_profile(data: bytes, source: str) -> SimpleperfProfile:
    return split_profile(data, source, [_ALL_TIME])[0]


def split_profile(data: bytes, source: str, parts: Sequence[Intervals]) -> list[SimpleperfProfile]:
    """Returns a profile for each part, with only the time that lies within its intervals."""
    data = unpack(data, source)
    if is_raw_recording(data):
        raise BadInput(
            f"{source} is a raw recording. Convert it with `simpleperf report-sample --protobuf "
            "--show-callchain -i perf.data -o app.trace`."
        )
    report = _Report()
    try:
        for record in read_records(data, source):
            report.add(record)
        return [report.profile(source, part) for part in parts]
    except (DecodeError, LookupError):
        raise BadInput(
            f"{source} is a damaged simpleperf profile. Copy it again, as binary."
        ) from None


def read_records(data: bytes, source: str) -> Iterator[Any]:
    cut_off = BadInput(
        f"{source} is a simpleperf profile that is cut off. Record or copy it again."
    )
    if schema.HEADER.startswith(data):
        raise cut_off
    if not data.startswith(schema.HEADER):
        raise BadInput(
            f"{source} is not a simpleperf profile of version 1. Write it with `simpleperf "
            "report-sample --protobuf --show-callchain`."
        )
    at = len(schema.HEADER)
    for _ in range(MAX_PROFILE_RECORDS + 1):
        start = at + schema.SIZE.size
        if start > len(data):
            raise cut_off
        at = start + schema.SIZE.unpack_from(data, at)[0]
        if at > len(data):
            raise cut_off
        if at == start:
            if at < len(data):
                raise DecodeError
            return
        yield schema.Record.FromString(data[start:at])
    raise BadInput(
        f"{source} holds more than {MAX_PROFILE_RECORDS:,} records, the limit. Record less."
    )


class _Tick(NamedTuple):
    """A sample, or the moment at which a thread got a CPU again."""

    time_ns: int
    chain: int | None = None
    event: int = 0
    event_count: int = 0


class _Report:
    """Collects the records. The names of threads and symbols come last, after their samples."""

    def __init__(self) -> None:
        self._package = ""
        self._events: tuple[str, ...] = ()
        self._lost = 0
        self._files: dict[int, tuple[str, list[bytes]]] = {}
        self._threads: dict[int, SampledThread] = {}
        self._entries: dict[bytes, bytes] = {}
        self._chains: dict[tuple[bytes, ...], int] = {}
        self._ticks: dict[int, list[_Tick]] = defaultdict(list)
        self._samples: Counter[int] = Counter()

    def add(self, record: Any) -> None:
        if record.HasField("sample"):
            sample = record.sample
            chain = self._number(tuple(sample.callchain))
            tick = _Tick(sample.time, chain, sample.event_type_id, sample.event_count)
            self._ticks[sample.thread_id].append(tick)
            self._samples[sample.thread_id] += 1
        elif record.HasField("context_switch"):
            if (switch := record.context_switch).switch_on:
                self._ticks[switch.thread_id].append(_Tick(switch.time))
        elif record.HasField("file"):
            self._files[record.file.id] = _text(record.file.path), list(record.file.symbol)
        elif record.HasField("thread"):
            thread = record.thread
            is_main = thread.thread_id == thread.process_id
            self._threads[thread.thread_id] = SampledThread(_text(thread.thread_name), is_main)
        elif record.HasField("meta_info"):
            self._package = _text(record.meta_info.app_package_name)
            self._events = tuple(map(_text, record.meta_info.event_type))
        elif record.HasField("lost"):
            self._lost = record.lost.lost_count

    def profile(self, source: str, during: Intervals) -> SimpleperfProfile:
        stacks = self._stacks
        unnamed = {id: SampledThread("", False) for id in self._samples if id not in self._threads}
        threads = self._threads | unnamed
        times_ms: dict[SampledStack, float] = defaultdict(float)
        for id in self._samples if self._events else ():
            for (chain, on_cpu), ns in self._times_ns(self._ticks[id], during).items():
                times_ms[SampledStack(threads[id], stacks[chain], on_cpu)] += ns / _NS_PER_MS
        return SimpleperfProfile(
            source=source,
            package=self._package,
            events=self._events,
            samples=self._samples.total(),
            lost_samples=self._lost,
            threads=threads,
            thread_samples=self._samples,
            times_ms=dict(times_ms),
        )

    @cached_property
    def _stacks(self) -> list[tuple[StackFrame, ...]]:
        frame = cache(self._frame)
        return [tuple(map(frame, reversed(chain))) for chain in self._chains]

    def _number(self, chain: tuple[bytes, ...]) -> int:
        if chain not in self._chains:
            shared = tuple(self._entries.setdefault(entry, entry) for entry in chain)
            self._chains[shared] = len(self._chains)
        return self._chains[chain]

    def _frame(self, packed: bytes) -> StackFrame:
        entry = schema.CallChainEntry.FromString(packed)
        path, symbols = self._files[entry.file_id]
        return StackFrame("" if entry.symbol_id < 0 else _text(symbols[entry.symbol_id]), path)

    def _times_ns(self, ticks: list[_Tick], during: Intervals) -> Counter[tuple[int, bool]]:
        """Sums one thread's time by chain, on the CPU and off it, as simpleperf's reports do.

        A wait lasts until the thread is next seen. One that the recording ends in has no length.
        """
        clock = next((n for n, it in enumerate(self._events) if it.startswith(_CLOCKS)), None)
        times: Counter[tuple[int, bool]] = Counter()
        # simpleperf holds back the samples whose stacks are broken, so they come out of order.
        ticks.sort(key=lambda tick: tick.time_ns)
        for tick, following in zip(ticks, [*ticks[1:], ticks[-1]], strict=True):
            if tick.chain is None:
                continue
            is_wait = self._events[tick.event] == schema.OFF_CPU_EVENT and clock is not None
            for start_ns, end_ns in during:
                if is_wait:
                    within_ns = min(following.time_ns, end_ns) - max(tick.time_ns, start_ns)
                    times[tick.chain, False] += max(within_ns, 0)
                elif tick.event == clock and start_ns <= tick.time_ns < end_ns:
                    times[tick.chain, True] += tick.event_count
        return +times


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
