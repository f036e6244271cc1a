"""Reads the output of `am instrument -w -r`. It exits 0 whatever happened; only the text tells."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from analysis.formats.lookalikes import describe_test_output
from analysis.values import Value


class JUnitStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    IGNORED = "ignored"
    SKIPPED = "skipped"
    """An assumption failed."""
    UNFINISHED = "unfinished"


class Ending(StrEnum):
    FINISHED = "finished"
    CRASHED = "crashed"
    """The app's process died."""
    NOT_STARTED = "not_started"
    SYSTEM_CRASHED = "system_crashed"
    CUT_OFF = "cut_off"


class InstrumentedTest(Value):
    class_name: str
    name: str
    status: JUnitStatus
    stack: str = ""

    @property
    def selector(self) -> str:
        return f"{self.class_name}#{self.name}"


class InstrumentationRun(Value):
    ending: Ending
    error: str | None
    """What went wrong with the run itself. A test that fails is not such an error."""
    tests: tuple[InstrumentedTest, ...] = ()
    seconds: float | None = None
    stack: str = ""
    """A stack that belongs to no test, such as that of a crash before the first one."""

    @property
    def complete(self) -> bool:
        """Whether the run reached its end, and every test that it announced has a result."""
        return self.error is None


_STARTED = 1
_NORMAL_END = -1
_STATUS_BY_CODE = {
    0: JUnitStatus.PASSED,
    -1: JUnitStatus.FAILED,
    -2: JUnitStatus.FAILED,
    -3: JUnitStatus.IGNORED,
    -4: JUnitStatus.SKIPPED,
}
_LINE = re.compile(
    r"(?:android\.util\.AndroidException: |onError: commandError=\w+ message=)?"
    r"INSTRUMENTATION_(STATUS_CODE|STATUS|RESULT|CODE|FAILED|ABORTED): ?(.*)"
)
_USAGE = re.compile(r"^(Activity manager \(activity\) commands:|usage: am )", re.MULTILINE)
_REFUSAL = re.compile(r"^(?:Error: |java\.lang\.\w+Exception: |Security exception: ).*", re.M)
_TIME = re.compile(r"^Time: (\d.{0,30})$", re.MULTILINE)


@dataclass
class _StatusBlock:
    """The values printed up to a code: a status, or the result that ends a run."""

    ends_run: bool = False
    code: int = 0
    lines: dict[str, list[str]] = field(default_factory=dict)

    def __getitem__(self, key: str) -> str:
        return "\n".join(self.lines.get(key, ())).strip()


@dataclass
class _RawOutput:
    blocks: list[_StatusBlock] = field(default_factory=list)
    """Only those that a code closed."""
    notices: dict[str, str] = field(default_factory=dict)
    """What followed FAILED or ABORTED."""
    is_raw: bool = False
    stops_in_block: bool = False


def is_instrumentation(output: str) -> bool:
    return bool(_USAGE.search(output)) or any(map(_LINE.match, output.splitlines()))


def parse_instrumentation(output: str) -> InstrumentationRun:
    """Parses any text. Whatever is not a whole run comes back with an `error` that says why."""
    output = output.replace("\r", "")
    transcript = _scan(output)
    if not transcript.is_raw:
        return _run_that_printed_no_status(output)
    tests, strays = _follow_tests(transcript.blocks)
    stray = strays[0] if strays else _StatusBlock()
    ending, error = _ending(transcript, stray)
    return InstrumentationRun(
        ending=ending,
        error=error or _missing_results(tests, _announced(transcript.blocks), stray),
        tests=tuple(tests),
        seconds=_seconds(output),
        stack=stray["stack"],
    )


def _scan(output: str) -> _RawOutput:
    transcript, block = _RawOutput(), _StatusBlock()
    value: list[str] = []
    for line in output.split("\n"):
        match = _LINE.match(line)
        if match is None:
            value.append(line)
            continue
        transcript.is_raw = True
        tag, rest = match.groups()
        value = []
        if tag in ("STATUS", "RESULT"):
            key, _, first_line = rest.partition("=")
            block.lines[key] = value = [first_line]
        elif tag in ("FAILED", "ABORTED"):
            transcript.notices[tag] = rest.strip()
        elif (code := _integer(rest)) is not None:
            block.ends_run, block.code = tag == "CODE", code
            transcript.blocks.append(block)
            block = _StatusBlock()
    transcript.stops_in_block = bool(block.lines)
    return transcript


