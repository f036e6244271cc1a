"""Runs a block's journey, iteration after iteration, and reports its samples or its failure."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from analysis.stats.comparison import FailureKind
from analysis.stats.samples import Samples, Side
from devices.agent.journeys import metrics
from devices.agent.journeys.frames import read_activity
from devices.agent.journeys.late_content import LateContent, unasserted_steps
from devices.agent.journeys.phone_driver import PhoneDriver
from devices.agent.journeys.stopwatch import Stopwatch
from devices.agent.journeys.timing import time_inputs
from devices.agent.measurement.block import SCREENSHOT, Block
from devices.agent.measurement.starts import prepare_start
from devices.android.apps import atrace
from devices.android.apps.uiautomator import uiautomator
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.journeys.driver import ActionFailed, FlowFailed
from devices.journeys.interpreter import run_journey
from devices.journeys.journey import JourneyPlan
from devices.journeys.model import LaunchApp, OpenLink
from devices.journeys.secrets import SecretRedactor
from devices.protocol.faults import ScenarioFailed

if TYPE_CHECKING:
    from uiautomator2 import Device

_OUTPUT = "journey.txt"
_LAST_WAIT_S = 1
"""After the last input no step follows whose wait would show a late frame."""


class JourneyRunner:
    def __init__(self, phone: Phone, journal: Journal, secrets: Mapping[str, str]) -> None:
        self._phone, self._journal, self._secrets = phone, journal, secrets
        self.redactor = SecretRedactor()
        """Knows every secret, and all that was typed, in this attempt."""
        self._showing_secrets: set[str] = set()
        self._expected_s: dict[tuple[str, Side], dict[str, float]] = defaultdict(dict)
        self._late: dict[str, LateContent] = defaultdict(LateContent)
        self._watched: set[tuple[str, Side]] = set()

    def may_show_secret(self, name: str) -> bool:
        """Whether a video of the scenario could, going by its runs so far."""
        return name in self._showing_secrets

    def play(self, journey: JourneyPlan, block: Block) -> None:
        """Runs it once, untimed: to set the app up, or under a recorder."""
        with uiautomator(self._phone, self._journal, block.warn) as device:
            self._run(journey, block, self._new_driver(device, block))

    def measure(self, journey: JourneyPlan, block: Block) -> list[Samples]:
        vsync_ns = atrace.vsync_ns(self._phone)
        with uiautomator(self._phone, self._journal, block.warn) as device:
            if (block.name, block.side) not in self._watched:
                self._find_late_content(journey, block, device)
                self._watched.add((block.name, block.side))
            runs = [
                self._time(journey, block, self._new_driver(device, block), vsync_ns)
                for _ in range(block.warmups + block.iterations)
            ]
        block.append(_OUTPUT, "".join(f"{run.describe()}\n" for run in runs))
        for step in sorted({step for run in runs for step in run.unsettled}):
            block.warn(
                f"{block.name}: the screen never came to rest after `{step}`, so that step is "
                "timed to its last layout."
            )
        return metrics.samples_of(block.name, runs[block.warmups :])

    def _find_late_content(self, journey: JourneyPlan, block: Block, device: "Device") -> None:
        if not (steps := unasserted_steps(journey)):
            return
        late, driver = self._late[block.name], self._new_driver(device, block)
        has_lingered = False

        def linger(step: str) -> None:
            nonlocal has_lingered
            if step in steps and driver.watch.is_timing and driver.watch.inputs[-1].step == step:
                steps.remove(step)
                late.linger(step, driver.watch, driver.hierarchy)
                has_lingered = True

        driver.after_step = linger
        try:
            self._run(journey, block, driver)
        except ScenarioFailed:
            if not has_lingered:
                raise
            late.forget_last()  # The runs that count will tell whether the flow is at fault.
            (block.folder / SCREENSHOT).unlink(missing_ok=True)

    def _new_driver(self, device: "Device", block: Block) -> PhoneDriver:
        """Returns a driver for one run, with the app stopped as for a cold start."""
        phone, package = self._phone, block.builds.app.package
        prepare_start(phone, package, "cold")
        watch = Stopwatch(
            phone, package, self._expected_s[block.name, block.side], self._late[block.name].waits_s
        )
        return PhoneDriver(phone, self._journal, device, block, watch)

    def _time(
        self, journey: JourneyPlan, block: Block, driver: PhoneDriver, vsync_ns: int
    ) -> metrics.JourneyRun:
        watch, package = driver.watch, block.builds.app.package
        atrace.start(self._phone, self._journal)
        try:
            self._run(journey, block, driver)
        except ScenarioFailed:
            atrace.discard(self._phone)
            raise
        app = read_activity(atrace.stop(self._phone, watch.pids), package, watch.pids, vsync_ns)
        if not app.is_complete:
            raise ScenarioFailed(
                FailureKind.NO_SAMPLES,
                "The journey overflowed the phone's trace buffer, so some of its frames are lost. "
                "Split it into shorter ones.",
                may_be_the_phone=True,
            )
        timed = [
            (sent, response)
            for sent, response in zip(
                watch.inputs, time_inputs(watch.inputs, app, watch.now_ns), strict=True
            )
            if sent.is_timed
        ]
        if not any(response.frames for _, response in timed):
            raise ScenarioFailed(
                FailureKind.NO_SAMPLES,
                f"{package} drew no frame in the timed part of {journey.flow.file}, so there is "
                "nothing to time. Check that its steps act on this app.",
                may_be_the_phone=True,
            )
        expected_s = self._expected_s[block.name, block.side]
        for sent, response in timed:
            # Waiting longer than the flow did could miss what shows only for a moment.
            expected_s.setdefault(sent.step, min(sent.polled_ns, response.duration_ns) / 1e9)
        driver.read_memory()
        return metrics.JourneyRun(timed, vsync_ns, driver.memory_kb, driver.missed_steps)

    def _run(self, journey: JourneyPlan, block: Block, driver: PhoneDriver) -> None:
        package, uses = block.builds.app.package, self.redactor.uses
        block.before_iteration()
        try:
            with block.timing_out(_OUTPUT):
                _open_if_need_be(journey, driver, package)
                run_journey(
                    journey,
                    driver,
                    package,
                    self._secrets,
                    block.scenario.timeout_s,
                    redactor=self.redactor,
                )
        except FlowFailed as failed:
            if image := driver.screenshot_of(failed.step):
                (block.folder / SCREENSHOT).write_bytes(image)
            driver.put_back()
            raise ScenarioFailed(FailureKind.TEST, str(failed), may_be_the_phone=True) from None
        except ScenarioFailed:
            driver.put_back()
            raise
        finally:
            has_used_secret = self.redactor.uses > uses or driver.typed_by_password
            if has_used_secret or any(map(self.redactor.shows_secret, driver.screens)):
                self._showing_secrets.add(block.name)
        if driver.watch.is_timing:
            driver.sleep(_LAST_WAIT_S)
        driver.put_back()


def _open_if_need_be(journey: JourneyPlan, driver: PhoneDriver, package: str) -> None:
    """Starts the app, untimed, for a flow that expects to find it open."""
    first = next((step.action for step in journey.flow.walk() if step.is_input), None)
    if isinstance(first, LaunchApp | OpenLink):
        return
    try:
        driver.launch(package, {})
    except ActionFailed as failed:
        raise ScenarioFailed(FailureKind.TEST, f"Before the flow began, {failed}.") from None
    driver.settle(_LAST_WAIT_S)
