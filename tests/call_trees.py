"""Plays small call trees into spans, for the tests of blame."""

import json
from dataclasses import dataclass
from random import Random

from analysis.traces.spans import Span, Trace, walk


@dataclass
class Call:
    name: str
    own_ms: float
    calls: tuple = ()
    parallel: bool = False
    follows: bool = False
    chance: float = 1


def call(name, own_ms, *calls, **options):
    return Call(name, own_ms, calls, **options)


def chat(*extra, query_ms=40, fetch_ms=60, avatar_ms=20, parallel=True, draws=1):
    """About 200 ms. `avatar` runs beside `fetch`, with 40 ms to spare."""
    return call(
        "open_chat",
        20,
        call("load", 10, call("query", query_ms), call("parse", 15)),
        call("network", 5, call("fetch", fetch_ms), call("avatar", avatar_ms), parallel=parallel),
        call("render", 20, call("parse", 10), *[call("draw", 20)] * draws, *extra),
    )


def play(tree, seed, iterations=10, pace=1.0, noise=0.07):
    random = Random(seed)

    def span(node, start_ns):
        children, end_ns = [], start_ns
        for child in node.calls:
            if random.random() < child.chance:
                children.append(span(child, start_ns if node.parallel else end_ns))
                end_ns = end_ns if child.follows else max(end_ns, children[-1].end_ns)
        end_ns += round(node.own_ms * 1e6 * pace * random.lognormvariate(0, noise))
        timing = {"start_ns": start_ns, "duration_ns": end_ns - start_ns}
        return Span(node.name, follows=node.follows, children=children, **timing)

    return [[Trace("", [span(tree, 0)])] for _ in range(iterations)]


def as_rows(iterations):
    """Each span's iteration, call stack and milliseconds."""
    for number, [trace] in enumerate(iterations):
        stacks = {root: root.name for root in trace.roots}
        for span in walk(trace.roots):
            stacks |= {child: f"{stacks[span]};{child.name}" for child in span.children}
            yield number, stacks[span], span.duration_ns / 1e6


def as_csv(iterations):
    rows = (f"{ms:.4f},{stack}\n" for _, stack, ms in as_rows(iterations))
    return "response_time_ms,call_stack\n" + "".join(rows)


def write_traces(folder, iterations):
    """A Zipkin file for each iteration."""
    folder.mkdir()
    for number, [trace] in enumerate(iterations):
        ids = {span: f"{place + 1:016x}" for place, span in enumerate(trace.spans())}
        parents = {child: {"parentId": ids[span]} for span in ids for child in span.children}
        spans = [
            {"traceId": f"{number + 1:032x}", "id": ids[span], "name": span.name}
            | {"timestamp": 10**15 + span.start_ns // 1000, "duration": span.duration_ns // 1000}
            | parents.get(span, {})
            for span in ids
        ]
        (folder / f"{number}.json").write_text(json.dumps(spans))
    return folder


def named(blame):
    return [(";".join(suspect.path), suspect.cause) for suspect in blame.suspects]


def statuses(blame):
    return {";".join(path.path): path.status for path in blame.paths}
