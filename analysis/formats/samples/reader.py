"""Reads a file of samples in any known format, which it tells from the content."""

import re

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.formats.instrumentation import is_instrumentation
from analysis.formats.lookalikes import describe_lookalike
from analysis.formats.samples.csv_file import read_samples_csv
from analysis.formats.samples.flashlight import read_flashlight
from analysis.formats.samples.jetpack import read_jetpack
from analysis.formats.samples.reassure import read_reassure
from analysis.formats.samples.sample_file import NotSamples, SampleFile, SampleFormat
from analysis.formats.telemetry import TELEMETRY_TYPE, IterationStatus, parse_telemetry
from analysis.formats.text import check_not_empty, decode, parse_json, parse_json_lines
from analysis.stats.comparison import Unjudged

KNOWN_FORMATS = (
    "Jetpack benchmark JSON, Flashlight JSON, a Reassure .perf file, telemetry, "
    "or a CSV with the columns scenario, metric and value"
)

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_LINES_START = re.compile(r"\s*+\{[^\n]*\}[ \t]*+\n\s*+\S")


def read_samples(data: bytes, source: str) -> SampleFile:
    """Reads a file of samples. Raises NotSamples or NotText for a file of another kind."""
    text = decode(data, source)
    check_not_empty(text, source)
    read = _read_json if _JSON_START.match(text) else read_samples_csv
    file = read(text, source)
    if file is None:
        raise NotSamples(_what_it_is_instead(text, source))
    if not file.samples:
        problem = f"{source} holds no samples. Check that the benchmark ran to its end."
        raise BadInput(
            " ".join([problem, *file.warnings, *(it.reason for it in file.unjudged[:1])])
        )
    return file


def _read_json(text: str, source: str) -> SampleFile | None:
    if _JSON_LINES_START.match(text):
        _, first = next(parse_json_lines(text, source))
    else:
        first = parse_json(text, source)
    match first:
        case {"benchmarks": [] | [{"className": _} | {"metrics": _}, *_]}:
            return read_jetpack(_whole(text, source), source)
        case {"iterations": [] | [{"measures": _} | {"time": _} | {"status": _}, *_]}:
            return read_flashlight(_whole(text, source), source)
        case {"type": str()} if TELEMETRY_TYPE.search(text):
            return _read_telemetry(text, source)
        case {"durations": _} | {"meanDuration": _}:
            return read_reassure(text, source)
        case {"metadata": _, **others} if not others:
            return read_reassure(text, source)
    return None


def _whole(text: str, source: str) -> JsonValue:
    if _JSON_LINES_START.match(text):
        raise BadInput(
            f"{source} holds several results, one after another. "
            "Keep each in its own file, and give their folder."
        )
    return parse_json(text, source, unique_keys=True)


def _read_telemetry(text: str, source: str) -> SampleFile:
    telemetry = parse_telemetry(text, source)
    if not telemetry.iterations and not telemetry.metrics:
        raise NotSamples(
            f"{source} is telemetry with no scenario or metric line to take samples from."
        )
    measured = [iteration for iteration in telemetry.iterations if not iteration.warmup]
    lost = sum(iteration.status is not IterationStatus.OK for iteration in measured)
    warning = f"{source}: {lost} of {len(measured)} iterations did not succeed, and are left out."
    never = {it.name for it in telemetry.iterations} - {it.name for it in measured if it.is_sample}
    reason = f"None of its measured iterations in {source} succeeded."
    return SampleFile(
        format=SampleFormat.TELEMETRY,
        unjudged=tuple(Unjudged(scenario=name, reason=reason) for name in sorted(never)),
        samples=telemetry.samples(),
        warnings=((warning,) if lost else ()) + telemetry.left_out(),
    )


def _what_it_is_instead(text: str, source: str) -> str:
    if is_instrumentation(text):
        return f"{source} is the output of `am instrument`, not samples. Give {KNOWN_FORMATS}."
    if description := describe_lookalike(text.encode()):
        return f"{source} is {description}"
    kind = "JSON" if _JSON_START.match(text) else "text"
    return f"{source} is {kind}, but not samples. Give {KNOWN_FORMATS}."
