"""Gathers what one side did in one scenario, from the blocks that counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from analysis.behaviour.calls import BehaviourLog, merge
from analysis.behaviour.reader import read_behaviour
from analysis.blame.deobfuscation import restore_names
from analysis.errors import BadInput
from analysis.explanations.blocks import MOCK_LOG, TELEMETRY, TRACE_SUFFIX, BlockEntry, Purpose
from analysis.explanations.evidence import EvidenceFiles
from analysis.explanations.explanation import Observed, Source
from analysis.explanations.requests import read_mock_log, unrecorded
from analysis.formats.r8.mapping import Mapping
from analysis.limits import MAX_SPANS_PER_SCENARIO
from analysis.traces.backend_join import join
from analysis.traces.flows import aggregate
from analysis.traces.identity import TraceRules
from analysis.traces.readers import TraceFile, iterations_of, read_traces
from analysis.traces.readers.process_names import as_process_of
from analysis.traces.spans import Iteration, Span, Trace, walk
from analysis.traces.threads.app_view import app_view, is_start

_ANDROID_PROCESSES = (
    "/",
    "android.",
    "com.android.",
    "com.google.android.",
    "surfaceflinger",
    "system_server",
)


@dataclass
class Gathered:
    iterations: dict[Source, list[Iteration]] = field(default_factory=dict)
    app_views: list[Iteration] = field(default_factory=list)
    """The Perfetto iterations again, arranged for blame."""
    behaviour: BehaviourLog = field(default_factory=BehaviourLog)
    raw_trace: str | None = None
    failures: list[str] = field(default_factory=list)

    def observed(self, rules: TraceRules) -> Observed:
        flows = {source: aggregate(found, rules) for source, found in self.iterations.items()}
        return Observed(flows=flows, behaviour=self.behaviour)


def gather(
    files: EvidenceFiles,
    blocks: Sequence[BlockEntry],
    mapping: Mapping | None,
    backend: Sequence[Trace],
) -> Gathered:
    """Reads one side's blocks. One that cannot be read is listed among the failures."""
    reader = _BlockReader(files, mapping)
    for block in blocks:
        try:
            reader.add(block)
        except BadInput as error:
            reader.failures.append(str(error))
    iterations = reader.by_source()
    if mapping:
        iterations = {source: restore_names(its, mapping) for source, its in iterations.items()}
    own = iterations.get(Source.TELEMETRY) or iterations.get(Source.REQUESTS, [])
    if backend and _span_count(joined := join(own, backend)) > _span_count(own):
        iterations[Source.BACKEND] = joined
    views = restore_names(reader.app_views, mapping) if mapping else reader.app_views
    behaviour = merge(reader.behaviours)
    recordings = (block for block in blocks if block.purpose is Purpose.RECORDING)
    unread = (path for block in recordings for path in files.paths(block, TRACE_SUFFIX))
    raw_trace = reader.typical_trace() or next(unread, None)
    return Gathered(iterations, views, behaviour, raw_trace, reader.failures)


