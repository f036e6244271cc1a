"""Samples an app's threads, and writes the result as `simpleperf report-sample --protobuf` does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from analysis.formats.simpleperf.reader import StackFrame
from analysis.formats.simpleperf.schema import OFF_CPU_EVENT, CallChainEntry, Record, framed

_FIRST_THREAD_ID = 4000


class StackStretch(NamedTuple):
    """A time for which a thread's stack stayed the same."""

    start_ns: int
    end_ns: int
    frames: tuple[StackFrame, ...]
    """The outermost first."""
    on_cpu: bool = True
    thread: str = ""
    """Empty for the main thread."""


def simpleperf_report(
    package: str,
    stretches: Sequence[StackStretch],
    *,
    event: str = "cpu-clock",
    period_ns: int = 1_000_000,
    with_off_cpu: bool = True,
) -> bytes:
    """Returns a report with a sample for each period on a CPU, and one for each wait."""
    names = dict.fromkeys(["", *(stretch.thread for stretch in stretches)])
    threads = {name: id for id, name in enumerate(names, start=_FIRST_THREAD_ID)}
    files: dict[str, list[str]] = {}

    @cache
    def entry(frame: StackFrame) -> bytes:
        symbols = files.setdefault(frame.file, [])
        symbols += [frame.symbol] if frame.symbol else []
        symbol_id = len(symbols) - 1 if frame.symbol else -1
        found = CallChainEntry(file_id=list(files).index(frame.file), symbol_id=symbol_id)
        return bytes(found.SerializeToString())

    events = [it.encode() for it in (event, *[OFF_CPU_EVENT] * with_off_cpu)]
    meta = {"event_type": events, "app_package_name": package.encode()}
    records = [Record(meta_info=meta | {"trace_offcpu": with_off_cpu})]
    for stretch in stretches:
        if stretch.on_cpu or with_off_cpu:
            chain = map(entry, reversed(stretch.frames))
            records += _records(stretch, threads[stretch.thread], chain, period_ns)
    for id, (path, symbols) in enumerate(files.items()):
        table = [symbol.encode() for symbol in symbols]
        records.append(Record(file={"id": id, "path": path.encode(), "symbol": table}))
    for name, id in threads.items():
        thread = {"thread_id": id, "thread_name": (name or package).encode()}
        records.append(Record(thread=thread | {"process_id": _FIRST_THREAD_ID}))
    return framed(records)


def _records(
    stretch: StackStretch, id: int, chain: Iterable[bytes], period_ns: int
) -> Iterator[Any]:
    sample = {"thread_id": id, "callchain": list(chain)}
    if stretch.on_cpu:
        first_ns = stretch.start_ns + -stretch.start_ns % period_ns
        for time in range(first_ns, stretch.end_ns, period_ns):
            yield Record(sample=sample | {"time": time, "event_count": period_ns})
        return
    yield Record(sample=sample | {"time": stretch.start_ns, "event_count": 1, "event_type_id": 1})
    for time, switch_on in ((stretch.start_ns, False), (stretch.end_ns, True)):
        yield Record(context_switch={"switch_on": switch_on, "time": time, "thread_id": id})
