"""Runs the tests of a virtual test APK, as AndroidJUnitRunner would."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing

from devices.virtual.app import runner_text
from devices.virtual.app.harness import Harness, assert_outcome
from devices.virtual.app.jetpack import Jetpack, RuleDisabled
from devices.virtual.app.journeys import COLD_START
from devices.virtual.app.process import AppProcess, Crashed, NotResponding, Thrown
from devices.virtual.app.runner_text import Case, Transcript
from devices.virtual.app.runtime import VirtualApp
from devices.virtual.app.script import GENERATOR, LOGIN, MODES_BY_TEST, Journey, Tests
from devices.virtual.app.surroundings import AppEnvironment

NO_SUCH_CLASS = "initializationError"
LOGIN_NS = 1_500_000_000


def run_instrumentation(
    tests: VirtualApp,
    app: VirtualApp | None,
    arguments: Mapping[str, str],
    surroundings: AppEnvironment,
) -> Iterator[str]:
    """Yields the output of `am instrument -r` in pieces, each ending with a line break.

    `app` is the installed app named by `tests.measured_package`, if there is one.
    """
    declared = tests.script.tests or Tests(style="plain", measured_package="", classes={})
    selected = _select(declared, arguments.get("class", ""))
    pattern = arguments.get("tests_regex", "")
    cases = [case for case in selected if re.search(pattern, f"{case.class_name}#{case.method}")]
    transcript = Transcript(cases)
    start_ns = surroundings.now_ns()
    with closing(AppProcess(tests.measured_package, arguments, surroundings)) as process:
        runner = _Runner(tests, declared, tests if tests.script.journeys else app, process)
        for case in cases:
            surroundings.log("I", "TestRunner", f"started: {case}")
            yield transcript.started(case)
            try:
                if files := runner.run(case):
                    yield runner_text.wrote(files)
                yield transcript.passed(case)
            except RuleDisabled as skip:
                yield transcript.skipped(case, str(skip))
            except Crashed as crash:
                yield transcript.failed(case, str(crash)) + runner_text.crashed()
                return
            except NotResponding as anr:
                # The system does not show its dialog for an instrumented app. It ends the run.
                yield runner_text.not_responding(str(anr))
                return
            except Thrown as failure:
                surroundings.log("E", "TestRunner", f"failed: {case}")
                yield transcript.failed(case, str(failure))
            surroundings.log("I", "TestRunner", f"finished: {case}")
    yield transcript.finished(surroundings.now_ns() - start_ns)


def _select(tests: Tests, selection: str) -> list[Case]:
    """Returns the tests that `-e class` names: classes or `Class#method`, separated by commas."""
    cases = []
    for selector in selection.split(",") if selection else tests.classes:
        class_name, _, wanted = selector.partition("#")
        if class_name not in tests.classes:
            cases.append(Case(class_name, NO_SUCH_CLASS))
        methods = tests.classes.get(class_name, ())
        cases += [Case(class_name, method) for method in methods if wanted in ("", method)]
    return list(dict.fromkeys(cases))


class _Runner:
    def __init__(
        self, tests: VirtualApp, declared: Tests, app: VirtualApp | None, process: AppProcess
    ) -> None:
        self._style = declared.style
        self._app = app
        self._process = process
        self._harness = Harness(process)
        self._jetpack = Jetpack(tests.apk.package, (app or tests).apk, process)

    def run(self, case: Case) -> dict[str, str]:
        """Runs one test, and returns the files that it announces."""
        if case.method == NO_SUCH_CLASS:
            raise Thrown(f"java.lang.ClassNotFoundException: {case.class_name}")
        if self._process.arguments.get("log") == "true":
            return {}
        if case.method == LOGIN:
            self._process.phone.spend(LOGIN_NS)
            self._process.phone.data[LOGIN] = "done"
            return {}
        if self._style == "macrobenchmark":
            return self._macrobenchmark(case)
        journey = self._journey(case.method)
        match self._style:
            case "microbenchmark":
                return self._jetpack.microbenchmark(case.class_name, journey)
            case "telemetry":
                self._harness.measure(journey)
            case "plain":
                self._process.play(journey, earlier_plays=0)
                assert_outcome(journey)
        return {}

    def _macrobenchmark(self, case: Case) -> dict[str, str]:
        if case.method == GENERATOR:
            self._jetpack.require_rule("BaselineProfile")
            return {}
        self._jetpack.require_rule("Macrobenchmark")
        mode = MODES_BY_TEST.get(case.method)
        if mode and "targetAppId" not in self._process.arguments:
            raise Thrown("java.lang.Exception: targetAppId is not among the arguments")
        if self._app is not None:
            self._jetpack.compile(mode or "UseIfAvailable")
        journey = self._journey(COLD_START.name if mode else case.method)
        if mode:
            journey = journey.model_copy(update={"name": case.method})
        return self._from_another_process(case, journey)

    def _journey(self, method: str) -> Journey:
        name = method.partition("[")[0]
        if self._app is None:
            raise Thrown(
                "java.lang.AssertionError: Unable to find target package "
                f"{self._process.package}, is it installed?"
            )
        if name not in self._app.script.journeys:
            raise Thrown(f"java.lang.AssertionError: The app has no screen for {name}")
        if self._app.script.needs_login and LOGIN not in self._process.phone.data:
            raise Thrown("java.lang.AssertionError: Not logged in", f"ChatTest.{name}")
        return self._app.script.journeys[name]

    def _from_another_process(self, case: Case, journey: Journey) -> dict[str, str]:
        """Runs a Macrobenchmark. It outlives the app, so the app's death only fails the test."""
        try:
            return self._jetpack.macrobenchmark(case.class_name, journey)
        except (Crashed, NotResponding) as death:
            if isinstance(death, NotResponding):
                self._process.log_anr(death)
            raise Thrown(
                f"java.lang.AssertionError: {self._process.package} did not finish {journey.name}",
                f"ChatBenchmark.{journey.name}",
            ) from None
