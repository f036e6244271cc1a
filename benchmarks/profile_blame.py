"""Causes planted in a real simpleperf profile, and harmless pairs, each beside "the largest rise".

Every iteration is the real profile with noise: 7% on the whole iteration, 7% more on each stack,
1.5% on each side's install, and its time on a CPU drawn again as samples of 1 ms. A side has 10
iterations, and a fault adds 15% of the main thread's busy time to one method, beneath which go
real frames of that cause. The profile has no wait for a CPU or the collector, so those are made up.

The app has three methods of its own. So that there are more to choose from, every other pair takes
AndroidX for the app's code. The targets are the right first suspect in 90% of pairs, and a suspect
in at most 2% of harmless ones. The manual's rows are from `--only faults`, from that with `--share
0.025 --pairs 20`, and from `--only harmless --pairs 150`.
"""

import argparse
import os
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from analysis.blame.call_stacks.profiles.activities import Activity, activity_of
from analysis.blame.call_stacks.profiles.ranking import blame_profiles
from analysis.blame.call_stacks.profiles.table import MAIN_THREAD, ProfiledSide, join_sides
from analysis.blame.findings import Cause
from analysis.formats.simpleperf.reader import (
    SampledStack,
    SimpleperfProfile,
    StackFrame,
    read_profile,
)

ITERATIONS = 10
NOISE = 0.07
INSTALL_NOISE = 0.015
ADDED_SHARE = 0.15
PROFILE = "profiles/simpleperf-task-clock.trace.gz"

FAULTS = {
    Cause.SELF_TIME: Activity.RUNNING,
    Cause.NEW: Activity.RUNNING,
    Cause.IO: Activity.IO,
    Cause.LOCK: Activity.LOCK,
    Cause.BINDER: Activity.BINDER,
    Cause.CLASS_LOADING: Activity.CLASS_LOADING,
    Cause.GC: Activity.GC,
    Cause.CPU_WAIT: Activity.CPU_WAIT,
}
MADE_UP = {
    Activity.GC: StackFrame("art::gc::Heap::WaitForGcToComplete(art::gc::GcCause)", "/libart.so"),
    Activity.CPU_WAIT: StackFrame("preempt_schedule_irq", "[kernel.kallsyms]"),
}
# The noise of each wait, and the phone's drift.
HARMLESS = {"alike": (NOISE, 0), "waits vary by 50%": (0.5, 0), "phone 10% slower": (NOISE, 0.1)}
METHODS = ("blame", "largest rise", "largest rise among the app's methods")


@cache
def real_profile(path: Path, with_androidx: bool) -> SimpleperfProfile:
    profile = read_profile(path.read_bytes(), path.name)
    if not with_androidx:
        return profile

    def adopted(frame: StackFrame) -> StackFrame:
        return frame._replace(symbol=frame.symbol.replace("androidx.", f"{profile.package}."))

    stacks = profile.times_ms.items()
    times_ms = {it._replace(frames=tuple(map(adopted, it.frames))): ms for it, ms in stacks}
    return replace(profile, times_ms=times_ms)


def side_of(profile: SimpleperfProfile) -> ProfiledSide:
    side = ProfiledSide()
    side.add(profile)
    return side


@cache
def busy_ms(path: Path) -> float:
    side = side_of(real_profile(path, False))
    table = join_sides(side, side)
    return float(table.before_ms[[row.path[0] == MAIN_THREAD for row in table.rows]].sum())


@cache
def sites(path: Path, with_androidx: bool) -> list[SampledStack]:
    """Returns the main thread's stacks that end in a method of the app's, once each."""
    profile = real_profile(path, with_androidx)
    found = {
        SampledStack(stack.thread, stack.frames[: place + 1], True): None
        for stack in profile.times_ms
        for place, frame in enumerate(stack.frames)
        if stack.thread.is_main and frame.symbol.startswith(profile.package)
        if "$$" not in frame.symbol and "access$" not in frame.symbol
    }
    return list(found)


@cache
def leaves(path: Path, activity: Activity) -> list[tuple[tuple[StackFrame, ...], bool]]:
    """Returns real innermost frames that show an activity, and whether they were on a CPU."""
    if activity in MADE_UP:
        return [((MADE_UP[activity],), False)]
    profile, found = real_profile(path, False), []
    for stack in profile.times_ms:
        frames = [it for it in stack.frames if it.symbol][-6:]
        names = [frame.symbol for frame in frames]
        is_platform = not any("example" in name or "androidx" in name for name in names)
        if is_platform and activity_of(names, on_cpu=stack.on_cpu) is activity:
            found.append((tuple(frames), stack.on_cpu))
    return found


