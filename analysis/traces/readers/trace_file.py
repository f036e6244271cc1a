"""What every reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import TypeVar

from analysis.errors import BadInput
from analysis.formats.left_out import LeftOut
from analysis.limits import MAX_SPANS_PER_FILE
from analysis.traces.assembly import SpanRecord, assemble
from analysis.traces.spans import Trace
from analysis.traces.threads.system_trace import SystemTrace

_Item = TypeVar("_Item")


class TraceFormat(StrEnum):
    TELEMETRY = "telemetry"
    MOCK_LOG = "mock-log"
    PERFETTO = "perfetto"
    ATRACE = "atrace"
    CHROME = "chrome"
    OTLP = "otlp"
    JAEGER = "jaeger"
    ZIPKIN = "zipkin"
    HAR = "har"


@dataclass(frozen=True)
class TraceFile:
    format: TraceFormat
    traces: list[Trace]
    """Each has at least one span."""
    span_count: int
    warnings: tuple[str, ...] = ()
    has_scenarios: bool = False
    lost_events: bool = False
    system: SystemTrace | None = None

    def without(self, left_out: LeftOut) -> "TraceFile":
        """Returns it with a warning for what was left out, or refuses it if that was all."""
        if not self.span_count:
            left_out.raise_first()
        return replace(self, warnings=(*left_out.warnings(), *self.warnings))


def trace_file(
    format: TraceFormat, traces: list[Trace], source: str, warnings: Iterable[str] = ()
) -> TraceFile:
    """Counts the spans, and adds the warnings that any format can have."""
    span_count = open_count = 0
    for trace in traces:
        for span in trace.spans():
            span_count += 1
            open_count += span.duration_ns is None
    # A lone root with a parent elsewhere is usual: the app called it.
    orphan_count = sum(len(trace.callers) for trace in traces if len(trace.roots) > 1)
    found = [
        *warnings,
        *count_warning(open_count, "Spans that never ended, or have no usable duration"),
        *count_warning(orphan_count, "Spans whose parent is missing"),
    ]
    if not span_count:
        found.append("It holds no spans.")
    traces = [trace for trace in traces if trace.roots]
    return TraceFile(format, traces, span_count, tuple(f"{source}: {text}" for text in found))


def assembled_file(format: TraceFormat, records: Iterable[SpanRecord], source: str) -> TraceFile:
    return trace_file(format, assemble(within_span_limit(records, source)), source)


def count_warning(count: int, what: str) -> list[str]:
    """Returns a warning with a count, or none if the count is zero."""
    return [f"{what}: {count:,}."] if count else []


def within_span_limit(spans: Iterable[_Item], source: str) -> list[_Item]:
    taken = list(islice(spans, MAX_SPANS_PER_FILE + 1))
    check_span_count(len(taken), source)
    return taken


def check_span_count(count: int, source: str) -> None:
    if count > MAX_SPANS_PER_FILE:
        raise BadInput(
            f"{source} holds more than {MAX_SPANS_PER_FILE:,} spans, the limit for one file. "
            "Split it, or record less."
        )
