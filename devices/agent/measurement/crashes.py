"""Looks for a crash or an ANR in a block, and gathers what explains a failure."""

from analysis.stats.comparison import FailureKind
from devices.agent.measurement.block import Block
from devices.agent.measurement.phone_faults import raise_for_phone_fault
from devices.android.apps import logs
from devices.android.phone import Phone
from devices.protocol.faults import ScenarioFailed


def diagnose_failure(
    phone: Phone, block: Block, failed: ScenarioFailed | None, log: str
) -> ScenarioFailed | None:
    """Returns the block's failure, if any, and saves its stack and a screenshot."""
    # The log has the last word: a start or a test can end well while the app does not.
    package = block.builds.app.package
    report = logs.anr_report(log, package)
    # Under instrumentation Android logs no ANR. It ends the run with this word.
    if report or "keyDispatchingTimedOut" in str(failed):
        detail = f"{report or failed}\n\n{logs.anr_stacks(phone, package)}".strip()
        failed = ScenarioFailed(FailureKind.ANR, "The app stopped responding (ANR).", detail)
    elif stack := logs.crash_stack(log, package):
        raise_for_phone_fault(stack)
        failed = ScenarioFailed(FailureKind.CRASH, f"The app crashed: {_headline(stack)}", stack)
    if failed is None:
        return None
    if image := logs.screenshot(phone):
        (block.folder / "screenshot.png").write_bytes(image)
    if failed.detail:
        block.append("stack.txt", failed.detail + "\n")
    return failed


def _headline(stack: str) -> str:
    lines = stack.splitlines()
    # A Java crash names its exception after the process; a native one has a signal line.
    after_process = (
        lines[n + 1] for n, line in enumerate(lines[:-1]) if line.startswith("Process: ")
    )
    signals = (line for line in lines if line.startswith("signal "))
    return next(after_process, None) or next(signals, lines[0])
