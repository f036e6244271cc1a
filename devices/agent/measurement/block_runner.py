"""Installs a side on a stabilised phone, and runs blocks on it: to measure, record or trace."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from analysis.explanations.blocks import TRACE_SUFFIX, Purpose
from analysis.formats.instrumentation import JUnitStatus
from analysis.stats.comparison import Failure
from analysis.stats.samples import SCREENING_ROUND, Samples, Side
from devices.agent.installation.installer import Installer
from devices.agent.installation.installs import Installs
from devices.agent.journeys.journey_runner import JourneyRunner
from devices.agent.measurement import jetpack
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.instrumented import Instrumented
from devices.agent.measurement.preparation import SETUP, Preparation
from devices.agent.measurement.runner import run_tests, try_tests
from devices.agent.measurement.sampling import Sampler, profile_plans
from devices.agent.measurement.starts import measure_starts
from devices.agent.measurement.validator import BlockFailed, BlockValidator
from devices.agent.mock_service import MockService
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.traffic import Traffic
from devices.android.apps import logs
from devices.android.apps.capture import recording, tracing
from devices.android.apps.launch import Argument
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.faults import ConditionsChanged
from devices.protocol.messages import Work
from devices.suite.schema import FLAG_PREFIX, ScenarioSpec

T = TypeVar("T")

TEST_LIST = "test list"

TRACED_ITERATIONS = 10
"""Of each side, for blame's tests to have power."""


