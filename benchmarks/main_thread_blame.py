"""Blame on a real trace of a start: planted causes found, false suspects, and time and memory.

Each iteration is the trace with 7% noise, written out and read again. A side has 10, and an offset
of 1.5% for its install. A planted delay adds 15% of the start, at a random moment in which the main
thread runs, or in ten parts at ten such moments. The first suspect is right if it has the planted
cause and its path is the planted span, or for ten parts a span above some of them.

The baseline is the largest rise of a call path's mean own time. It knows no causes, so it is right
if it names the planted span, or a span of the runtime's that was planted in it.

The targets are 90% right, a suspect in at most 2% of harmless pairs, and 20 s and 1 GB for 100 MB.
"""

import argparse
import gc
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace as TraceMessage
from planted_traces import Delay, RealStart

from analysis.blame.findings import Cause
from analysis.blame.ranking import blame
from analysis.blame.timings import time_sides
from analysis.traces.names import normalise_name
from analysis.traces.paths import CallPaths, names_of
from analysis.traces.readers import read_traces
from analysis.traces.spans import Trace
from analysis.traces.threads.app_view import app_view

ITERATIONS, NOISE, INSTALL_NOISE, SHARE, PARTS = 10, 0.07, 0.015, 0.15, 10
CAUSES = (
    Cause.SELF_TIME,
    Cause.CPU_WAIT,
    Cause.IO,
    Cause.LOCK,
    Cause.BINDER,
    Cause.GC,
    Cause.CLASS_LOADING,
)
BASELINE_LEAST_RISE = 0.03
"""Of the start. A baseline that names any rise at all would name one in every harmless pair."""


def side(real, random, delays=()):
    """Returns one side twice: as blame sees it, and as the app's plain spans."""
    package, speed = real.start.package, random.lognormvariate(0, INSTALL_NOISE)
    views, plain = [], []
    for _ in range(ITERATIONS):
        [trace] = read_traces(real.edited(random, NOISE, delays, speed), "iteration").traces
        views.append([app_view(trace, package)])
        plain.append([Trace("", [root for root in trace.roots if root.service == package])])
    return views, plain


def largest_rise(before, after):
    paths = CallPaths()
    old, new = (it.own_ms[:-1].mean(axis=1) for it in time_sides(paths, before, after))
    top = int(np.argmax(new - old))
    return names_of(top, paths.parents, paths.identities), (new - old)[top]


def judge_planted(real, before, cause, parts, random):
    sites = random.sample(real.sites, parts)
    delays = [Delay(cause, site, round(SHARE * real.duration_ns / parts)) for site in sites]
    after = side(real, random, delays)
    planted = [tuple(map(normalise_name, site.names)) for site in sites]

    def is_right(path):
        return path in planted if parts == 1 else any(it[: len(path)] == path for it in planted)

    top = next(iter(blame(before[0], after[0]).suspects), None)
    risen = largest_rise(before[1], after[1])[0]
    has_own_span = cause in (Cause.LOCK, Cause.GC, Cause.CLASS_LOADING)
    return Counter(
        blame=bool(top and top.cause is cause and is_right(top.path[1:])),
        baseline=is_right(risen[:-1] if has_own_span else risen),
    )


def show_accuracy(data, pairs, sides):
    real, random = RealStart(data), Random(0)
    harmless = [side(real, random) for _ in range(sides)]
    print(f"Right first, of {pairs} pairs a row. Blame / the largest rise:")
    for cause in CAUSES:
        for parts in (1,) if cause is Cause.SELF_TIME else (1, PARTS):
            judge = partial(judge_planted, real, cause=cause, parts=parts, random=random)
            right = sum((judge(random.choice(harmless)) for _ in range(pairs)), Counter())
            scores = " / ".join(f"{right[way] / pairs:.0%}" for way in ("blame", "baseline"))
            print(f"  {cause:<14} in {parts:>2}: {scores}", flush=True)
    named = Counter()
    couples = [(old, new) for old in harmless for new in harmless if old is not new]
    for before, after in couples:
        named["blame"] += bool(blame(before[0], after[0]).suspects)
        rise_ms = largest_rise(before[1], after[1])[1]
        named["the largest rise"] += rise_ms * 1e6 > BASELINE_LEAST_RISE * real.duration_ns
    scores = ", ".join(f"{way} {count / len(couples):.1%}" for way, count in named.items())
    print(f"Harmless pairs that name a suspect, of {len(couples)} from {sides} sides: {scores}")


def lengthen(data, megabytes, path, *, only_sched):
    """Writes the trace over and over, each time later."""
    message = TraceMessage.FromString(data)
    bundles = [it.ftrace_events for it in message.packet if it.HasField("ftrace_events")]
    times_ns = [event.timestamp for bundle in bundles for event in bundle.event]
    length_ns = max(times_ns) - min(times_ns) + 10**9
    with path.open("wb") as file:
        file.write(data)
        for bundle in bundles if only_sched else ():
            del bundle.event[:]
        while file.tell() < megabytes * 10**6:
            for bundle in bundles:
                bundle.ClearField("previous_bundle_end_timestamp")
                for event in bundle.event:
                    event.timestamp += length_ns
                compact = bundle.compact_sched
                for deltas in filter(None, (compact.switch_timestamp, compact.waking_timestamp)):
                    deltas[0] += length_ns
            packets = [{"ftrace_events": bundle} for bundle in bundles]
            file.write(TraceMessage(packet=packets).SerializeToString())


def cost(*arguments):
    began_s = time.perf_counter()
    command = [Path(sys.executable).with_name("pacegate"), *arguments, "--json"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        raise SystemExit(f"{arguments} failed.")
    wall_s, cpu_s = time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.1f} s ({cpu_s:.1f} s of CPU), {usage.ru_maxrss / 1024:,.0f} MB"


def show_cost(trace, sizes):
    with TemporaryDirectory() as folder:
        path = Path(folder, "long.perfetto-trace")
        for megabytes, only_sched in [*((it, False) for it in sizes), (max(sizes), True)]:
            lengthen(trace.read_bytes(), megabytes, path, only_sched=only_sched)
            print(f"{megabytes} MB{', nearly all compact_sched' if only_sched else ''}:")
            print(f"  inspect                 {cost('inspect', path)}", flush=True)
            print(f"  blame, on both sides    {cost('blame', path, path)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="A Perfetto trace of one start, with scheduling.")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--harmless-sides", type=int, default=15)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[25, 100])
    parser.add_argument("--only", choices=("accuracy", "cost"))
    options = parser.parse_args()
    if options.only != "accuracy":
        show_cost(options.trace, options.megabytes)
    if options.only != "cost":
        gc.set_threshold(200_000)
        show_accuracy(options.trace.read_bytes(), options.pairs, options.harmless_sides)
