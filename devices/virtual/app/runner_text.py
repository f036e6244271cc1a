"""What `am instrument -r` prints for AndroidJUnitRunner."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

STARTED, PASSED, FAILED, SKIPPED, PROGRESS = 1, 0, -2, -4, 2
FINISHED, CANCELLED = -1, 0


class Case(NamedTuple):
    class_name: str
    method: str

    def __str__(self) -> str:
        return f"{self.method}({self.class_name})"


class Transcript:
    """The output of one run. Each method returns its next piece."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._failures: dict[Case, str] = {}

    def started(self, case: Case) -> str:
        index = self._cases.index(case)
        new_class = index == 0 or self._cases[index - 1].class_name != case.class_name
        return self._status(case, STARTED, stream=f"\n{case.class_name}:" if new_class else "")

    def passed(self, case: Case) -> str:
        return self._status(case, PASSED, stream=".")

    def skipped(self, case: Case, stack: str) -> str:
        return self._status(case, SKIPPED, stack=f"{stack}\n", stream="")

    def failed(self, case: Case, stack: str) -> str:
        self._failures[case] = stack
        return self._status(
            case, FAILED, stack=f"{stack}\n", stream=f"\nError in {case}:\n{stack}\n"
        )

    def finished(self, duration_ns: int) -> str:
        seconds = f"{duration_ns / 1e9:,.3f}".rstrip("0").rstrip(".")
        return _result(FINISHED, stream=f"\n\nTime: {seconds}\n{self._summary()}\n\n")

    def _summary(self) -> str:
        run, failed = len(self._cases), len(self._failures)
        if not failed:
            return f"\nOK ({run} test{'' if run == 1 else 's'})"
        heading = "There was 1 failure:" if failed == 1 else f"There were {failed} failures:"
        failures = "".join(
            f"{number}) {case}\n{stack}\n"
            for number, (case, stack) in enumerate(self._failures.items(), start=1)
        )
        return f"{heading}\n{failures}\nFAILURES!!!\nTests run: {run},  Failures: {failed}"

    def _status(self, case: Case, code: int, **texts: str) -> str:
        identity = {
            "class": case.class_name,
            "current": str(self._cases.index(case) + 1),
            "id": "AndroidJUnitRunner",
            "numtests": str(len(self._cases)),
            "test": case.method,
        }
        return _block("STATUS", identity | texts) + f"INSTRUMENTATION_STATUS_CODE: {code}\n"


def wrote(files: Mapping[str, str]) -> str:
    """Returns the status by which a test tells Gradle which files to fetch."""
    values = {f"additionalTestOutputFile_{name}": path for name, path in files.items()}
    return _block("STATUS", values) + f"INSTRUMENTATION_STATUS_CODE: {PROGRESS}\n"


def crashed() -> str:
    return _result(CANCELLED, shortMsg="Process crashed.")


def not_responding(reason: str) -> str:
    return _result(CANCELLED, shortMsg="keyDispatchingTimedOut", longMsg=reason)


def _result(code: int, **values: str) -> str:
    return _block("RESULT", values) + f"INSTRUMENTATION_CODE: {code}\n"


def _block(kind: str, values: Mapping[str, str]) -> str:
    return "".join(f"INSTRUMENTATION_{kind}: {key}={values[key]}\n" for key in sorted(values))