@dataclass
class BlockRunner:
    phone: Phone
    journal: Journal
    work: Work
    stabiliser: Stabiliser
    installer: Installer
    guard: NetworkGuard
    mocks: MockService | None
    evidence: Evidence
    secrets: Mapping[str, str] = field(repr=False)

    def __post_init__(self) -> None:
        self._instrumented = Instrumented(self.phone, self.journal)
        self._journeys = JourneyRunner(self.phone, self.journal, self.secrets)
        self._sampler = Sampler(self.phone, self.journal, self._measure, self.warn)
        self._is_fresh = False
        self._steps: Counter[tuple[str, Side, int]] = Counter()
        self._measured: set[tuple[str, Side]] = set()
        self._warmups: Counter[str] = Counter()
        self._last_blocks: dict[str, tuple[ScenarioSpec, Plan]] = {}
        self.installs = Installs(self.phone, self.installer, self.work.suite.compilation)
        traffic = Traffic(self.guard, self.mocks, listed=self.work.suite.scenarios)
        self.validator = BlockValidator(self.phone, self.stabiliser, traffic, self.evidence)
        self.warnings: dict[str, None] = {}
        self._preparation = Preparation(
            self.phone,
            self.work.suite,
            self.installer,
            self.installs,
            self.stabiliser,
            self.guard,
            self._run_validated,
            self._journeys,
            self.warn,
        )

    @property
    def installed(self) -> Side | None:
        return self.installs.side

    def install(self, side: Side) -> None:
        if self.installed is not side or not self._is_fresh:
            self._preparation.install(side, self.work.suite.compilation)
            self._is_fresh = True

    def list_tests(self, side: Side) -> list[str]:
        def listing(block: Block) -> list[str]:
            run = run_tests(self.phone, block, {"log": True})
            listed = [test for test in run.tests if test.status is JUnitStatus.PASSED]
            left_out = {self.work.suite.setup, *self._profile_generators(block, len(listed))}
            return [test.selector for test in listed if test.selector not in left_out]

        tests = self._run_validated(TEST_LIST, ScenarioSpec(test="*"), side, Plan(side), listing)
        self.guard.new_packets()
        return tests

    def measure(
        self,
        name: str,
        scenario: ScenarioSpec,
        side: Side,
        number: int,
        warmups: int,
        iterations: int,
    ) -> tuple[Samples, ...]:
        # Screening can take several steps on one install.
        self._steps[name, side, number] += 1
        step = f"-step-{done}" if (done := self._steps[name, side, number]) > 1 else ""
        plan = Plan(f"{side}-round-{number}{step}", Purpose.SAMPLES, number, warmups, iterations)
        samples = self._run_scenario(name, scenario, side, plan, self._measure)
        self._measured.add((name, side))
        self._warmups[name] = max(self._warmups[name], warmups)
        self.installer.compiler.require_fair()
        in_app = scenario.test is not None and self.installer.builds[side].tests_join_class_path
        self.installs.record_block(name, side, in_app=in_app)
        if number == SCREENING_ROUND and side is Side.AFTER:
            self._require_stored_to_apply(name)
        return tuple(entry.model_copy(update={"round": number}) for entry in samples)

    def record(self, name: str, scenario: ScenarioSpec, side: Side) -> None:
        """Records the screen and a trace in one extra iteration, whose numbers are thrown away."""

        def recorded(block: Block) -> None:
            package = block.builds.app.package
            with recording(self.phone, self.journal, package, block.folder, self.warn):
                self._measure(block)

        if self._journeys.may_show_secret(name):
            self.warn(f"{name} has no screen recording, since that could show a secret.")
            return
        plan = Plan(f"{side}-recording", Purpose.RECORDING)
        self._run_scenario(name, scenario, side, plan, recorded)

    def lacks_spans(self, name: str) -> bool:
        return not self._instrumented.brings_spans(name)

    def trace(self, name: str, scenario: ScenarioSpec, side: Side) -> None:
        """Runs extra iterations under Perfetto, for a scenario whose samples came with no spans."""

        def traced(block: Block) -> bool:
            package = block.builds.app.package
            with tracing(self.phone, self.journal, package, block.folder, self.warn) as trace:
                self._measure(replace(block, capture=trace))
            return any(block.folder.glob(f"*{TRACE_SUFFIX}"))

        for number in range(TRACED_ITERATIONS):
            plan = Plan(f"{side}-trace-{number + 1}", Purpose.TRACE)
            if not self._run_scenario(name, scenario, side, plan, traced):
                self.warn(f"{name}: the phone recorded no trace, so nothing explains its result.")
                break

    def can_profile(self, name: str) -> bool:
        """Jetpack restarts the app, or repeats for a fixed time, so no profile fits its results."""
        return not any(
            self._instrumented.is_benchmark(name, self.work.side(it).tests) for it in Side
        )

    def profile(self, name: str, scenario: ScenarioSpec, side: Side) -> None:
        """Runs extra iterations under simpleperf."""
        apps = [self.installer.builds[it].app for it in Side]
        repeats = self._instrumented.repeats_in_app(name, side)
        plans = profile_plans(side, self._warmups[name], repeats_in_app=repeats)
        run = partial(self._run_scenario, name, scenario, side)
        self._sampler.sample(name, side, apps, plans, run)

    def discard_blocks(self) -> None:
        """Marks every block so far as not counted."""
        self._measured.clear()
        self._steps.clear()
        self.installs.forget_blocks()
        self.validator.discarded_blocks += self.evidence.uncount_blocks()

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
            return failed.failure.model_copy(update={"scenario": name})
        return None

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    def _require_stored_to_apply(self, name: str) -> None:
        """Starts over without stored blocks, if a scenario's own compile differs from theirs."""
        found = self.installs.scenario_compilation.get(name)
        is_alike = found == self.work.stored_compilation.get(name)
        is_stored = any(block.scenario == name for block in self.work.stored)
        if is_stored and (not is_alike or self.installs.fairness.may_hide_loss(name)):
            self.work = self.work.model_copy(update={"stored": ()})
            raise ConditionsChanged(f"The stored blocks of {name} were compiled differently.")

    def _run_scenario(
        self, name: str, scenario: ScenarioSpec, side: Side, plan: Plan, act: Callable[[Block], T]
    ) -> T:
        """Runs a block, on an install that is compiled as its scenario asks."""
        self._is_fresh = False
        self._last_blocks[name] = scenario, plan
        is_benchmark = self._instrumented.is_benchmark(name, self.work.side(side).tests)
        compiles = self._preparation.prepare(name, scenario, side, is_benchmark)
        result = self._run_validated(
            name, scenario, side, plan, lambda it: act(replace(it, benchmark_compiles=compiles))
        )
        if compiles:
            self._preparation.check_for_reinstall(name, side)
        return result

    def _profile_generators(self, block: Block, tests: int) -> list[str]:
        """Returns the tests that generate a baseline profile, which a listing cannot tell apart."""
        takes_every_test = self.work.with_defaults or not self.work.suite.scenarios
        if not (takes_every_test and block.builds.is_macrobenchmark):
            return []
        longer = block.scenario.model_copy(update={"timeout_s": block.scenario.timeout_s * tests})
        run = try_tests(self.phone, replace(block, scenario=longer), jetpack.SKIP_ALL_RULES)
        logs.clear_log(self.phone)  # A test that crashes the app is reported when it is measured.
        return [test.selector for test in run.tests if jetpack.is_profile_generator(test)]

    def _measure(self, block: Block) -> list[Samples]:
        if journey := self.work.suite.journey_of(block.scenario):
            if block.is_sampled:
                return self._journeys.measure(journey, block)
            # Its timing needs atrace, which cannot run beside Perfetto.
            self._journeys.play(journey, block)
            return []
        if block.scenario.test is None:
            return measure_starts(self.phone, block)
        return self._instrumented.measure(block)

    def _run_validated(
        self, name: str, scenario: ScenarioSpec, side: Side, plan: Plan, act: Callable[[Block], T]
    ) -> T:
        self._last_blocks.setdefault(name, (scenario, plan))
        return self.validator.run(plan, lambda: self._block(name, scenario, side, plan), act)

    def _block(self, name: str, scenario: ScenarioSpec, side: Side, plan: Plan) -> Block:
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
            is_sampled=plan.purpose is Purpose.SAMPLES,
            hide=self._journeys.redactor.hide,
        )
