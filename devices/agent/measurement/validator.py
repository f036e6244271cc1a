"""Runs a block, and repeats one that the lab may have spoiled. It raises the app's failures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from analysis.explanations.blocks import BlockEntry, Purpose
from analysis.stats.comparison import Failure
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.failures import diagnose_failure
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.traffic import Traffic
from devices.android.apps import art, logs, packages
from devices.android.apps.uiautomator import without_server_lines
from devices.android.phone import Phone
from devices.protocol.faults import ConditionsChanged, LabFault, ScenarioFailed, TracingFailed

T = TypeVar("T")

_MOST_TRIES = 3


class BlockFailed(Exception):
    """A failure of the app or its test, on a phone that was checked and found healthy."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass
class BlockValidator:
    phone: Phone
    stabiliser: Stabiliser
    traffic: Traffic
    evidence: Evidence
    discarded_blocks: int = 0

    def run(self, plan: Plan, new_block: Callable[[], Block], act: Callable[[Block], T]) -> T:
        is_sampled, doubts, tries = plan.purpose is Purpose.SAMPLES, 0, 0
        doubted = ""
        while tries < _MOST_TRIES:
            self.stabiliser.begin_block(is_sampled=is_sampled)
            block = new_block()
            outcome = self._act_and_stop(block, act)
            try:
                sent = self.traffic.collect(block, is_sampled=is_sampled)
                held = self.stabiliser.end_block(is_sampled=is_sampled)
            except ConditionsChanged:
                self._discard(block, plan)
                raise
            if is_sampled and sent is not None:
                # A stray request outranks the test's own failure, of which it is the likely cause.
                outcome = self.traffic.failure(block, sent) or outcome
            # A phone's hiccup and a broken test look alike. Only the test fails again.
            is_ambiguous = isinstance(outcome, ScenarioFailed) and outcome.may_be_the_phone
            doubts += is_ambiguous
            doubted = block.hide(str(outcome)) if is_ambiguous else doubted
            untraced = isinstance(outcome, TracingFailed)
            is_doubtful = untraced or (is_ambiguous and doubts == 1)
            if not held or sent is None or is_doubtful or not self.stabiliser.stayed_awake():
                self._discard(block, plan)
                tries += held  # The stabiliser gives up by itself what it keeps losing.
                continue
            self._add_to_index(block, plan, counted=not isinstance(outcome, ScenarioFailed))
            if isinstance(outcome, ScenarioFailed):
                raise BlockFailed(self._failure(block, outcome))
            if doubted:
                block.warn(f"{block.name} failed on {block.side}, but not when repeated: {doubted}")
            return outcome
        if untraced:
            raise LabFault(
                f"{self.phone.serial} cannot record or save Jetpack Benchmark's traces. Reboot it, "
                f"or use another phone. {outcome}"
            )
        raise LabFault(
            f"{self.phone.serial} spoiled {_MOST_TRIES} blocks in a row: its mock server keeps "
            "ending, or its screen going off. Run `pacegate device doctor` on it."
        )

    def _act_and_stop(self, block: Block, act: Callable[[Block], T]) -> T | ScenarioFailed:
        logs.clear_log(self.phone)
        outcome: T | ScenarioFailed
        try:
            outcome = act(block)
        except ScenarioFailed as error:
            outcome = error
        log = without_server_lines(logs.read_log(self.phone))
        block.append("logcat.txt", log)
        if (tests := block.builds.tests) and art.rejected_context(self.phone, log, tests.package):
            block.warn(f"{block.name}: with the tests loaded, ART ran the app under the JIT.")
        failed = outcome if isinstance(outcome, ScenarioFailed) else None
        outcome = diagnose_failure(self.phone, block, failed, log) or outcome
        # Closing the shell does not end a test, and an idle app can still call the network.
        apks = filter(None, (block.builds.app, block.builds.tests))
        self.phone.run(packages.force_stop(*(apk.package for apk in apks)))
        return outcome

    def _discard(self, block: Block, plan: Plan) -> None:
        self.discarded_blocks += 1
        self._add_to_index(block, plan, counted=False)

    def _failure(self, block: Block, failed: ScenarioFailed) -> Failure:
        return Failure(
            scenario=block.name,
            side=block.side,
            kind=failed.kind,
            message=block.hide(str(failed)),
            detail=block.hide(failed.detail),
            evidence=self.evidence.paths_in(block.folder),
        )

    def _add_to_index(self, block: Block, plan: Plan, *, counted: bool) -> None:
        if plan.purpose is None:
            return
        entry = BlockEntry(
            folder=self.evidence.path_of(block.folder),
            scenario=block.name,
            side=block.side,
            package=block.builds.app.package,
            purpose=plan.purpose,
            round=plan.round,
            warmups=plan.warmups,
            iterations=plan.iterations,
            counted=counted,
            is_start=block.scenario.start is not None,
            mock_iterations=mocks.drained_iterations if (mocks := self.traffic.mocks) else None,
        )
        self.evidence.add_to_index(entry)
