"""Reads Chrome's trace event JSON, as an object or as an array."""

from collections.abc import Hashable, Iterable

from pydantic import JsonValue

from analysis.traces.readers.atrace import add_ftrace_text
from analysis.traces.readers.fields import Fields, each
from analysis.traces.readers.timeline import Event, Phase, Thread, Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat
from analysis.traces.spans import NS_PER_US

_SNIFFED_CHARS = 20_000
_PHASES = {
    "B": Phase.BEGIN,
    "E": Phase.END,
    "X": Phase.COMPLETE,
    "b": Phase.ASYNC_BEGIN,
    "e": Phase.ASYNC_END,
    "S": Phase.ASYNC_BEGIN,
    "F": Phase.ASYNC_END,
    "s": Phase.POINT,
    "t": Phase.POINT,
    "f": Phase.POINT,
}


def with_array_closed(text: str) -> str:
    """Closes an array of events, which the format lets a program that may be killed leave open."""
    if not (text.lstrip().startswith("[") and '"ph"' in text[:_SNIFFED_CHARS]):
        return text
    events = text.rstrip().removesuffix("]").rstrip().removesuffix(",")
    return f"{events}]" if events.endswith("}") else text


def is_chrome(document: JsonValue) -> bool:
    match document:
        case {"traceEvents": _} | [{"ph": _}, *_] | {"ph": _}:
            return True
    return False


def read_chrome(documents: Iterable[tuple[str, JsonValue]], source: str) -> TraceFile:
    timeline = Timeline()
    for where, document in documents:
        if isinstance(document, list):
            events: Iterable[Fields] = each(document, f"{where},")
        else:
            whole = Fields(document, where)
            events = [whole] if "ph" in whole.values else whole.children("traceEvents")
            if isinstance(ftrace := whole.values.get("systemTraceEvents"), str):
                add_ftrace_text(timeline, ftrace, source, whole.text("androidProcessDump"))
        for fields in events:
            _add(timeline, fields)
    return timeline.as_file(TraceFormat.CHROME, source)


def _add(timeline: Timeline, fields: Fields) -> None:
    letter = fields.text("ph")
    thread = Thread(fields.name("pid"), fields.name("tid"))
    if letter in _PHASES:
        timeline.events.append(_event(fields, letter, thread))
    elif letter == "M" and fields.text("name") == "process_name":
        timeline.process_names[thread.pid] = fields.child("args").text("name")


def _event(fields: Fields, letter: str, thread: Thread) -> Event:
    at_ns = fields.time_ns("ts", NS_PER_US)
    if at_ns is None:
        fields.refuse("ts", "a time in microseconds")
    event = Event(_PHASES[letter], thread, at_ns, fields.name("name"))
    if letter == "X":
        event.duration_ns = fields.duration_ns("dur", NS_PER_US)
    if letter in "beSF":
        # In the older form, S and F, the name is a part of the id.
        event.async_id = _id(fields, thread), event.name if letter in "SF" else ""
    if letter in "stf":
        flow = (_id(fields, thread),)
        event.flows_in = () if letter == "s" else flow
        event.flows_out = () if letter == "f" else flow
        if letter == "f" and fields.text("bp") != "e":
            event.phase = Phase.BEFORE_NEXT
    elif bind_id := fields.text("bind_id"):
        event.flows_in = (bind_id,) if fields.values.get("flow_in") else ()
        event.flows_out = (bind_id,) if fields.values.get("flow_out") else ()
    return event


def _id(fields: Fields, thread: Thread) -> Hashable:
    """Returns an event's id, which holds across processes unless it is given as a local one."""
    scoped = fields.child("id2")
    shared = fields.text("id") or scoped.text("global")
    return fields.text("cat"), fields.text("scope"), shared or (thread.pid, scoped.text("local"))