def _follow_tests(blocks: list[_StatusBlock]) -> tuple[list[InstrumentedTest], list[_StatusBlock]]:
    """The tests in order, and the failures that belong to none."""
    tests: list[InstrumentedTest] = []
    strays = []
    for block in blocks:
        status = (
            JUnitStatus.UNFINISHED if block.code == _STARTED else _STATUS_BY_CODE.get(block.code)
        )
        if block.ends_run or status is None:
            continue
        running = tests[-1] if tests and tests[-1].status is JUnitStatus.UNFINISHED else None
        if running and _is_about(block, running):
            tests[-1] = running.model_copy(update={"status": status, "stack": block["stack"]})
        elif block["test"]:
            owner, name, stack = block["class"], block["test"], block["stack"]
            tests.append(InstrumentedTest(class_name=owner, name=name, status=status, stack=stack))
        elif status is JUnitStatus.FAILED and (block["stack"] or block["Error"]):
            strays.append(block)
    return tests, strays


def _is_about(block: _StatusBlock, test: InstrumentedTest) -> bool:
    if block["test"]:
        return block["test"] == test.name and block["class"] in ("", test.class_name)
    # The runner may drop the name from a result. A test's own sendStatus() has neither key.
    return bool(block["current"] or block["stack"])


def _ending(transcript: _RawOutput, stray: _StatusBlock) -> tuple[Ending, str | None]:
    if "ABORTED" in transcript.notices:
        return Ending.SYSTEM_CRASHED, f"Android aborted the run: {transcript.notices['ABORTED']}"
    if "FAILED" in transcript.notices or stray["Error"]:
        cause = stray["Error"] or f"INSTRUMENTATION_FAILED: {transcript.notices['FAILED']}"
        return Ending.NOT_STARTED, f"The instrumentation did not start: {cause}"
    for result in (block for block in transcript.blocks if block.ends_run):
        if cause := _crash(result):
            return Ending.CRASHED, f"The app's process died: {cause} {_headline(stray)}".strip()
    if transcript.stops_in_block or not (transcript.blocks and transcript.blocks[-1].ends_run):
        return Ending.CUT_OFF, "The output stops before the end of the run (INSTRUMENTATION_CODE)."
    return Ending.FINISHED, None


def _crash(result: _StatusBlock) -> str:
    short, long = result["shortMsg"], result["longMsg"]
    if short or long:
        return long if short in long else f"{short} {long}".strip()
    # Some runners end a whole run with code 0. JUnit's summary tells that from a death.
    if result.code != _NORMAL_END and not _TIME.search(result["stream"]):
        return f"it ended with code {result.code} and no summary."
    return ""


def _missing_results(
    tests: list[InstrumentedTest], announced: int, stray: _StatusBlock
) -> str | None:
    expected = max(announced, len(tests))
    finished = sum(test.status is not JUnitStatus.UNFINISHED for test in tests)
    if finished < expected:
        return f"The run ended with results for {finished} of {expected} tests."
    return f"The run failed outside any test: {_headline(stray)}" if stray["stack"] else None


def _announced(blocks: list[_StatusBlock]) -> int:
    """Counts the announced tests over all runs, since one log may hold several shards."""
    per_run = [0]
    for block in blocks:
        per_run[-1] = max(per_run[-1], _integer(block["numtests"]) or 0)
        if block.ends_run:
            per_run.append(0)
    return sum(per_run)


def _seconds(output: str) -> float | None:
    """Reads JUnit's time, which is in the phone's locale: 1,070.416 or 1.070,416, in any digits."""
    times = _TIME.findall(output)
    return _localised_number(times[-1]) if times else None


def _localised_number(text: str) -> float:
    *whole, last = (re.sub(r"\D", "", part) for part in re.split("[.,\u066b]", text))
    return float(f"{''.join(whole)}.{last}" if whole else last)


def _run_that_printed_no_status(output: str) -> InstrumentationRun:
    refusals = _REFUSAL.findall(output)
    if _USAGE.search(output):
        error = " ".join(["am printed its usage text: it did not accept the command.", *refusals])
    elif description := describe_test_output(output):
        error = f"The output is {description}"
    elif refusals:
        error = f"The instrumentation did not start: {refusals[0]}"
    else:
        said = output.strip().rpartition("\n")[2][:200]
        error = f"The output stops before the run began. {said}".strip()
        return InstrumentationRun(ending=Ending.CUT_OFF, error=error)
    return InstrumentationRun(ending=Ending.NOT_STARTED, error=error)


def _headline(block: _StatusBlock) -> str:
    return block["stack"].partition("\n")[0]


def _integer(text: str) -> int | None:
    match = re.match(r"\s*(-?\d{1,9})\b", text)
    return int(match[1]) if match else None
