"""A steady phone with one side installed, and the blocks that can be run on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from analysis.explaining.blocks import TRACE_SUFFIX, Purpose
from analysis.formats.instrumentation import Status
from analysis.stats.comparison import Failure
from analysis.stats.samples import Samples, Side
from devices.agent.installation.installer import Installer
from devices.agent.installation.installs import Installs
from devices.agent.measurement import jetpack
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.instrumented import Instrumented, require_a_pass
from devices.agent.measurement.runner import raise_test_failure, run_tests, try_selected, try_tests
from devices.agent.measurement.starts import measure_starts
from devices.agent.measurement.validator import BlockFailed, Referee
from devices.agent.mock_service import MockService
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.traffic import Traffic
from devices.android.apps import logs
from devices.android.apps.capture import recording, tracing
from devices.android.apps.launch import Argument
from devices.android.controls import screen
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.messages import Work
from devices.suite.schema import FLAG_PREFIX, Compilation, Scenario

Result = TypeVar("Result")

SETUP = "setup"
TEST_LIST = "test list"

TRACED_ITERATIONS = 10
"""Of each side, for blame's tests to have power."""

_UNWATCHED = (
    "its benchmarks reinstall the app as they go, which undoes the set-up and escapes the "
    "network guard. Give each of them a scenario of its own."
)


