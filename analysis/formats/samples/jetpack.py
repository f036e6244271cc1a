"""Reads the `*benchmarkData.json` of Jetpack Macrobenchmark and Microbenchmark."""

import re
from collections import Counter

from pydantic import Field, JsonValue

from analysis.formats.records import Many, Number, read_record
from analysis.formats.samples.sample_file import Collector, SampleFile, SampleFormat
from analysis.stats.comparison import Unjudged
from analysis.values import Value

PERCENTILES = (50, 90, 99)

# androidx.benchmark.Errors puts each suppressed error in front of the benchmark's name.
_SUPPRESSED_ERRORS = re.compile(
    r"(?:(?:ACTIVITY-MISSING|CODE-COVERAGE|DEBUGGABLE|DEVICE-MIRRORING|EMULATOR|ENG-BUILD"
    r"|JIT-ENABLED|LOW-BATTERY|METHOD-TRACING-ENABLED|NOT-AOT-COMPILED|NOT-PROFILEABLE|PROFILED"
    r"|SHELL-ACCESS-DENIED|SIMPLEPERF|UNLOCKED|UNSUSTAINED-ACTIVITY-MISSING)_)+"
)
_UNIT_BY_SUFFIX = {
    "Ms": "ms",
    "Us": "us",
    "Ns": "ns",
    "Kb": "KB",
    "Mb": "MB",
    "Bytes": "bytes",
    "Count": "count",
    "Percent": "%",
    "Uw": "uW",
    "Uws": "uWs",
    "Mah": "mAh",
}


class _MetricRuns(Value):
    runs: Many[Number]


class _SampledMetric(Value):
    runs: Many[Many[Number]]
    """For each iteration, a value for each of its frames."""


class _Benchmark(Value):
    name: str
    class_name: str = Field(default="", alias="className")
    params: dict[str, JsonValue] | None = None
    metrics: dict[str, _MetricRuns] = {}
    sampled_metrics: dict[str, _SampledMetric] = Field(default={}, alias="sampledMetrics")


class _JetpackResults(Value):
    context: JsonValue = None
    benchmarks: Many[_Benchmark]


def read_jetpack(document: JsonValue, source: str) -> SampleFile:
    results = read_record(_JetpackResults, document, source)
    found = Collector()
    rounds: Counter[str] = Counter()
    warnings = []
    gaps = []
    for benchmark in results.benchmarks:
        scenario = _scenario(benchmark)
        rounds[scenario] += 1
        series = _series(benchmark)
        sampled_counts = [len(it.runs) for it in benchmark.sampled_metrics.values()]
        iterations = max([0, *sampled_counts, *(len(values) for _, _, values in series)])
        for metric, unit, values in series:
            # A Microbenchmark counts allocations in fewer runs than it times.
            lost = iterations - len(values) if unit == "ms" else 0
            found.add(source, scenario, metric, unit, values, round=rounds[scenario], lost=lost)
            if not values:
                reason = f"{source} has no runs of it."
                gaps.append(Unjudged(scenario=scenario, metric=metric, reason=reason))
        if not series:
            gaps.append(Unjudged(scenario=scenario, reason=f"{source} has no metrics for it."))
        warnings += [
            f"{source}: {name} of {scenario} has no values in {blank} of {len(sampled.runs)} "
            "iterations, which are left out."
            for name, sampled in benchmark.sampled_metrics.items()
            if 0 < (blank := sampled.runs.count(())) < len(sampled.runs)
        ]
    if errors := _suppressed_errors(results):
        warnings.append(
            f"{source} was measured with Jetpack's checks suppressed ({', '.join(errors)}), "
            "so its timings may mislead."
        )
    return SampleFile(
        format=SampleFormat.JETPACK,
        samples=found.samples(),
        warnings=tuple(warnings),
        device=_device(results.context),
        suppressed=tuple(errors),
        unjudged=tuple(gaps),
    )


def _scenario(benchmark: _Benchmark) -> str:
    """Names it `package.Class#method[params]`, whatever else the file holds, so files match up."""
    prefix = _SUPPRESSED_ERRORS.match(benchmark.name)
    name = benchmark.name[prefix.end() :] if prefix else benchmark.name
    # JUnit's parameterised runner has usually put the parameters in the name already.
    shown = {part.strip() for part in re.split(r"[\[\],]", name)[1:]}
    hidden = [
        f"{key}={value}"
        for key, value in sorted((benchmark.params or {}).items())
        if not {f"{key}={value}", str(value)} & shown
    ]
    if hidden:
        name += f"[{','.join(hidden)}]"
    return f"{benchmark.class_name}#{name}" if benchmark.class_name else name


def _series(benchmark: _Benchmark) -> list[tuple[str, str, tuple[float, ...]]]:
    """Each metric's name, unit, and one value for each iteration."""
    series = [(name, _unit(name), metric.runs) for name, metric in benchmark.metrics.items()]
    for name, sampled in benchmark.sampled_metrics.items():
        iterations = [sorted(frames) for frames in sampled.runs if frames]
        for percent in PERCENTILES:
            values = tuple(_percentile(frames, percent) for frames in iterations)
            series.append((f"{name}_P{percent}", _unit(name), values))
    return series


def _percentile(ordered: list[float], percent: int) -> float:
    """Interpolates between neighbours, as Jetpack does."""
    below, fraction = divmod((len(ordered) - 1) * percent, 100)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (ordered[above] - ordered[below]) * fraction / 100


def _unit(metric: str) -> str:
    return next((unit for end, unit in _UNIT_BY_SUFFIX.items() if metric.endswith(end)), "")


def _suppressed_errors(results: _JetpackResults) -> list[str]:
    prefixes = (_SUPPRESSED_ERRORS.match(benchmark.name) for benchmark in results.benchmarks)
    return sorted({error for p in prefixes if p for error in p[0].rstrip("_").split("_")})


def _device(context: JsonValue) -> str:
    match context:
        case {"build": {"model": str(model), "version": {"sdk": int(sdk)}}}:
            return f"{model} (API {sdk})"
    return ""
