"""What Jetpack Benchmark needs from us, and the cause and fix of each of its refusals."""

import re

from analysis.formats.instrumentation import InstrumentedTest, JUnitStatus
from devices.android import processes
from devices.android.apps.launch import Argument
from devices.android.phone import Phone
from devices.protocol.faults import LabFault
from devices.protocol.messages import Root
from devices.suite.build_checks import SideBuilds
from devices.suite.schema import ScenarioSpec

RESULT_SUFFIX = "benchmarkData.json"
RESETS_IN_PLACE_SDK = 34
"""On earlier versions, Macrobenchmark reinstalls the app to reset its compilation."""

_ENABLED_RULES = "androidx.benchmark.enabledRules"
_COMPILATION = "androidx.benchmark.compilation.enabled"
SKIP_ALL_RULES: dict[str, Argument] = {_ENABLED_RULES: "Microbenchmark"}
"""Makes each of a benchmark module's rules skip its test, and so show itself in the stack."""
ONLY_COMPILE: dict[str, Argument] = {
    "androidx.benchmark.dryRunMode.enable": True,
    _COMPILATION: True,
}

_REFUSAL = re.compile(r"ERRORS \(not suppressed\): *([A-Z_ -]+)")
# PerfettoHelper's own failures. Only a headline counts: Perfetto's frames are in every stack.
_TRACING_FAILURE = re.compile(
    r"java\.[\w.]+: (?:Perfetto (?:tracing failed|unexpected exit)|Unable to (?:st\w+|find path)"
    r" (?:perfetto|to tracing_on)|Error: did not detect tracing on|Saw unexpected tracing_on"
    r"|.*(?:/data/misc/perfetto-traces/|/data/local/tmp/trace_output\.pb|\.perfetto-trace\b))"
)
_SUPPRESS = "To go on regardless, name it in androidx.benchmark.suppressErrors under [arguments]."
_RUNNER = "the runner is not AndroidBenchmarkRunner. Set testInstrumentationRunner to it."
_PHONE_FAULTS = {
    "LOW-BATTERY": "the battery is low. Let the phone charge.",
    "EMULATOR": "the phone is an emulator. Use a real one.",
    "ENG-BUILD": "the phone runs an eng build of Android. Use a user or userdebug one.",
    "UNLOCKED": "the clocks are not locked. Run `pacegate device doctor`.",
    "DEVICE-MIRRORING": "Android Studio is mirroring the screen. Stop that in Running Devices.",
    "DEVICE-TRACING-MISCONFIGURED": "the phone cannot trace. Use another one.",
}
_BUILD_FAULTS = {
    "DEBUGGABLE": "the build is debuggable. Build it with isDebuggable = false.",
    "NOT-PROFILEABLE": 'the app is not profileable. Add <profileable android:shell="true"/> to it.',
    "NOT-SELF-INSTRUMENTING": "the tests run inside the app. Move them to a benchmark module.",
    "CODE-COVERAGE": "the build records code coverage. Turn that off for this build type.",
    "ACTIVITY-MISSING": _RUNNER,
    "UNSUSTAINED-ACTIVITY-MISSING": _RUNNER,
    "NOT-AOT-COMPILED": 'the benchmark is not compiled. Set compilation = "speed" in the suite.',
    "METHOD-TRACING-ENABLED": "method tracing is on. Remove the profiling argument.",
}


def gradle_arguments(builds: SideBuilds) -> dict[str, Argument]:
    """Returns what Gradle passes to a benchmark module. Android Studio's template needs them."""
    if not builds.is_macrobenchmark:
        return {}
    return {
        "targetAppId": builds.app.package,
        "androidx.benchmark.targetPackageName": builds.app.package,
        _ENABLED_RULES: "Macrobenchmark,Microbenchmark",
    }


def output_arguments(output_folder: str, *, compiles: bool) -> dict[str, Argument]:
    return {
        "additionalTestOutputDir": output_folder,
        "androidx.benchmark.output.enable": True,
        _COMPILATION: compiles,
    }


def keeps_own_compilation(scenario: ScenarioSpec, builds: SideBuilds) -> bool:
    """Whether a scenario is measured under its benchmark's CompilationMode.

    The suite's compilation never overrides it: benchmarks that compare modes would measure one.
    """
    return builds.is_macrobenchmark and scenario.test is not None and not scenario.compilation


def is_profile_generator(test: InstrumentedTest) -> bool:
    """Whether BaselineProfileRule skipped it, as it does when it is not among the enabled rules."""
    return test.status is JUnitStatus.SKIPPED and "BaselineProfileRule" in test.stack


def explain_refusal(stack: str) -> str | None:
    """Explains Jetpack's refusal to run, or raises LabFault if the phone is the cause."""
    found = _REFUSAL.search(stack)
    if found is None:
        return None
    codes = found[1].replace("_", "-").split()
    fixes = _PHONE_FAULTS | _BUILD_FAULTS
    own_words = "; ".join(re.findall(r"^\s*ERROR: (.+?)\s*$", stack, re.MULTILINE)) or "no reason"
    causes = " ".join(f"{code}: {fixes.get(code, f'{own_words}.')}" for code in codes)
    message = f"Jetpack Benchmark refused to run. {causes} {_SUPPRESS}"
    if not _PHONE_FAULTS.keys().isdisjoint(codes):
        raise LabFault(message)
    return message


def is_tracing_failure(headline: str) -> bool:
    """Returns whether a test failed on the phone's tracing, of which no commit is the cause."""
    return _TRACING_FAILURE.match(headline) is not None


def check_for_magisk_hang(phone: Phone) -> None:
    """Raises LabFault if Jetpack's root probe got past `refusing_root_probe`, and hangs."""
    if phone.root is Root.MAGISK and processes.is_running(phone, "su root id"):
        phone.run(processes.kill("su root id"))
        raise LabFault(
            f"A benchmark hung on Magisk's su on {phone.serial}. Use a phone without Magisk."
        )