class _BlockReader:
    def __init__(self, files: EvidenceFiles, mapping: Mapping | None) -> None:
        self.app_views: list[Iteration] = []
        self._mapping = mapping
        self._traces: list[tuple[int, str]] = []
        """The paths of those that could be read, after the time in their roots."""
        self.behaviours: list[BehaviourLog] = []
        self.failures: list[str] = []
        self._files = files
        self._iterations: dict[Source, list[Iteration]] = defaultdict(list)
        self._has_spans = False
        self._spans_left = MAX_SPANS_PER_SCENARIO

    def add(self, block: BlockEntry) -> None:
        if block.purpose in (Purpose.RECORDING, Purpose.PROFILE):
            return
        requests = self._requests(block)
        first_view = len(self.app_views)
        system = list(self._system_traces(block))
        if block.purpose is Purpose.SAMPLES:
            self._iterations[Source.REQUESTS] += self._own_iterations(block, requests)
        elif system and requests:
            system[0].append(Trace("", unrecorded(requests[0], system[0])))
            self.app_views[first_view].append(system[0][-1])
        elif not system:
            system = [[]]  # The diff reports an empty iteration as a failure to collect.
        self._iterations[Source.PERFETTO] += system

    def by_source(self) -> dict[Source, list[Iteration]]:
        found = dict(self._iterations)
        if self._has_spans:
            found[Source.TELEMETRY] = found.pop(Source.REQUESTS)
        return {source: iterations for source, iterations in found.items() if iterations}

    def typical_trace(self) -> str | None:
        """Returns the path of the median trace, which is the one to open in a viewer."""
        return sorted(self._traces)[len(self._traces) // 2][1] if self._traces else None

    def _requests(self, block: BlockEntry) -> list[list[Span]]:
        # A block that sent no request has no log.
        path = next(iter(self._files.paths(block, f"/{MOCK_LOG}")), "")
        log = read_mock_log(self._files.read(path) if path else b"", path, block)
        self._count(sum(map(len, log.requests)))
        if block.purpose is Purpose.SAMPLES:
            self.behaviours.append(log.bodies)
        return log.requests

    def _own_iterations(self, block: BlockEntry, requests: list[list[Span]]) -> list[Iteration]:
        """Returns a block's iterations, with the requests that have no span under the scenario."""
        iterations = self._telemetry(block)
        if iterations is None:
            iterations = [[Trace("", [Span(block.scenario)])] for _ in requests]
        for iteration, sent in zip(iterations, requests, strict=False):
            root = iteration[0].roots[0]
            left = unrecorded(sent, iteration)
            for request in left:
                request.start_ns = root.start_ns
            root.children[:0] = left
        return iterations

    def _telemetry(self, block: BlockEntry) -> list[Iteration] | None:
        for path in self._files.paths(block, f"/{TELEMETRY}"):
            data = self._files.read(path)
            file = self._read(data, path)
            self.behaviours.append(read_behaviour(data, path))
            self._has_spans |= file.span_count > len(file.traces)
            return iterations_of([file])
        return None

    def _system_traces(self, block: BlockEntry) -> Iterator[Iteration]:
        """Yields a block's Perfetto traces. One that cannot be read is left out."""
        for path in self._files.paths(block, TRACE_SUFFIX):
            try:
                file = read_traces(self._files.read(path), path)
            except BadInput as error:
                self.failures.append(str(error))
                continue
            if file.lost_events:
                self.failures.append(f"{path} lost events, so some of its spans are missing.")
            roots = [root for trace in file.traces for root in trace.roots]
            iteration = [Trace("", _of_the_app(roots, block.package))]
            self._count(_span_count([iteration]))
            own = Trace("", iteration[0].roots, system=file.system)
            view = app_view(own, block.package, self._mapping)
            self.app_views.append([view])
            timed = [root for root in view.roots if is_start(root)] or view.roots
            self._traces.append((sum(root.duration_ns or 0 for root in timed), path))
            yield iteration

    def _read(self, data: bytes, path: str) -> TraceFile:
        file = read_traces(data, path)
        self._count(file.span_count)
        return file

    def _count(self, spans: int) -> None:
        self._spans_left -= spans
        if self._spans_left < 0:
            raise BadInput(f"Spans beyond the first {MAX_SPANS_PER_SCENARIO:,} were left out.")


def _of_the_app(roots: list[Span], package: str) -> list[Span]:
    """Returns the app's roots under their process's full name, or else all but Android's own."""
    names = {name: as_process_of(package, name) for name in {root.service for root in roots}}
    own = [root for root in roots if names[root.service]]
    for span in walk(own):
        span.service = names.get(span.service) or span.service
    return own or [root for root in roots if not root.service.startswith(_ANDROID_PROCESSES)]


def _span_count(iterations: Sequence[Iteration]) -> int:
    return sum(1 for iteration in iterations for trace in iteration for _ in trace.spans())