@dataclass
class Bench:
    phone: Phone
    journal: Journal
    work: Work
    stabiliser: Stabiliser
    installer: Installer
    guard: NetworkGuard
    mocks: MockService | None
    evidence: Evidence

    def __post_init__(self) -> None:
        self._instrumented = Instrumented(self.phone, self.journal)
        self._is_fresh = False
        self._measured: set[tuple[str, Side]] = set()
        self._last_blocks: dict[str, tuple[Scenario, Plan]] = {}
        self._uid: int | None = None
        self.installs = Installs(self.phone, self.installer, self.work.suite.compilation)
        is_first_look = not (self.work.suite.scenarios or self.work.after.tests)
        traffic = Traffic(self.guard, self.mocks, forgives_live_calls=is_first_look)
        self.referee = Referee(self.phone, self.stabiliser, traffic, self.evidence)
        self.warnings: dict[str, None] = {}

    @property
    def installed(self) -> Side | None:
        return self.installs.side

    def install(self, side: Side) -> None:
        if self.installed is not side or not self._is_fresh:
            self._install(side, self.work.suite.compilation)

    def list_tests(self, side: Side) -> list[str]:
        def listing(block: Block) -> list[str]:
            run = run_tests(self.phone, block, {"log": True})
            listed = [test for test in run.tests if test.status is Status.PASSED]
            left_out = {self.work.suite.setup, *self._profile_generators(block, len(listed))}
            return [test.selector for test in listed if test.selector not in left_out]

        tests = self._soundly(TEST_LIST, Scenario(test="*"), side, Plan(side), listing)
        self.guard.new_packets()
        return tests

    def measure(
        self, name: str, scenario: Scenario, side: Side, number: int, warmups: int, iterations: int
    ) -> tuple[Samples, ...]:
        self._is_fresh = False
        plan = Plan(f"{side}-round-{number}", Purpose.SAMPLES, number, warmups, iterations)
        samples = self._run_scenario(name, scenario, side, plan, self._measure)
        self._measured.add((name, side))
        self.installer.compiler.require_fair()
        self.installs.record_block(name, side)
        return tuple(entry.model_copy(update={"round": number}) for entry in samples)

    def record(self, name: str, scenario: Scenario, side: Side) -> None:
        """One extra iteration, whose numbers are thrown away."""

        def recorded(block: Block) -> None:
            package = block.builds.app.package
            with recording(self.phone, self.journal, package, block.folder, self.warn):
                self._measure(block)

        plan = Plan(f"{side}-recording", Purpose.RECORDING)
        self._run_scenario(name, scenario, side, plan, recorded)

    def lacks_spans(self, name: str) -> bool:
        return not self._instrumented.brings_spans(name)

    def trace(self, name: str, scenario: Scenario, side: Side) -> None:
        """Extra iterations under Perfetto, for a scenario whose samples came with no spans."""

        def traced(block: Block) -> bool:
            package = block.builds.app.package
            with tracing(self.phone, self.journal, package, block.folder, self.warn) as start:
                # A warm start follows a cold one, which has no place in the trace.
                def before_iteration() -> None:
                    block.before_iteration()
                    start()

                self._measure(replace(block, before_iteration=before_iteration))
            return any(block.folder.glob(f"*{TRACE_SUFFIX}"))

        for number in range(TRACED_ITERATIONS):
            plan = Plan(f"{side}-trace-{number + 1}", Purpose.TRACE)
            if not self._run_scenario(name, scenario, side, plan, traced):
                self.warn(f"{name}: the phone recorded no trace, so nothing explains its result.")
                break

    def discard_blocks(self) -> None:
        """Leaves no block so far counted."""
        self._measured.clear()
        self.referee.discarded_blocks += self.evidence.uncount_blocks()

    def try_on_before(self, failure: Failure) -> Failure | None:
        """Repeats on before what failed on after. The phone may have changed since it passed."""
        name = failure.scenario or ""
        if name not in self._last_blocks:
            return None
        scenario, plan = self._last_blocks[name]
        try:
            self.install(Side.BEFORE)
            if name == TEST_LIST:
                self.list_tests(Side.BEFORE)
            elif name != SETUP:
                self.measure(name, scenario, Side.BEFORE, plan.round or 0, 0, plan.iterations)
        except BlockFailed as failed:
            return failed.failure
        return None

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    def _install(self, side: Side, compilation: Compilation | None) -> None:
        self.installs.install(side, compilation)
        self._is_fresh = compilation is self.work.suite.compilation
        screen.wake(self.phone)
        # Compiling heats the phone, and no block has been checked since.
        self.stabiliser.check()
        self._set_up_install(side)

    def _set_up_install(self, side: Side) -> None:
        self._uid = self.installer.app_uid(side)
        if self.work.suite.setup is not None:
            self.guard.stand_down()
            scenario = Scenario(test=self.work.suite.setup)
            self._soundly(SETUP, scenario, side, Plan(side), self._set_up)
        self.guard.watch(self._uid)

    def _run_scenario(
        self, name: str, scenario: Scenario, side: Side, plan: Plan, act: Callable[[Block], Result]
    ) -> Result:
        """Runs a block, on an install that is compiled as its scenario asks."""
        suite, builds = self.work.suite, self.installer.builds[side]
        self._last_blocks[name] = scenario, plan
        compilation = scenario.compilation or suite.compilation
        is_benchmark = self._instrumented.is_benchmark(name, self.work.side(side).tests)
        own_mode = is_benchmark is not False and jetpack.keeps_own_compilation(
            suite, scenario, builds
        )
        in_app = scenario.test is not None and builds.tests_join_class_path
        # A benchmark resets what another has compiled, so it needs no new install.
        if not (own_mode and is_benchmark) and not self.installs.fits(compilation, in_app=in_app):
            self._install(side, compilation)
        if in_app and self.installs.awaits_compile_for_tests:
            self._compile_for_tests(name, scenario, side)
        if not own_mode:
            return self._soundly(name, scenario, side, plan, act)
        self.installs.leave_to_benchmark()
        compiles = not self._compile_by_dry_run(name, scenario, side)
        result = self._soundly(
            name, scenario, side, plan, lambda it: act(replace(it, benchmark_compiles=compiles))
        )
        if compiles and self._follow_reinstall(side):
            self.warn(f"{name}: {_UNWATCHED}")
        return result

    def _compile_for_tests(self, name: str, scenario: Scenario, side: Side) -> None:
        def load_tests(block: Block) -> str:
            try_selected(self.phone, block, {"log": True})
            log = logs.read_log(self.phone)
            logs.clear_log(self.phone)  # Or the block would warn of what is about to be mended.
            return log

        log = self._soundly(name, scenario, side, Plan(f"{side}-compile"), load_tests)
        self.installs.compile_for_tests(side, log)
        self.stabiliser.check()

    def _compile_by_dry_run(self, name: str, scenario: Scenario, side: Side) -> bool:
        """Has a benchmark compile in a run of its own, and returns whether that will do.

        Where it reinstalls the app to do so, the set-up and the network guard must follow.
        """
        if self.phone.sdk >= jetpack.RESETS_IN_PLACE_SDK:
            return False

        def dry_run(block: Block) -> int:
            run = try_selected(self.phone, block, jetpack.ONLY_COMPILE)
            # Its journey may well fail here, for want of the set-up.
            if run.error or any("CompilationMode" in test.stack for test in run.tests):
                raise_test_failure(run)
            return sum(test.status in (Status.PASSED, Status.FAILED) for test in run.tests)

        tests = self._soundly(name, scenario, side, Plan(f"{side}-compile"), dry_run)
        self._follow_reinstall(side)
        return tests <= 1

    def _follow_reinstall(self, side: Side) -> bool:
        if is_reinstalled := self.installer.app_uid(side) != self._uid:
            self._set_up_install(side)
        return is_reinstalled

    def _profile_generators(self, block: Block, tests: int) -> list[str]:
        """A listing applies no rules, so it cannot tell a generator from a benchmark."""
        if self.work.suite.scenarios or not block.builds.is_macrobenchmark:
            return []
        patient = block.scenario.model_copy(update={"timeout_s": block.scenario.timeout_s * tests})
        run = try_tests(self.phone, replace(block, scenario=patient), jetpack.SKIP_ALL_RULES)
        logs.clear_log(self.phone)  # A test that crashes the app is reported when it is measured.
        return [test.selector for test in run.tests if jetpack.is_profile_generator(test)]

    def _measure(self, block: Block) -> list[Samples]:
        if block.scenario.test is None:
            return measure_starts(self.phone, block)
        return self._instrumented.measure(block)

    def _set_up(self, block: Block) -> None:
        require_a_pass(try_selected(self.phone, block, {}), block)

    def _soundly(
        self, name: str, scenario: Scenario, side: Side, plan: Plan, act: Callable[[Block], Result]
    ) -> Result:
        self._last_blocks.setdefault(name, (scenario, plan))
        return self.referee.run(plan, lambda: self._block(name, scenario, side, plan), act)

    def _block(self, name: str, scenario: Scenario, side: Side, plan: Plan) -> Block:
        suite, spec = self.work.suite, self.work.side(side)
        flags = {FLAG_PREFIX + flag: on for flag, on in (suite.flags | spec.flags).items()}
        arguments: dict[str, Argument] = {**suite.arguments, **scenario.arguments, **flags}
        if self.mocks:
            arguments["pacegate.mock_url"] = self.mocks.url
        return Block(
            name=name,
            scenario=scenario,
            side=side,
            builds=self.installer.builds[side],
            tests_sha256=spec.tests,
            arguments=arguments,
            warmups=plan.warmups,
            iterations=plan.iterations,
            benchmark_compiles=False,
            is_first=(name, side) not in self._measured,
            folder=self.evidence.new_folder(name, plan.label),
            before_iteration=self.mocks.reset if self.mocks else lambda: None,
            warn=self.warn,
        )
