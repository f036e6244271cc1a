"""Writes simpleperf profiles from a table of call stacks and their milliseconds."""

from random import Random

from analysis.formats.simpleperf.reader import StackFrame
from devices.virtual.simpleperf_report import StackStretch, simpleperf_report

PACKAGE = "com.example.chat"
LOOP = "android.app.ActivityThread.main;android.os.Looper.loop"


def frame(name):
    """`.A.b` is the app's, `f@x.so` is native code in the APK, and one with no dot is libc's."""
    if "@" in name:
        symbol, file = name.split("@")
        return StackFrame(symbol, f"/data/app/{PACKAGE}/lib/arm64/{file}")
    if "." not in name:
        return StackFrame(name, "/libart.so" if name.startswith("art") else "/system/libc.so")
    return StackFrame(PACKAGE + name if name.startswith(".") else name, "/data/app/base.vdex")


def profile(stacks, random=None, **options):
    """A stack is `[thread: ]frame;frame`, and ends in `!` if it waits. `random` adds 7% noise."""
    stretches, at_ns = [], 0
    whole = random.lognormvariate(0, 0.07) if random else 1
    for stack, ms in stacks.items():
        thread, _, names = stack.rpartition(": ")
        frames = tuple(map(frame, (names if thread else f"{LOOP};{names}").rstrip("!").split(";")))
        end_ns = at_ns + round(1e6 * ms * whole * (random.lognormvariate(0, 0.07) if random else 1))
        stretches.append(StackStretch(at_ns, end_ns, frames, not stack.endswith("!"), thread))
        at_ns = end_ns
    return simpleperf_report(PACKAGE, stretches, **{"period_ns": 2_000_000} | options)


def profiles(stacks, seed, count=10, **options):
    random = Random(seed)
    return [profile(stacks, random, **options) for _ in range(count)]


def write_profiles(folder, stacks, seed, count=10):
    folder.mkdir()
    for number, content in enumerate(profiles(stacks, seed, count)):
        (folder / f"{number}.trace").write_bytes(content)
    return folder
