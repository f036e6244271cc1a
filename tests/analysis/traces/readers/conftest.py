"""Reads a trace, and writes its trees down as indented text."""

import json

import pytest

from analysis.traces.readers import read_traces
from tests.span_depths import walk_with_depth


@pytest.fixture
def read():
    """Takes bytes, text, or JSON documents, which it writes one to a line."""

    def read(first, *rest):
        if not isinstance(first, str | bytes):
            first = "\n".join(map(json.dumps, (first, *rest)))
        return read_traces(first.encode() if isinstance(first, str) else first, "t")

    return read


@pytest.fixture
def outline():
    """A span that only follows from its parent is marked with ~."""
    return lambda file: [
        " " * depth + "~" * span.follows + span.name
        for trace in file.traces
        for span, depth in walk_with_depth(trace.roots)
    ]
