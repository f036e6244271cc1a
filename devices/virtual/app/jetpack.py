"""Jetpack Macrobenchmark and Microbenchmark as seen from outside: refusals, JSON and traces."""

import json
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import JsonValue

from analysis.formats.apk import Apk
from devices.virtual.app.harness import assert_outcome, unwritable
from devices.virtual.app.journeys import FRAME
from devices.virtual.app.playback import PlayedIteration
from devices.virtual.app.process import AppProcess, Thrown
from devices.virtual.app.script import Journey
from devices.virtual.perfetto_trace import perfetto_trace

MACRO_ITERATIONS = 10
MICRO_WARMUPS, MICRO_ITERATIONS = 5, 50
MINIMUM_BATTERY_PCT = 25

Document = dict[str, JsonValue]


class RuleDisabled(Exception):
    """The stack of the assumption with which a rule skips its test."""


class Jetpack:
    """Measures the tests of one run, and rewrites its report after each."""

    def __init__(self, tests_package: str, measured: Apk, process: AppProcess) -> None:
        self._report_name = f"{tests_package}-benchmarkData.json"
        self._folder = process.arguments.get(
            "additionalTestOutputDir", f"/storage/emulated/0/Android/media/{tests_package}"
        )
        self._measured = measured
        self._process = process
        self._is_dry_run = process.arguments.get("androidx.benchmark.dryRunMode.enable") == "true"
        self._benchmarks: list[JsonValue] = []

    def require_rule(self, rule: str) -> None:
        enabled = self._process.arguments.get("androidx.benchmark.enabledRules", rule)
        if rule not in enabled.split(","):
            raise RuleDisabled(
                "org.junit.AssumptionViolatedException: got: <false>, expected: is <true>\n"
                f"\tat androidx.benchmark.macro.junit4.{rule}Rule$apply$1.evaluate({rule}Rule.kt:1)"
            )

    def compile(self, mode: str) -> None:
        """Applies CompilationMode.None, or Partial with the BaselineProfileMode that is named."""
        by_default = str(not self._is_dry_run).lower()
        enabled = self._process.arguments.get("androidx.benchmark.compilation.enabled", by_default)
        if enabled != "true":
            return
        if (
            not self._process.phone.reset_and_compile(by_profile=mode != "None")
            and mode == "Require"
        ):
            raise Thrown(
                "java.lang.RuntimeException: No baseline profile was found in the target apk.\n"
                "\tat androidx.benchmark.macro.CompilationMode$Partial.compileImpl(Unknown Source)"
            )

    def macrobenchmark(self, class_name: str, journey: Journey) -> dict[str, str]:
        """Measures a journey, and returns the paths of the files that it wrote, by name."""
        self._check_setup()
        if not self._process.phone.kills_app():
            raise Thrown(
                f"java.lang.IllegalStateException: Package {self._measured.package} must not be "
                "running prior to cold start!"
            )
        runs = self._play(journey, 1 if self._is_dry_run else MACRO_ITERATIONS)
        if self._is_dry_run:
            return {}
        stem = f"{class_name.rpartition('.')[2]}_{journey.name}"
        if not self._process.phone.copies_trace():
            raise Thrown(
                "java.lang.IllegalStateException: Expected no stdout/stderr from cp "
                f"/data/misc/perfetto-traces/trace_output.pb {self._folder}/{stem}.perfetto-trace, "
                "saw Output(stdout=, stderr=cp: Bad address)"
            )
        traces = {
            f"{stem}_iter{index:03}_{_timestamp(run.end_ns)}.perfetto-trace": self._trace(run)
            for index, run in enumerate(runs)
        }
        durations = _summary([run.duration_ns / 1e6 for run in runs])
        results: Document = {
            "metrics": {f"{journey.name}SumMs": durations},
            "sampledMetrics": _frame_metrics(runs),
            "profilerOutputs": [
                {"type": "PerfettoTrace", "label": f"Trace Iteration {index}", "filename": name}
                for index, name in enumerate(traces)
            ],
        }
        benchmark = _benchmark(class_name, journey.name, runs, warmups=0) | results
        return self._write(traces | self._report_with(benchmark))

    def microbenchmark(self, class_name: str, journey: Journey) -> dict[str, str]:
        prefix = "".join(f"{error}_" for error in self._check_setup())
        runs = self._play(journey, MICRO_WARMUPS + MICRO_ITERATIONS)[MICRO_WARMUPS:]
        allocations = sum(1 for call in journey.steps.values() for _ in call.walk())
        results: Document = {
            "metrics": {
                "timeNs": _summary([float(run.duration_ns) for run in runs]),
                "allocationCount": _summary([float(allocations)] * 5),
            },
            "sampledMetrics": {},
        }
        benchmark = _benchmark(class_name, prefix + journey.name, runs, MICRO_WARMUPS) | results
        return self._write(self._report_with(benchmark))

    def _play(self, journey: Journey, times: int) -> list[PlayedIteration]:
        runs = []
        for _ in range(times):
            runs.append(self._process.play(journey))
            assert_outcome(journey)
        return runs

    def _check_setup(self) -> list[str]:
        """Refuses as androidx.benchmark's ConfigurationError does. Returns what was suppressed."""
        phone = self._process.phone
        battery_pct = phone.battery_pct()
        checks = {
            "EMULATOR": (
                phone.prop("ro.hardware") in ("goldfish", "ranchu"),
                "Running on Emulator",
            ),
            "LOW-BATTERY": (
                battery_pct < MINIMUM_BATTERY_PCT,
                f"Device has low battery ({battery_pct})",
            ),
            "DEBUGGABLE": (self._measured.debuggable, "Benchmark Target is Debuggable"),
        }
        errors = {error: summary for error, (found, summary) in checks.items() if found}
        waived = self._process.arguments.get("androidx.benchmark.suppressErrors", "").split(",")
        suppressed = [error for error in errors if error in map(str.strip, waived)]
        if fatal := [error for error in errors if error not in suppressed]:
            raise Thrown(
                f"java.lang.AssertionError: ERRORS (not suppressed): {' '.join(fatal)}\n"
                f"WARNINGS (suppressed): {' '.join(suppressed)}\n"
                + "".join(f"\nERROR: {errors[error]}\n" for error in fatal)
            )
        return suppressed

    def _report_with(self, benchmark: Document) -> dict[str, bytes]:
        prop = self._process.phone.prop
        build: Document = {key: prop(f"ro.product.{key}") for key in ("brand", "device", "model")}
        build["fingerprint"] = prop("ro.build.fingerprint")
        build["version"] = {"sdk": int(prop("ro.build.version.sdk") or 0)}
        self._benchmarks.append(benchmark)
        context = {"build": build, "cpuCoreCount": 8, "sustainedPerformanceModeEnabled": False}
        report = {"context": context, "benchmarks": self._benchmarks}
        return {self._report_name: json.dumps(report, indent=4).encode()}

    def _write(self, files: dict[str, bytes]) -> dict[str, str]:
        paths = {name: f"{self._folder}/{name}" for name in files}
        for name, content in files.items():
            try:
                self._process.phone.write_file(paths[name], content)
            except OSError as error:
                raise unwritable(paths[name], error) from None
        return paths

    def _trace(self, run: PlayedIteration) -> bytes:
        pid = self._process.pid
        markers = ((at_ns, pid, marker) for at_ns, marker in run.markers(pid))
        return perfetto_trace({pid: self._process.package}, markers)


