"""Reads a block's mock server log, and adds its requests to the traces that lack them."""

import json
from collections import defaultdict
from typing import NamedTuple

from analysis.behaviour.calls import BehaviourLog
from analysis.behaviour.reader import read_behaviour
from analysis.explanations.blocks import BlockEntry
from analysis.formats.text import decode, parse_json_lines
from analysis.traces.names import normalise_route
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.telemetry import read_telemetry_traces
from analysis.traces.spans import Iteration, Span

_Route = tuple[str, str]


class MockLog(NamedTuple):
    requests: list[list[Span]]
    """Of each measured iteration. Empty if the log cannot tell the iterations apart."""
    bodies: BehaviourLog


def read_mock_log(data: bytes, source: str, block: BlockEntry) -> MockLog:
    """Reads a block's requests and their bodies, without the warm-ups."""
    by_iteration: dict[str, list[Fields]] = defaultdict(list)
    for number, document in parse_json_lines(decode(data, source), source):
        line = Fields(document, f"{source}, line {number}")
        by_iteration[line.text("iteration")].append(line)
    measured = [by_iteration[str(number)] for number in block.measured_mock_iterations or ()]
    lines = (line for lines in measured or by_iteration.values() for line in lines)
    kept = "\n".join(json.dumps(line.values) for line in lines).encode()
    bodies = read_behaviour(kept, source, block.scenario) if kept else BehaviourLog()
    return MockLog([_requests(lines, source) for lines in measured], bodies)


def unrecorded(requests: list[Span], iteration: Iteration) -> list[Span]:
    """The requests that have no span of the app's. One that has hands it its `traceparent`."""
    recorded: dict[_Route | None, list[Span]] = defaultdict(list)
    for span in (span for trace in iteration for span in trace.spans()) if requests else ():
        recorded[_route_of(span)].append(span)
    recorded.pop(None, None)
    twins = {route: iter(spans) for route, spans in recorded.items()}
    left = []
    for request in requests:
        if twin := next(twins.get(_route_of(request), iter(())), None):
            twin.traceparent = twin.traceparent or request.traceparent
        else:
            left.append(request)
    return left


def _requests(lines: list[Fields], source: str) -> list[Span]:
    """Returns requests as spans, without the mock server's times, which say nothing of the app."""
    spans = [span for trace in read_telemetry_traces(lines, source).traces for span in trace.roots]
    for span in spans:
        span.start_ns, span.duration_ns = 0, None
    return spans


def _route_of(span: Span) -> _Route | None:
    method, _, url = span.name.partition(" ")
    if not url.startswith(("/", "http://", "https://")):
        return None
    return method, normalise_route(url.partition("?")[0])
