"""Diagnoses a failed block: a crash, an ANR, the phone's fault, or one that both sides have."""

import re
from collections.abc import Callable, Sequence

from analysis.stats.comparison import Failure, FailureKind
from analysis.stats.samples import Side
from analysis.traces.names import normalise_name
from devices.agent.measurement.block import SCREENSHOT, Block
from devices.android.apps import logs
from devices.android.phone import Phone
from devices.journeys.driver import NEAREST_TEXTS
from devices.protocol.faults import LabFault, ScenarioFailed

_NOT_BLAMED = "After fails in the same way, so the commit is not blamed."
# Counts, ids and addresses differ from one run to the next.
_VARYING = re.compile(r"\b[0-9a-f]*\d\w*|@[0-9a-f]+\b|\{id\}")
# R8 gives classes and members shorter names than this, and other ones in each build.
_LASTING_WORD = re.compile(r"[^\W\d_]{4,}")
_PHONE_FAULTS = {
    r"Failed to drop caches - run `adb root`": (
        "Before Android 12, a cold Macrobenchmark fails on a rooted phone whose root it cannot "
        "use. Use a phone with a later Android, root adbd or no root."
    ),
    r"Failed to trigger drop cache|Unable to drop caches": (
        "The phone does not let a cold Macrobenchmark drop its page cache. Use another one."
    ),
    r"Failed to compile \(out=|Unable to reset compilation": (
        "The phone does not let Macrobenchmark compile the app. Use another one, or give the "
        "scenario a compilation."
    ),
    r"SecurityException: .*(INJECT_EVENTS|GRANT_RUNTIME_PERMISSIONS)": (
        "The phone does not let tests press keys or grant permissions. On a Xiaomi, switch on "
        "`USB debugging (Security settings)` in the developer options."
    ),
    r"INSTALL_FAILED_(USER_RESTRICTED|INSUFFICIENT_STORAGE)": (
        "The phone does not let Macrobenchmark reinstall the app. Check its storage and, on a "
        "Xiaomi, `Install via USB` in the developer options."
    ),
    r"android\.os\.DeadSystem(Runtime)?Exception|^DeadSystemException": (
        "Android itself crashed. Reboot the phone."
    ),
}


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
    # A journey takes its own, while it can still find the secrets on the screen.
    if not block.scenario.journey and (image := logs.screenshot(phone)):
        (block.folder / SCREENSHOT).write_bytes(image)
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


def raise_for_phone_fault(stack: str) -> None:
    for pattern, cause in _PHONE_FAULTS.items():
        if said := re.search(f"^.*(?:{pattern}).*", stack, re.MULTILINE):
            raise LabFault(f"{cause} It said: {said[0].strip()}")


def with_shared_failures_on_before(
    failures: Sequence[Failure], try_on_before: Callable[[Failure], Failure | None]
) -> list[Failure]:
    """Returns the failures, with each that both sides share reported once, as before's.

    `try_on_before` repeats a failed block of after on before.
    """
    of_before = {it.scenario: it for it in failures if it.side is Side.BEFORE}
    settled = list(failures)
    for failure in (it for it in failures if it.side is Side.AFTER):
        earlier = of_before.get(failure.scenario) or try_on_before(failure)
        if earlier is None or not _are_alike(earlier, failure):
            continue
        shared = {
            "message": f"{earlier.message.removesuffix('.')}. {_NOT_BLAMED}",
            "evidence": (*earlier.evidence, *failure.evidence),
        }
        settled[settled.index(failure)] = earlier.model_copy(update=shared)
        if earlier in settled:
            settled.remove(earlier)
    return settled


def _are_alike(first: Failure, second: Failure) -> bool:
    words = [_lasting_words(it.message) for it in (first, second)]
    # Long messages are cut, and not always at the same word.
    if first.message.endswith("...") and second.message.endswith("..."):
        words = [it[: min(map(len, words))] for it in words]
    return (first.scenario, first.kind, words[0]) == (second.scenario, second.kind, words[1])


def _lasting_words(message: str) -> list[str]:
    """Returns the words that another run, install or build would repeat."""
    without_ids = " ".join(map(normalise_name, message.partition(NEAREST_TEXTS)[0].split()))
    return _LASTING_WORD.findall(_VARYING.sub(" ", without_ids))
