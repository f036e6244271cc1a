"""Runs a side's instrumentation once, and decides whose fault it is if that goes wrong."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from analysis.formats.instrumentation import (
    Ending,
    InstrumentationRun,
    JUnitStatus,
    parse_instrumentation,
)
from analysis.stats.comparison import FailureKind
from devices.agent.measurement.block import Block
from devices.agent.measurement.failures import raise_for_phone_fault
from devices.agent.measurement.jetpack import (
    check_for_magisk_hang,
    explain_refusal,
    gradle_arguments,
    is_tracing_failure,
)
from devices.android.adb import CommandTimeout
from devices.android.apps.instrument import instrument, selection_arguments
from devices.android.apps.launch import Argument
from devices.android.phone import Phone
from devices.protocol.faults import JobFault, LabFault, ScenarioFailed, TracingFailed
from devices.suite.build_checks import SideBuilds

_OUTPUT = "instrumentation.txt"
_REASON_CHARS = 500


@dataclass(frozen=True)
class Runner:
    component: str
    target: str
    """The package in whose process the tests run."""


def runner_of(builds: SideBuilds) -> Runner:
    if builds.tests is None:
        raise JobFault("The suite names a test, but the job has no test APK.")
    entry = max(builds.tests.instrumentation, key=lambda entry: entry.target == builds.app.package)
    return Runner(f"{builds.tests.package}/{entry.runner}", entry.target)


def run_tests(phone: Phone, block: Block, arguments: Mapping[str, Argument]) -> InstrumentationRun:
    """Runs the tests, and raises unless the run reached its end with no failure."""
    run = try_tests(phone, block, arguments)
    raise_test_failure(run)
    return run


def try_tests(phone: Phone, block: Block, arguments: Mapping[str, Argument]) -> InstrumentationRun:
    """Runs the tests, and returns the run even if they failed."""
    component = runner_of(block.builds).component
    arguments = {**gradle_arguments(block.builds), **block.arguments, **arguments}
    with block.timing_out(_OUTPUT):
        try:
            output = instrument(phone, component, arguments, block.scenario.timeout_s)
        except CommandTimeout:
            check_for_magisk_hang(phone)
            raise
    block.append(_OUTPUT, output)
    run = parse_instrumentation(output)
    if run.ending in (Ending.CUT_OFF, Ending.SYSTEM_CRASHED):
        raise LabFault(f"{phone.serial}: {run.error}")
    if "UiAutomationService" in output and "already registered" in output:
        raise LabFault(f"{phone.serial}: another tool is using UiAutomation. Stop it, or reboot.")
    if run.ending is Ending.NOT_STARTED:
        raise JobFault(run.error)
    return run


def try_selected(
    phone: Phone, block: Block, arguments: Mapping[str, Argument]
) -> InstrumentationRun:
    """Runs the block's own test, or else its parameterised variants. They may have failed."""
    test = block.scenario.test or ""
    run = try_tests(phone, block, {**arguments, **selection_arguments(test)})
    if run.tests or run.error or "#" not in test:
        return run
    return try_tests(phone, block, {**arguments, **selection_arguments(test, with_variants=True)})


def raise_test_failure(run: InstrumentationRun) -> None:
    failed = next((test for test in run.tests if test.status is JUnitStatus.FAILED), None)
    stack = failed.stack if failed else run.stack
    raise_for_phone_fault(stack)
    if run.ending is Ending.CRASHED:
        raise ScenarioFailed(FailureKind.CRASH, run.error or "", stack)
    if failed is not None:
        if is_tracing_failure(headline := stack.partition("\n")[0]):
            raise TracingFailed(FailureKind.TEST, headline, stack)
        if refusal := explain_refusal(stack):
            raise ScenarioFailed(FailureKind.TEST, refusal, stack)
        # A phone can fail a test in more ways than a list could hold. A build does so every time.
        message = f"{failed.name} failed: {_reason(stack)}"
        raise ScenarioFailed(FailureKind.TEST, message, stack, may_be_the_phone=True)
    if run.error is not None:
        raise ScenarioFailed(FailureKind.TEST, run.error, stack)


def _reason(stack: str) -> str:
    """Returns the exception's whole message, since Jetpack puts the fix in its later lines."""
    message = re.split(r"^\s*at [\w$.<>-]+\(", stack, maxsplit=1, flags=re.MULTILINE)[0]
    return textwrap.shorten(message, _REASON_CHARS, placeholder=" ...")
