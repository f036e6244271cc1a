"""Reads every trace format into the span model. A file's content tells its format."""

from analysis.traces.readers.detection import KNOWN_FORMATS, NotATrace, read_traces
from analysis.traces.readers.iterations import iterations_of, read_iterations
from analysis.traces.readers.trace_file import TraceFile, TraceFormat

__all__ = [
    "KNOWN_FORMATS",
    "NotATrace",
    "TraceFile",
    "TraceFormat",
    "iterations_of",
    "read_iterations",
    "read_traces",
]