def planted(
    path: Path, with_androidx: bool, cause: Cause, share: float, random: np.random.Generator
) -> tuple[SimpleperfProfile, str]:
    """Returns the profile with a fault, and the method that has it."""
    profile, choices = real_profile(path, with_androidx), sites(path, with_androidx)
    thread, frames, _ = choices[random.integers(len(choices))]
    if cause is Cause.NEW:
        frames += (StackFrame(f"{profile.package}.Settings.load", frames[-1].file),)
    times_ms, choices_below = Counter(profile.times_ms), leaves(path, FAULTS[cause])
    for part in random.dirichlet(np.ones(5)):
        below, on_cpu = choices_below[random.integers(len(choices_below))]
        times_ms[SampledStack(thread, frames + below, on_cpu)] += part * share * busy_ms(path)
    return replace(profile, times_ms=times_ms), frames[-1].symbol


def played(
    profile: SimpleperfProfile,
    random: np.random.Generator,
    wait_noise: float = NOISE,
    drift: float = 0,
) -> ProfiledSide:
    side = side_of(profile)
    usual_ms = np.array(list(side.iterations.pop().values()))
    usual_ms *= (1 + drift) * random.lognormal(0, INSTALL_NOISE)
    on_cpu = np.array([stack.on_cpu for stack in side.stacks])
    for _ in range(ITERATIONS):
        noise = random.lognormal(0, NOISE) * random.lognormal(
            0, np.where(on_cpu, NOISE, wait_noise)
        )
        times_ms = np.where(on_cpu, random.poisson(usual_ms * noise), usual_ms * noise)
        side.iterations.append(dict(enumerate(times_ms.tolist())))
    return side


def largest_rises(before: ProfiledSide, after: ProfiledSide) -> list[str]:
    """Returns the frame whose own time rose the most, and likewise among the app's methods."""
    table = join_sides(before, after)
    rises_ms = table.after_ms.mean(axis=1) - table.before_ms.mean(axis=1)
    frames, methods = Counter[str](), Counter[str]()
    for row, rise_ms in zip(table.rows, rises_ms, strict=True):
        frames[row.path[-1]] += rise_ms
        for method in row.methods[-1:]:
            methods[method] += rise_ms
    return [next((name for name, _ in (+it).most_common(1)), "") for it in (frames, methods)]


def first_suspects(
    before: ProfiledSide, after: ProfiledSide
) -> tuple[dict[str, str], Cause | None]:
    suspects = blame_profiles(before, after).suspects
    names = [suspects[0].path[-1] if suspects else "", *largest_rises(before, after)]
    return dict(zip(METHODS, names, strict=True)), suspects[0].cause if suspects else None


def show_faults(path: Path, pairs: int, share: float) -> None:
    print(f"Faults of {share * busy_ms(path):.0f} ms, {pairs} pairs a cause. Right first:")
    for number, cause in enumerate(FAULTS):
        right = Counter[str]()
        for pair in range(pairs):
            random, with_androidx = np.random.default_rng([number, pair]), pair % 2 == 1
            slower, method = planted(path, with_androidx, cause, share, random)
            before = played(real_profile(path, with_androidx), random)
            named, told = first_suspects(before, played(slower, random))
            right.update(way for way, name in named.items() if name == method)
            right["cause"] += named["blame"] == method and told is cause
        scores = ", ".join(f"{way} {right[way] / pairs:.1%}" for way in METHODS)
        print(f"  {cause:<14} {scores}; cause right too {right['cause'] / pairs:.1%}", flush=True)


def show_harmless(path: Path, pairs: int) -> None:
    print(f"Harmless pairs that name a suspect, {pairs} a row:")
    for number, (kind, (wait_noise, drift)) in enumerate(HARMLESS.items(), start=len(FAULTS)):
        named = Counter[str]()
        for pair in range(pairs):
            random = np.random.default_rng([number, pair])
            profile = real_profile(path, pair % 2 == 1)
            sides = played(profile, random, wait_noise), played(profile, random, wait_noise, drift)
            named.update(way for way, name in first_suspects(*sides)[0].items() if name)
        scores = ", ".join(f"{way} {named[way] / pairs:.1%}" for way in METHODS)
        print(f"  {kind:<18} {scores}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(os.environ.get("PACEGATE_CORPUS", "."), PROFILE)
    parser.add_argument("--profile", type=Path, default=default, help="default: the corpus's")
    parser.add_argument("--pairs", type=int, default=50)
    parser.add_argument("--share", type=float, default=ADDED_SHARE, help="the fault's size")
    parser.add_argument("--only", choices=("faults", "harmless"))
    options = parser.parse_args()
    if options.only != "harmless":
        show_faults(options.profile, options.pairs, options.share)
    if options.only != "faults":
        show_harmless(options.profile, options.pairs)
