"""Tells a trace file's format from its content, and hands it to that format's reader."""

import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.formats.lookalikes import describe_lookalike
from analysis.formats.text import (
    NotText,
    check_not_empty,
    check_size,
    decode,
    parse_json,
    parse_json_lines,
    unpack,
)
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_TEXT_BYTES
from analysis.traces.readers import atrace, chrome, har, jaeger, telemetry, zipkin
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.opentelemetry import console, otlp, protobuf
from analysis.traces.readers.trace_file import TraceFile, TraceFormat, assembled_file

KNOWN_FORMATS = (
    "telemetry, the mock server's log, Perfetto, atrace, Chrome trace JSON, OTLP, the console "
    "output of an OpenTelemetry SDK, Jaeger, Zipkin v2 or HAR"
)

_SNIFFED_LINES = 100
_SNIFFED_BYTES = 4096
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_FIRST_LINE = re.compile(r"\s*+(.*+)\n\s*+\S")
# Protobuf's field tags are control bytes. Text that starts with a blank line has none.
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f\x80-\xff]")
# What `atrace -z` prints before a zlib stream of the default level.
_COMPRESSED_ATRACE = re.compile(rb"TRACE:\n(?=\x78\x9c)")
_RECORD_READERS = (
    (TraceFormat.OTLP, otlp.is_otlp, otlp.otlp_records),
    (TraceFormat.JAEGER, jaeger.is_jaeger, jaeger.jaeger_records),
    (TraceFormat.ZIPKIN, zipkin.is_zipkin, zipkin.zipkin_records),
)
_ZIP_MAGIC = b"PK\x03\x04"
# Newer Jetpack Benchmark writes NAME.perfetto-trace as a zip that holds this.
_SYSTEM_TRACE = "trace_output.pb"
_FIRST_HEADER_BYTES = 256


class NotATrace(BadInput):
    """The file is of another kind, as opposed to a faulty trace."""


def read_traces(data: bytes, source: str) -> TraceFile:
    first, *others = _unzipped(data, source) or [data]
    data = unpack(first, source)
    if protobuf.is_otlp_protobuf(data):
        requests = protobuf.protobuf_documents(data, source)
        records = (record for it in requests for record in otlp.otlp_records(it, source))
        return assembled_file(TraceFormat.OTLP, records, source)
    if found := _read_perfetto(data, others, source):
        return found
    try:
        text = decode(_inflated_if_atrace(data, source), source)
    except NotText as error:
        raise NotATrace(f"{error} A trace can be {KNOWN_FORMATS}.") from None
    check_not_empty(text, source)
    if console.is_console_output(text):
        found = console.read_console_output(text, source)
    elif _JSON_START.match(text):
        found = _read_json(text, source)
    elif atrace.is_atrace(text):
        found = atrace.read_atrace(text, source)
    if found:
        return found
    description = describe_lookalike(data) or f"not a trace. Give {KNOWN_FORMATS}."
    raise NotATrace(f"{source} is {description}")


def _read_perfetto(data: bytes, others: list[bytes], source: str) -> TraceFile | None:
    if not (data.startswith(b"\n") and _BINARY_BYTE.search(data, 0, _SNIFFED_BYTES)):
        return None
    from analysis.traces.readers.perfetto.packets import is_perfetto
    from analysis.traces.readers.perfetto.reader import read_perfetto

    return (
        read_perfetto([data, *filter(is_perfetto, others)], source) if is_perfetto(data) else None
    )


def _inflated_if_atrace(data: bytes, source: str) -> bytes:
    if not (header := _COMPRESSED_ATRACE.search(data, 0, _SNIFFED_BYTES)):
        return data
    try:
        return zlib.decompressobj().decompress(data[header.end() :], MAX_TEXT_BYTES + 1)
    except zlib.error:
        raise BadInput(f"{source} is a damaged atrace -z file. Copy it again, as binary.") from None


def _read_json(text: str, source: str) -> TraceFile | None:
    rest = _documents(text, source)
    first = list(islice(rest, _SNIFFED_LINES))
    documents = chain(first, rest)
    for _, sample in first:
        if telemetry.is_telemetry(sample):
            lines = (Fields(document, where) for where, document in documents)
            return telemetry.read_telemetry_traces(lines, source)
        if chrome.is_chrome(sample):
            return chrome.read_chrome(documents, source)
        if har.is_har(sample):
            return har.read_har(documents, source)
        for format, recognises, read in _RECORD_READERS:
            if recognises(sample):
                records = (r for where, document in documents for r in read(document, where))
                return assembled_file(format, records, source)
    return None


def _documents(text: str, source: str) -> Iterator[tuple[str, JsonValue]]:
    """The one document of a JSON file, or each of a JSON Lines file, after where it is."""
    if _is_json_lines(text):
        return ((f"{source}, line {n}", line) for n, line in parse_json_lines(text, source))
    return iter([(source, parse_json(chrome.with_array_closed(text), source))])


def _is_json_lines(text: str) -> bool:
    if first_of_several := _FIRST_LINE.match(text):
        with suppress(ValueError, RecursionError):
            json.loads(first_of_several[1])
            return True
    return False


def _unzipped(data: bytes, source: str) -> list[bytes]:
    """Returns a zip's only file, or the files of Jetpack's zip. Other data gives none."""
    if not data.startswith(_ZIP_MAGIC):
        return []
    try:
        with open_zip(io.BytesIO(data), source) as archive:
            named = ((it, PurePosixPath(it.filename).name.lower()) for it in archive.infolist())
            # macOS adds a `._` file for each one that it zips.
            files = {it: name for it, name in named if not (it.is_dir() or name.startswith("."))}
            if len(files) != 1 and list(files.values()).count(_SYSTEM_TRACE) != 1:
                return []
            check_size(sum(file.file_size for file in files), source)
            return list(map(archive.read, sorted(files, key=lambda it: files[it] != _SYSTEM_TRACE)))
    except ZIP_DAMAGE:
        if _SYSTEM_TRACE.encode() in data[:_FIRST_HEADER_BYTES].lower():
            raise BadInput(f"{source} is a damaged or cut-off zip. Copy it again.") from None
        return []