def _benchmark(
    class_name: str, name: str, runs: Sequence[PlayedIteration], warmups: int
) -> Document:
    return {
        "name": name,
        "params": {},
        "className": class_name,
        "totalRunTimeNs": runs[-1].end_ns - runs[0].start_ns,
        "warmupIterations": warmups,
        "repeatIterations": len(runs),
        "thermalThrottleSleepSeconds": 0,
    }


def _summary(runs: Sequence[float]) -> Document:
    median = statistics.median(runs)
    return {"minimum": min(runs), "maximum": max(runs), "median": median, "runs": list(runs)}


def _frame_metrics(runs: Sequence[PlayedIteration]) -> Document:
    frames = [
        [(span.end_ns - span.start_ns) / 1e6 for span in run.spans() if span.name == FRAME]
        for run in runs
    ]
    if not all(frames):
        return {}
    cuts = statistics.quantiles([ms for run in frames for ms in run], n=100, method="inclusive")
    metric: Document = {f"P{rank}": cuts[rank - 1] for rank in (50, 90, 95, 99)}
    metric["runs"] = [list(run) for run in frames]
    return {"frameDurationCpuMs": metric}


def _timestamp(at_ns: int) -> str:
    return f"{datetime.fromtimestamp(at_ns // 10**9, UTC):%Y-%m-%d-%H-%M-%S}"
