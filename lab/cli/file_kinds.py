"""Tells a file's kind from its content, by asking one recogniser after another."""

import io
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import median

from analysis.blame.call_stacks.csv_file import read_stacks
from analysis.blame.contracts import read_contract
from analysis.errors import BadInput
from analysis.formats.apk import read_build
from analysis.formats.instrumentation import is_instrumentation, parse_instrumentation
from analysis.formats.lookalikes import describe_lookalike
from analysis.formats.r8.mapping import read_mapping
from analysis.formats.samples.reader import KNOWN_FORMATS, read_samples
from analysis.formats.samples.sample_file import NotSamples
from analysis.formats.simpleperf.reader import is_profile, is_raw_recording, read_profile
from analysis.formats.text import NotText, decode, read_bytes
from analysis.formats.toml import parse_toml
from analysis.reports import wording
from analysis.reports.comparison.outline import short_names
from analysis.stats.sentences import counted
from analysis.traces.readers import NotATrace, TraceFormat, read_traces
from analysis.traces.threads.starts import StartSummary, summarise_starts
from devices.journeys.files import FLOW_SUFFIXES, looks_like_flow
from devices.mock.bundle import ZIP_MAGIC, describe_mocks
from devices.suite.reader import parse_suite
from devices.suite.schema import Suite
from lab.cli.file_summary import FileSummary
from lab.cli.flow_summary import flow_summary

_SUITE_KEY = re.compile(
    rf"^[ \t]*(\[+ *(scenarios|mocks|flags|arguments)[].]|({'|'.join(Suite.model_fields)}) *=)",
    re.MULTILINE,
)
_CONTRACT_KEYS = {"budgets", "expected", "factor", "names", "unit"}
# A byte order mark, comments, and then the line of a class.
_MAPPING_START = re.compile(rb"[\x80-\xff]*+(?:\s++|#.*+)*+\S++ -> [^\s:]++:\s")
_HEAD_BYTES = 2**16


