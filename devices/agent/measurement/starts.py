"""Measures cold, warm and hot starts, from the launcher or by a deep link. It needs no test."""

from collections import defaultdict

from analysis.formats.telemetry import DURATION
from analysis.stats.comparison import FailureKind
from analysis.stats.samples import Samples
from devices.agent.measurement.block import Block
from devices.android.apps import launch, packages
from devices.android.apps.launch import Launch
from devices.android.controls.page_cache import drop_page_cache
from devices.android.phone import Phone
from devices.protocol.faults import ScenarioFailed

_OUTPUT = "launches.txt"
_SETTLE_S = 0.5
_SPARE_STARTS = 3
_GO_HOME = "am start -a android.intent.action.MAIN -c android.intent.category.HOME"


def measure_starts(phone: Phone, block: Block) -> list[Samples]:
    kind = block.scenario.start or "cold"
    wanted = block.warmups + block.iterations
    if kind != "cold":
        _start(phone, block, "cold")
    starts: list[tuple[int, dict[str, int]]] = []
    for _ in range(wanted + _SPARE_STARTS):
        started, memory_kb = _start(phone, block, kind)
        # Another kind of start, as when a push message woke the process first, is no sample.
        if started.timed_out or (started.state in (kind.upper(), None) and started.total_ms):
            starts.append((_duration_ms(started, block), memory_kb))
        if len(starts) == wanted:
            return _samples(block.name, starts[block.warmups :])
    raise ScenarioFailed(
        FailureKind.NO_SAMPLES,
        f"Android counted only {len(starts)} of {wanted + _SPARE_STARTS} starts as {kind}. "
        "Check whether the app restarts itself, or closes its first activity, in the background.",
    )


def _start(phone: Phone, block: Block, kind: str) -> tuple[Launch, dict[str, int]]:
    app = block.builds.app
    prepare_start(phone, app.package, kind)
    block.before_iteration()
    block.capture.start()
    intent = launch.intent(app.package, app.launcher, block.scenario.link, block.arguments)
    with block.timing_out(_OUTPUT):
        started = launch.start(phone, intent, block.scenario.timeout_s, kind)
    block.append(_OUTPUT, started.output + "\n\n")
    if started.error:
        raise ScenarioFailed(FailureKind.TEST, f"The app did not start: {started.error}")
    if started.ended_outside(app.package):
        raise ScenarioFailed(
            FailureKind.TEST,
            f"The start ended on a screen of {started.package}, so its time is not the app's. "
            "Keep the app from closing or leaving at once, as with a `setup` test that signs in.",
        )
    return started, launch.memory_kb(phone, app.package, _SETTLE_S)


def prepare_start(phone: Phone, package: str, kind: str) -> None:
    # The pause lets what the preparation woke, Magisk's logger included, go quiet again.
    pause = f"sleep {_SETTLE_S}"
    if kind != "cold":
        # A Xiaomi lets the shell press no key unless its USB security setting is on.
        phone.run(f"input keyevent KEYCODE_HOME || {_GO_HOME}; {pause}")
    else:
        phone.run(packages.force_stop(package))
        drop_page_cache(phone)
        phone.run(pause)


def _duration_ms(started: Launch, block: Block) -> int:
    if started.total_ms is not None:
        return started.total_ms
    if started.wait_ms is None:
        raise ScenarioFailed(FailureKind.NO_SAMPLES, "Android gave no time for the start.")
    # Leaving these out would let the slowest builds pass.
    block.warn(
        f"{block.name}: Android did not time some starts, so they count as long as it waited."
    )
    return started.wait_ms


def _samples(scenario: str, starts: list[tuple[int, dict[str, int]]]) -> list[Samples]:
    memory: dict[str, list[int]] = defaultdict(list)
    for _, memory_kb in starts:
        for metric, kilobytes in memory_kb.items():
            memory[metric].append(kilobytes)
    durations = tuple(duration_ms for duration_ms, _ in starts)
    return [Samples(scenario=scenario, metric=DURATION, unit="ms", values=durations)] + [
        Samples(scenario=scenario, metric=metric, unit="KB", values=tuple(values), explains=True)
        for metric, values in memory.items()
    ]
