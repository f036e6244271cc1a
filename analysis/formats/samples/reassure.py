"""Reads the `.perf` files of Reassure: a line of JSON for each test, after an optional header."""

from collections import Counter

from pydantic import Field

from analysis.formats.records import Many, Number, read_record
from analysis.formats.samples.sample_file import Collector, SampleFile, SampleFormat
from analysis.formats.text import parse_json_lines
from analysis.stats.comparison import Unjudged
from analysis.values import Value


class _TestResult(Value):
    name: str
    durations: Many[Number]
    counts: Many[Number] = ()
    """Renders, or calls, in each run."""
    outlier_durations: Many[Number] = Field(default=(), alias="outlierDurations")
    """Reassure sets these runs aside. They count here, as a slowdown may be in them alone."""


def read_reassure(text: str, source: str) -> SampleFile:
    found = Collector()
    rounds: Counter[str] = Counter()
    gaps = []
    for number, line in parse_json_lines(text, source, unique_keys=True):
        if isinstance(line, dict) and "metadata" in line and "name" not in line:
            continue
        where = f"{source}, line {number}"
        entry = read_record(_TestResult, line, where)
        rounds[entry.name] += 1
        durations = (*entry.durations, *entry.outlier_durations)
        found.add(where, entry.name, "duration", "ms", durations, round=rounds[entry.name])
        found.add(where, entry.name, "count", "count", entry.counts, round=rounds[entry.name])
        if not entry.durations:
            gaps.append(Unjudged(scenario=entry.name, reason=f"{where} has no durations."))
    return SampleFile(format=SampleFormat.REASSURE, samples=found.samples(), unjudged=tuple(gaps))