class _LazyFile:
    """A file that is read once, on first use: an APK can be huge, and a pipe cannot rewind."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = str(path)

    @cached_property
    def head(self) -> bytes:
        with suppress(OSError):
            if self.path.is_file():
                with self.path.open("rb") as file:
                    return file.read(_HEAD_BYTES)
        return self.data[:_HEAD_BYTES]

    @cached_property
    def data(self) -> bytes:
        return read_bytes(self.path)

    @cached_property
    def text(self) -> str:
        """The decoded content, which is empty for a binary file."""
        try:
            return decode(self.data, self.source)
        except NotText:
            return ""


def inspect_file(path: Path) -> FileSummary:
    file = _LazyFile(path)
    for recognise in _RECOGNISERS:
        if summary := recognise(file):
            return summary
    if description := describe_lookalike(file.data):
        raise BadInput(f"{path} is {description}")
    # For a binary file, decoding fails with the name of its kind.
    kind = "JSON" if decode(file.data, file.source).lstrip().startswith(("{", "[")) else "text"
    raise BadInput(
        f"{path} is {kind} of a kind that Pacegate does not read. It reads an APK, an R8 mapping, "
        "the output of `am instrument -w -r`, mocks (HAR or WireMock), a suite, a contract, "
        f"a Maestro flow, traces, simpleperf profiles, and samples: {KNOWN_FORMATS}."
    )


def _apk(file: _LazyFile) -> FileSummary | None:
    if not (file.head.startswith(ZIP_MAGIC) and file.path.is_file()):
        return None
    try:
        apk = read_build(file.path, file.source)
    except BadInput:
        if file.path.suffix == ".zip" and _mocks(file):
            return None
        if file.path.suffix not in (".apk", ".apks", ".aab") and (trace := _trace(file)):
            return trace
        raise
    public = {"package", "version_code", "debuggable", "launcher", "instrumentation"}
    rows = [
        ("Version code", "none" if apk.version_code is None else str(apk.version_code)),
        ("Debuggable", "yes" if apk.debuggable else "no"),
        ("Launcher", apk.launcher or "none"),
        *(("Instrumentation", f"{i.runner}, for {i.target}") for i in apk.instrumentation),
    ]
    document = {"kind": "apk", **apk.model_dump(mode="json", include=public)}
    return FileSummary(document, f"An APK of {apk.package}", ("", ""), rows)


def _mapping(file: _LazyFile) -> FileSummary | None:
    head = file.head
    with suppress(zlib.error):
        head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES)  # As gzip.
    if not _MAPPING_START.match(head.replace(b"\0", b"")):  # Without them, UTF-16 reads as ASCII.
        return None
    mapping = read_mapping(file.path if file.path.is_file() else io.BytesIO(file.data), file.source)
    document = {"kind": "mapping", "format": "r8", "classes": mapping.class_count}
    return FileSummary(document, f"An R8 mapping. Classes: {mapping.class_count:,}")


def _profile(file: _LazyFile) -> FileSummary | None:
    if not (is_profile(file.head) or is_raw_recording(file.head)):
        return None
    found = read_profile(file.data, file.source)
    samples, threads = found.samples, len(found.threads)
    return FileSummary(
        {"kind": "profile", "format": "simpleperf", "samples": samples, "threads": threads},
        f"A profile (simpleperf) of {found.package or 'an unnamed app'}: "
        f"{counted(samples, 'sample')} of {' and '.join(found.events) or 'an unnamed event'}, "
        f"in {counted(threads, 'thread')}",
        ("Thread", "Samples"),
        [
            (found.threads[id].name or str(id), str(n))
            for id, n in found.thread_samples.most_common()
        ],
        found.warnings,
    )


def _journey(file: _LazyFile) -> FileSummary | None:
    is_flow = file.path.suffix.lower() in FLOW_SUFFIXES or looks_like_flow(file.text[:_HEAD_BYTES])
    return flow_summary(file.path, file.text) if is_flow and file.text else None


def _instrumentation(file: _LazyFile) -> FileSummary | None:
    if not is_instrumentation(file.text):
        return None
    run = parse_instrumentation(file.text)
    tests = [{"class": t.class_name, "name": t.name, "status": t.status} for t in run.tests]
    statuses = Counter(test.status for test in run.tests)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items()) or "no tests"
    state = "A complete" if run.complete else "An incomplete"
    names = short_names(f"{test.class_name}#{test.name}" for test in run.tests)
    return FileSummary(
        {"kind": "instrumentation", "complete": run.complete, "error": run.error, "tests": tests},
        f"{state} instrumentation run: {counts}. {run.error or ''}",
        ("Status", "Test"),
        [(test.status, names[f"{test.class_name}#{test.name}"]) for test in run.tests],
    )


def _mocks(file: _LazyFile) -> FileSummary | None:
    warnings: list[str] = []
    described = describe_mocks(file.data, file.source, warnings.append)
    if described is None:
        return None
    format, count = described
    document = {"kind": "mocks", "format": format, "mocks": count}
    return FileSummary(
        document, f"Mocks ({format}): {counted(count, 'response')}", warnings=warnings
    )


def _toml_contract(file: _LazyFile) -> FileSummary | None:
    try:
        keys = parse_toml(file.text, file.source).keys()
    except BadInput:
        return None
    return _contract(file, "toml") if keys & _CONTRACT_KEYS else None


def _csv_contract(file: _LazyFile) -> FileSummary | None:
    return _contract(file, "csv") if read_stacks(file.text, file.source) else None


def _contract(file: _LazyFile, format: str) -> FileSummary:
    folder = file.path.parent
    found = read_contract(file.data, file.source, read_beside=lambda it: read_bytes(folder / it))
    stacks, budgets = len(found.stacks), len(found.budgets)
    expected = [
        *((it.path, "median", median(it.durations_ms)) for it in found.stacks),
        *((it.path, "budget", it.limit_ms) for it in found.budgets),
    ]
    return FileSummary(
        {"kind": "contract", "format": format, "stacks": stacks, "budgets": budgets},
        f"A contract ({format}): {counted(stacks, 'call stack')} and {counted(budgets, 'budget')}",
        ("Call path", "Expects"),
        [(" > ".join(path), f"{word} {wording.number(ms)} ms") for path, word, ms in expected],
        found.warnings,
    )


def _suite(file: _LazyFile) -> FileSummary | None:
    if file.path.suffix != ".toml" and not _SUITE_KEY.search(file.text):
        return None
    suite = parse_suite(file.data, file.source)
    rows = [
        (
            name,
            scenario.test
            or scenario.journey
            or f"{scenario.start or 'cold'} start {scenario.link or ''}",
            f"{scenario.threshold or suite.threshold:g}%",
        )
        for name, scenario in suite.scenarios.items()
    ]
    return FileSummary(
        {"kind": "suite", "format": "toml", "scenarios": len(rows)},
        f"A suite of {counted(len(rows), 'scenario')}, judged by the {suite.rule} rule",
        ("Scenario", "Measures", "Threshold"),
        rows,
    )


def _samples(file: _LazyFile) -> FileSummary | None:
    try:
        found = read_samples(file.data, file.source)
    except (NotSamples, NotText):
        return None
    series: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for block in found.samples:
        series[block.scenario, block.metric, block.unit] += block.values
    names = short_names(block.scenario for block in found.samples)
    metrics, rows = [], []
    for (scenario, metric, unit), values in series.items():
        n, middle = len(values), median(values)
        metrics.append(
            {"scenario": scenario, "metric": metric, "unit": unit, "n": n, "median": middle}
        )
        rows.append((names[scenario], metric, str(n), wording.number(middle), unit))
    return FileSummary(
        {"kind": "samples", "format": found.format, "metrics": metrics},
        f"Samples ({found.format}): {counted(len(rows), 'metric')} "
        f"in {counted(len(names), 'scenario')}",
        ("Scenario", "Metric", "n", "Median", "Unit"),
        rows,
        found.warnings,
    )


def _trace(file: _LazyFile) -> FileSummary | None:
    try:
        found = read_traces(file.data, file.source)
    except NotATrace:
        return None
    if found.format is TraceFormat.TELEMETRY and (samples := _samples(file)):
        return samples
    traces, spans = len(found.traces), found.span_count
    services = Counter(span.service for trace in found.traces for span in trace.spans())
    starts = summarise_starts(found.system) if found.system else []
    counts = {"traces": traces, "spans": spans, "starts": [it.model_dump() for it in starts]}
    return FileSummary(
        {"kind": "trace", "format": found.format, **counts},
        f"Traces ({found.format}): {counted(spans, 'span')} in {counted(traces, 'trace')}",
        ("Service", "Spans"),
        [(name or "(unnamed)", str(n)) for name, n in services.most_common() if any(services)],
        found.warnings,
        [_start_line(start) for start in starts],
    )


def _start_line(start: StartSummary) -> str:
    states = {"running_ms": "running", "runnable_ms": "waiting for a CPU", "io_ms": "in I/O"}
    states["sleeping_ms"] = "sleeping"
    times = start.main_thread.model_dump()
    split = ", ".join(
        f"{times[key]:.1f} {it}" for key, it in states.items() if times[key] is not None
    )
    kind = f"{start.kind} start" if start.kind else "start"
    return (
        f"{kind.capitalize()} of {start.package}: {start.duration_ms:.1f} ms. "
        f"Main thread: {split or 'its scheduling is not recorded'}."
    )


_RECOGNISERS: tuple[Callable[[_LazyFile], FileSummary | None], ...] = (
    _apk,
    _mapping,
    _profile,
    _journey,
    _instrumentation,
    _mocks,
    _toml_contract,
    _suite,
    _trace,
    _samples,
    _csv_contract,
)
"""Each returns None for a file of another kind, and raises BadInput for a faulty one of its own."""
