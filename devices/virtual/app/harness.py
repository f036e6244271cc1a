"""The virtual app's copy of the harness in deploy/android: the same loop, the same telemetry."""

import json
from collections.abc import Iterator

from pydantic import JsonValue

from devices.virtual.app.playback import PlayedIteration, PlayedSpan
from devices.virtual.app.process import AppProcess, Thrown
from devices.virtual.app.script import Journey

Line = dict[str, JsonValue]


class Harness:
    def __init__(self, process: AppProcess) -> None:
        self._process = process
        self._folder = process.arguments.get("pacegate.output")
        self._lines: list[str] = []

    def measure(self, journey: Journey) -> None:
        """Plays and records a journey. With no output folder it plays it once, unrecorded."""
        warmups = self._count("pacegate.warmups", 0) if self._folder else 0
        iterations = self._count("pacegate.iterations", 1) if self._folder else 1
        try:
            for index in range(warmups + iterations):
                self._process.request("POST", "/__pacegate__/reset")
                iteration = self._process.play(journey, earlier_plays=index)
                self.record(iteration, index, warmup=index < warmups)
                assert_outcome(journey)
        finally:
            self.save()

    def record(self, iteration: PlayedIteration, index: int, *, warmup: bool) -> None:
        lines = [_scenario(iteration, index, warmup)]
        for position, span in enumerate(iteration.steps.values()):
            lines += _spans(iteration, span, iteration.id, position)
        pss_kb, heap_kb = self._process.memory_kb()
        metrics = [(name, count, "count") for name, count in iteration.journey.counts.items()]
        metrics += [("memory_pss", pss_kb, "KB"), ("memory_java_heap", heap_kb, "KB")]
        about = _about(iteration)
        lines += [
            {"type": "metric", **about, "name": name, "value": value, "unit": unit}
            for name, value, unit in metrics
        ]
        self._lines += [json.dumps(line, separators=(",", ":")) + "\n" for line in lines]

    def save(self) -> None:
        if not (self._folder and self._lines):
            return
        path = f"{self._folder}/telemetry.jsonl"
        try:
            self._process.phone.write_file(path, "".join(self._lines).encode())
        except OSError as error:
            raise unwritable(path, error) from None

    def _count(self, argument: str, default: int) -> int:
        text = self._process.arguments.get(argument, str(default))
        if not text.isdecimal():
            raise Thrown(f"java.lang.IllegalArgumentException: {argument} is not a count: {text}")
        return int(text)


def assert_outcome(journey: Journey) -> None:
    """Fails the test if its journey has a planted failure."""
    if journey.defect == "fail":
        raise Thrown(
            f"java.lang.AssertionError: Planted failure in {journey.name}",
            f"ChatTest.{journey.name}",
        )


def unwritable(path: str, error: OSError) -> Thrown:
    return Thrown(f"java.io.IOException: {path}: {error.strerror or error}")


def _about(iteration: PlayedIteration) -> Line:
    return {"scenario": iteration.journey.name, "id": iteration.id}


def _scenario(iteration: PlayedIteration, index: int, warmup: bool) -> Line:
    return {
        "type": "scenario",
        "name": iteration.journey.name,
        "id": iteration.id,
        "iteration": index,
        "warmup": warmup,
        "status": "failed" if iteration.journey.defect == "fail" else "ok",
        "start_ns": iteration.start_ns,
        "end_ns": iteration.end_ns,
        "steps": [
            {"name": name, "start_ns": span.start_ns, "end_ns": span.end_ns}
            for name, span in iteration.steps.items()
        ],
        "metadata": {},
    }


def _spans(
    iteration: PlayedIteration, span: PlayedSpan, parent: str, position: int
) -> Iterator[Line]:
    span_id = f"{parent}.{position}"
    yield {
        "type": "span",
        "name": span.name,
        "id": span_id,
        "parent": parent,
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
    }
    if recording := span.call.recording:
        yield {"type": "call", **_about(iteration), "name": span.name, **recording.model_dump()}
    for child_position, child in enumerate(span.children):
        yield from _spans(iteration, child, span_id, child_position)
