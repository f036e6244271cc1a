"""Measures a test. What it writes tells which kind it is: telemetry, a benchmark, or nothing."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from analysis.errors import BadInput
from analysis.explanations.blocks import TELEMETRY
from analysis.formats.instrumentation import InstrumentationRun, JUnitStatus
from analysis.formats.samples.reader import read_samples
from analysis.formats.telemetry import read_telemetry
from analysis.stats.comparison import FailureKind
from analysis.stats.samples import Samples, Side
from devices.agent.measurement import jetpack
from devices.agent.measurement.block import Block
from devices.agent.measurement.evidence import safe_name
from devices.agent.measurement.runner import raise_test_failure, runner_of, try_selected
from devices.android.apps import instrument
from devices.android.apps.capture import pull_if_possible
from devices.android.apps.launch import Argument
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.faults import ScenarioFailed

TEST_DURATION = "test_duration"


class OutputKind(StrEnum):
    TELEMETRY = "telemetry"
    BENCHMARK = "Jetpack Benchmark results"
    PLAIN = "no results"


class Instrumented:
    def __init__(self, phone: Phone, journal: Journal) -> None:
        self._phone = phone
        self._journal = journal
        self._kinds: dict[tuple[str, str | None], OutputKind] = {}
        self._with_spans: set[tuple[str, Side]] = set()
        self._repeating: set[tuple[str, Side]] = set()

    def brings_spans(self, name: str) -> bool:
        """Whether both sides' blocks come with spans, as telemetry or as Jetpack's own traces."""
        return all((name, side) in self._with_spans for side in Side)

    def repeats_in_app(self, name: str, side: Side) -> bool:
        """Whether the harness times its iterations, all within one process of the app."""
        return (name, side) in self._repeating

    def is_benchmark(self, name: str, tests_sha256: str | None) -> bool | None:
        """Whether the test writes Jetpack's results, or None before it has been measured."""
        kind = self._kinds.get((name, tests_sha256))
        return None if kind is None else kind is OutputKind.BENCHMARK

    def measure(self, block: Block) -> list[Samples]:
        folder = instrument.output_folder(runner_of(block.builds).target)
        self._journal.record([instrument.output_removal(folder)])
        instrument.empty_folder(self._phone, folder)
        first = self._run(block, folder)
        written = instrument.list_files(self._phone, folder)
        kind = self._kind(block, written)
        if kind is OutputKind.PLAIN:
            return self._time_whole_runs(block, folder, first)
        try:
            if kind is OutputKind.TELEMETRY:
                samples = self._read_telemetry(block, folder)
            else:
                samples = self._read_benchmark(block, folder, written)
        except BadInput as error:
            raise ScenarioFailed(FailureKind.NO_SAMPLES, str(error)) from None
        if not samples:
            raise ScenarioFailed(
                FailureKind.NO_SAMPLES, "None of its measured iterations succeeded."
            )
        return under_one_scenario(block.name, samples)

    def _run(self, block: Block, folder: str) -> InstrumentationRun:
        block.before_iteration()
        block.capture.start()
        arguments: dict[str, Argument] = {
            **jetpack.output_arguments(folder, compiles=block.benchmark_compiles),
            "pacegate.output": folder,
            "pacegate.warmups": block.warmups,
            "pacegate.iterations": block.iterations,
        }
        return require_a_pass(try_selected(self._phone, block, arguments), block)

    def _kind(self, block: Block, written: Sequence[str]) -> OutputKind:
        kind = OutputKind.PLAIN
        if TELEMETRY in written:
            kind = OutputKind.TELEMETRY
        elif any(name.endswith(jetpack.RESULT_SUFFIX) for name in written):
            kind = OutputKind.BENCHMARK
        expected = self._kinds.setdefault((block.name, block.tests_sha256), kind)
        if kind is not expected:
            raise ScenarioFailed(
                FailureKind.NO_SAMPLES, f"The test wrote {kind}, where it wrote {expected} earlier."
            )
        return kind

    def _time_whole_runs(
        self, block: Block, folder: str, first: InstrumentationRun
    ) -> list[Samples]:
        """Times whole runs by JUnit's own time, which leaves out process start and adb's delays."""
        others = block.warmups + block.iterations - 1
        runs = [first, *(self._run(block, folder) for _ in range(others))][block.warmups :]
        values = tuple(1000 * run.seconds for run in runs if run.seconds is not None)
        if not values:
            raise ScenarioFailed(
                FailureKind.NO_SAMPLES, "The runner printed no time. Use AndroidJUnitRunner."
            )
        return [Samples(scenario=block.name, metric=TEST_DURATION, unit="ms", values=values)]

    def _read_telemetry(self, block: Block, folder: str) -> Sequence[Samples]:
        telemetry = read_telemetry(self._pull(block, folder, TELEMETRY).read_bytes(), TELEMETRY)
        if telemetry.spans:
            self._with_spans.add((block.name, block.side))
        if telemetry.iterations and runner_of(block.builds).target == block.builds.app.package:
            self._repeating.add((block.name, block.side))
        if any(not (it.is_sample or it.warmup) for it in telemetry.iterations):
            block.warn(f"{block.name}: failed or abandoned iterations were left out.")
        return telemetry.samples()

    def _read_benchmark(self, block: Block, folder: str, written: Sequence[str]) -> list[Samples]:
        self._with_spans.add((block.name, block.side))
        samples: list[Samples] = []
        for name in written:
            if name.endswith(jetpack.RESULT_SUFFIX):
                results = read_samples(self._pull(block, folder, name).read_bytes(), name)
                samples += results.samples
                for warning in results.warnings:
                    block.warn(warning)
            # Traces are tens of megabytes each, so only a side's first block brings them.
            elif block.is_first and name.endswith("trace"):
                target = block.folder / safe_name(name)
                pull_if_possible(self._phone, f"{folder}/{name}", target, block.warn)
        return samples

    def _pull(self, block: Block, folder: str, name: str) -> Path:
        return self._phone.pull(f"{folder}/{name}", block.folder / safe_name(name))


def require_a_pass(run: InstrumentationRun, block: Block) -> InstrumentationRun:
    """Raises unless a test passed. A run of zero tests also ends with "OK"."""
    raise_test_failure(run)
    if any(test.status is JUnitStatus.PASSED for test in run.tests):
        return run
    why = "was ignored or skipped" if run.tests else "is not in the test APK"
    if any(map(jetpack.is_profile_generator, run.tests)):
        why = "generates a baseline profile, and measures nothing. Name a benchmark instead"
    raise ScenarioFailed(FailureKind.NO_SAMPLES, f"No test ran: {block.scenario.test} {why}.")


def under_one_scenario(scenario: str, samples: Sequence[Samples]) -> list[Samples]:
    """Files samples under one scenario, prefixing the metrics if the test reported several."""
    several = len({entry.scenario for entry in samples}) > 1

    def metric(entry: Samples) -> str:
        prefixed = several and entry.scenario != scenario
        return f"{entry.scenario}/{entry.metric}" if prefixed else entry.metric

    return [
        entry.model_copy(update={"scenario": scenario, "metric": metric(entry)})
        for entry in samples
    ]
