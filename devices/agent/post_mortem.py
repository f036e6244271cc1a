"""Gathers what explains a failed block: the screen, and the crash or ANR behind it."""

from analysis.stats.comparison import FailureKind
from devices.agent.block import Block
from devices.android import logs
from devices.android.phone import Phone
from devices.faults import ScenarioFailed


def post_mortem(phone: Phone, block: Block, failed: ScenarioFailed, log: str) -> ScenarioFailed:
    """A test that drives the app from outside sees only a missing view, so the log has a say."""
    if image := logs.screenshot(phone):
        (block.folder / "screenshot.png").write_bytes(image)
    package = block.builds.app.package
    if report := logs.anr_report(log, package):
        detail = f"{report}\n\n{logs.anr_stacks(phone, package)}".strip()
        failed = ScenarioFailed(FailureKind.ANR, "The app stopped responding (ANR).", detail)
    elif stack := logs.crash_stack(log, package):
        failed = ScenarioFailed(FailureKind.CRASH, f"The app crashed: {_headline(stack)}", stack)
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
