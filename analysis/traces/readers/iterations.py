"""Decides which traces of a file or a folder belong to one iteration."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from analysis.errors import BadInput
from analysis.formats.text import read_bytes
from analysis.limits import MAX_FILES_PER_SIDE
from analysis.traces.backend_join import join
from analysis.traces.identity import identify
from analysis.traces.readers.detection import KNOWN_FORMATS, NotATrace, read_traces
from analysis.traces.readers.process_names import complete_process_names
from analysis.traces.readers.trace_file import TraceFile, TraceFormat
from analysis.traces.spans import Iteration, Trace

Warn = Callable[[str], None]

_APP_FORMATS = (TraceFormat.TELEMETRY, TraceFormat.MOCK_LOG)
_BACKEND_FORMATS = (TraceFormat.OTLP, TraceFormat.JAEGER, TraceFormat.ZIPKIN)
# What a run leaves beside its traces. It can be huge, so it is skipped unread.
_MEDIA_SUFFIXES = (".mp4", ".png", ".apk")


def read_iterations(path: Path, warn: Warn = lambda warning: None) -> list[Iteration]:
    """Reads a file, or a folder in which each file is an iteration, but for telemetry or logs."""
    if not path.is_dir():
        file = _read(path, warn)
        return _unmarked_repeats(file) or iterations_of([file])
    files = list(_trace_files(path, warn))
    if not files:
        raise BadInput(f"There is no trace in {path}. Give {KNOWN_FORMATS}.")
    for format in _APP_FORMATS:
        if any(file.format is format and file.traces for file in files):
            return _app_iterations(files, format, lambda text: warn(f"{path}: {text}"))
    system = (file for file in files if file.format in (TraceFormat.PERFETTO, TraceFormat.ATRACE))
    complete_process_names([trace for file in system for trace in file.traces])
    # A trace file with no spans stays, as an iteration in which collecting failed.
    return [file.traces for file in files if file.format not in _APP_FORMATS]


def iterations_of(files: Iterable[TraceFile]) -> list[Iteration]:
    """Groups traces into iterations. Those with one root are repeats: iteration n has the nth."""
    iterations: list[Iteration] = []
    repeats: Counter[Hashable] = Counter()
    for file in files:
        # Any other trace is a whole run, whichever of its roots came first.
        has_flows = file.has_scenarios or file.format in _BACKEND_FORMATS
        for trace in file.traces:
            flow = identify(trace.roots[0]) if has_flows else None
            if repeats[flow] == len(iterations):
                iterations.append([])
            iterations[repeats[flow]].append(trace)
            repeats[flow] += 1
    return iterations


def _unmarked_repeats(file: TraceFile) -> list[Iteration]:
    """Splits telemetry of spans alone into runs, if its roots are all one tree over again."""
    if file.format is not TraceFormat.TELEMETRY or len(file.traces) != 1:
        return []
    roots = file.traces[0].roots
    is_one_flow = all(root.children for root in roots) and len(set(map(identify, roots))) == 1
    return [[Trace("", [root])] for root in roots] if roots[1:] and is_one_flow else []


def _read(path: Path, warn: Warn) -> TraceFile:
    file = read_traces(read_bytes(path), str(path))
    for warning in file.warnings:
        warn(warning)
    return file


def _trace_files(folder: Path, warn: Warn) -> Iterator[TraceFile]:
    """Yields a folder's traces. A file of another kind is skipped; a faulty trace never is."""
    for path in files_in(folder):
        try:
            # An empty trace is a recorder that died. An empty log or marker is nothing.
            if path.stat().st_size or path.suffix not in ("", ".txt", ".log"):
                yield _read(path, warn)
        except NotATrace:
            warn(f"{path} is not a trace, and was skipped.")


def _app_iterations(files: list[TraceFile], format: TraceFormat, warn: Warn) -> list[Iteration]:
    """Reads the app's own format alone, as other recordings would count each run twice."""
    own = iterations_of(file for file in files if file.format is format)
    backend = [t for file in files if file.format in _BACKEND_FORMATS for t in file.traces]
    if unused := {file.format for file in files} - {format, *_BACKEND_FORMATS}:
        warn(f"Its {format} is read, and not its {' or '.join(sorted(unused))}.")
    return join(own, backend) if backend else own


def files_in(folder: Path) -> list[Path]:
    """Lists a folder's files at any depth, by name. Hidden files are left out."""
    found = (
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.suffix not in _MEDIA_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    files = sorted(islice(found, MAX_FILES_PER_SIDE + 1))
    if len(files) > MAX_FILES_PER_SIDE:
        raise BadInput(
            f"{folder} holds more than {MAX_FILES_PER_SIDE:,} files, the limit for one side. "
            "Give a folder that holds only what is to be compared."
        )
    return files
