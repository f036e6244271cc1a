"""What Jetpack Benchmark needs from us, and the cause and fix of each of its refusals."""

import re

from devices.android.launch import Argument
from devices.faults import LabFault

RESULT_SUFFIX = "benchmarkData.json"

_REFUSAL = re.compile(r"ERRORS \(not suppressed\): *([A-Z_ -]+)")
_SUPPRESS = "or name it in androidx.benchmark.suppressErrors under the suite's [arguments]"
_FIXES = {
    "DEBUGGABLE": "the build is debuggable. Build it with isDebuggable = false",
    "NOT-PROFILEABLE": 'the app is not profileable. Add <profileable android:shell="true"/> to it',
    "EMULATOR": "the phone is an emulator. Use a real one",
    "ENG-BUILD": "the phone runs an eng build of Android. Use a user or userdebug one",
    "CODE-COVERAGE": "the build records code coverage. Turn that off for this build type",
    "ACTIVITY-MISSING": "the runner is not AndroidBenchmarkRunner. Set testInstrumentationRunner",
    "NOT-AOT-COMPILED": 'the benchmark is not compiled. Set compilation = "speed" in the suite',
    "UNLOCKED": "the clocks are not locked. See `pacegate device doctor`",
    "UNSUSTAINED-ACTIVITY-MISSING": "the runner is not AndroidBenchmarkRunner. Use that one",
    "METHOD-TRACING-ENABLED": "method tracing is on. Remove the profiling argument",
    "SIMPLEPERF": "simpleperf cannot run on this phone. Remove the profiling argument",
}


def arguments(output_folder: str) -> dict[str, Argument]:
    return {
        "additionalTestOutputDir": output_folder,
        "androidx.benchmark.output.enable": True,
        # Otherwise Macrobenchmark reinstalls and recompiles the app that we have just prepared.
        "androidx.benchmark.compilation.enabled": False,
    }


def explain_refusal(stack: str) -> str | None:
    found = _REFUSAL.search(stack)
    if found is None:
        return None
    codes = found[1].replace("_", "-").split()
    if "LOW-BATTERY" in codes:
        raise LabFault("Jetpack Benchmark refused to run on a low battery. Let the phone charge.")
    causes = (
        f"{code}: {_FIXES.get(code, 'see the stack. Mend that')}, {_SUPPRESS}." for code in codes
    )
    return "Jetpack Benchmark refused to run. " + " ".join(causes)
