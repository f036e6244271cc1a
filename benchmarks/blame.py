"""Planted faults found, false suspects, growth and speed of blame, each beside its baselines.

Trees are simulated: each span's own time has 7% noise, each install an offset of 1.5%, and four
callers in ten run their calls side by side. Times are process CPU time, from parsed spans.

A tree has 50 to 500 paths and 10 iterations a side, and its one fault adds 15%. The targets are the
fault first in 95% of trees and among the first three in 99%, a suspect in at most 2% of harmless
pairs, at most 12 times the time for 10 times the paths, and tests 10 times as fast as SciPy's.
"""

import argparse
import gc
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, product
from random import Random

import numpy as np
from scipy.stats import ks_2samp

from analysis.blame.findings import Blame, Cause, PathEvidence, PathStatus
from analysis.blame.ranking import blame
from analysis.blame.significance import ks_test
from analysis.blame.timings import time_sides
from analysis.traces.paths import CallPaths
from analysis.traces.spans import Iteration, Span, Trace

ITERATIONS = 10
NOISE = 0.07
INSTALL_NOISE = 0.015
ADDED_SHARE = 0.15
TOLERANCE = 0.005
"""How near to 15% of the scenario a planted fault must come."""

NAMES = ["Store." + "".join(letters) for letters in product("ghjkmnpqrstvwxz", repeat=2)]
METHODS = ("blame", "deepest red path", "largest rise in median")
HARMLESS = {"plain": (0, 0), "phone 10% slower": (0, 0.1), "a tenth of calls cached": (0.1, 0)}
"""The share of calls that have a cache, and the phone's drift."""

Names = tuple[str, ...]


@dataclass(eq=False)
class Call:
    path: Names
    own_ms: float
    is_parallel: bool = False
    hit_rate: float = 0.0
    """How often a cache spares the call."""
    children: list["Call"] = field(default_factory=list)

    def total_ms(self) -> float:
        callees_ms = [child.total_ms() for child in self.children]
        return self.own_ms + (max(callees_ms, default=0) if self.is_parallel else sum(callees_ms))

    def edges(self) -> Iterator[tuple["Call", "Call"]]:
        for child in self.children:
            yield self, child
            yield from child.edges()


def draw_tree(random: Random, size: int, cached_share: float = 0) -> Call:
    calls = [Call(("open_chat",), 20)]
    for _ in range(1, size):
        parent = random.choice(calls)
        path = (*parent.path, NAMES[len(parent.children)])
        call = Call(path, random.lognormvariate(1.5, 0.8), random.random() < 0.4)
        call.hit_rate = 0.3 * (random.random() < cached_share)
        parent.children.append(call)
        calls.append(call)
    return calls[0]


def play(tree: Call, random: Random, drift: float = 0) -> list[Iteration]:
    pace = random.lognormvariate(0, INSTALL_NOISE) * (1 + drift)
    noise = np.random.default_rng(random.getrandbits(64))
    factors = chain.from_iterable(noise.lognormal(0, NOISE, 1000).tolist() for _ in count())

    def span(call: Call, start_ns: int) -> Span:
        children, end_ns = [], start_ns
        for child in call.children:
            if not child.hit_rate or random.random() >= child.hit_rate:
                children.append(span(child, start_ns if call.is_parallel else end_ns))
                end_ns = max(end_ns, children[-1].end_ns)
        end_ns += round(call.own_ms * 1e6 * pace * next(factors))
        return Span(
            call.path[-1], start_ns=start_ns, duration_ns=end_ns - start_ns, children=children
        )

    return [[Trace("", [span(tree, 0)])] for _ in range(ITERATIONS)]


def plant(tree: Call, cause: Cause, random: Random) -> Names | None:
    """Changes the tree, and gives the path to blame. None if no place can add 15% that way."""
    added_ms = ADDED_SHARE * tree.total_ms()
    wanted_ms, tolerance_ms = tree.total_ms() + added_ms, TOLERANCE * tree.total_ms()
    edges = list(tree.edges())
    for parent, call in random.sample(edges, len(edges)):
        if cause is Cause.NEW:
            call = Call((*parent.path, "Store.fresh"), 0)
            parent.children.append(call)
        if cause in (Cause.SELF_TIME, Cause.NEW):
            # Past any slack, the scenario grows by as much as the call does.
            call.own_ms += wanted_ms
            call.own_ms -= tree.total_ms() - wanted_ms
            return call.path
        if parent.is_parallel != (cause is Cause.COMPOSITION):
            continue
        if cause is Cause.COMPOSITION and call is not parent.children[0]:
            continue
        children, is_parallel, parent_ms = parent.children, parent.is_parallel, parent.total_ms()
        repeats = round(added_ms / call.total_ms()) if cause is Cause.CALLS else 0
        parent.children, parent.is_parallel = children + [call] * repeats, False
        is_enough = parent.total_ms() - parent_ms >= added_ms - tolerance_ms
        if is_enough and abs(tree.total_ms() - wanted_ms) <= tolerance_ms:
            return call.path if cause is Cause.CALLS else parent.path
        parent.children, parent.is_parallel = children, is_parallel
    return None


def faulty_pair(cause: Cause, random: Random) -> tuple[Call, Call, Names]:
    size = random.randint(50, 500)
    while True:
        seed = random.random()
        after = draw_tree(Random(seed), size)
        if path := plant(after, cause, random):
            return draw_tree(Random(seed), size), after, path


def rise_in_median(path: PathEvidence) -> float:
    before, after = (side.median_ms if side else 0 for side in (path.expected, path.measured))
    return after - before


def first_three(found: Blame) -> dict[str, list[Names]]:
    red = [path for path in found.paths if path.status is PathStatus.RED]
    deepest = sorted(red, key=lambda path: (-len(path.path), -rise_in_median(path)))
    risen = [path for path in found.paths if rise_in_median(path) > 0]
    ranked = found.suspects, deepest, sorted(risen, key=rise_in_median, reverse=True)
    return {way: [one.path for one in top[:3]] for way, top in zip(METHODS, ranked, strict=True)}


def judge_fault(cause: Cause, seed: int) -> Counter[tuple[str, str]]:
    random = Random(f"{cause} {seed}")
    before, after, path = faulty_pair(cause, random)
    found = blame(play(before, random), play(after, random))
    named = first_three(found).items()
    right = Counter((method, "three") for method, top in named if path in top)
    right.update((method, "first") for method, top in named if path in top[:1])
    right["blame", "cause"] = any((s.path, s.cause) == (path, cause) for s in found.suspects[:1])
    return right


def judge_harmless(kind: str, seed: int) -> Counter[str]:
    random = Random(f"{kind} {seed}")
    cached_share, drift = HARMLESS[kind]
    tree = draw_tree(random, random.randint(50, 500), cached_share)
    found = blame(play(tree, random), play(tree, random, drift))
    return Counter(method for method, top in first_three(found).items() if top)


def shares(judge: Callable[[int], Counter], trees: int) -> Counter:
    """On every core. A pair's spans live on until it is judged, so collecting sooner is waste."""
    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=(200_000,)) as pool:
        counts = sum(pool.map(judge, range(trees), chunksize=10), Counter())
    return Counter({key: n / trees for key, n in counts.items()})


def show_faults(trees: int) -> None:
    print(f"Planted faults, {trees:,} trees a cause. Right first / right among the first three:")
    for cause in (Cause.SELF_TIME, Cause.CALLS, Cause.NEW, Cause.COMPOSITION):
        right = shares(partial(judge_fault, cause), trees)
        scores = (f"{way} {right[way, 'first']:.1%} / {right[way, 'three']:.1%}" for way in METHODS)
        print(f"  {cause:<12} {', '.join(scores)}; cause right too {right['blame', 'cause']:.1%}")


def show_harmless(trees: int) -> None:
    print(f"Harmless pairs that name a suspect, {trees:,} a row:")
    for kind in HARMLESS:
        named = shares(partial(judge_harmless, kind), trees)
        print(f"  {kind:<24} {', '.join(f'{way} {named[way]:.1%}' for way in METHODS)}")


def cpu_s(work: Callable[[], object], repeats: int = 5) -> float:
    times_s = []
    for _ in range(repeats):
        gc.collect()
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def show_speed() -> None:
    random = Random(0)
    trees = draw_tree(random, 1_000), draw_tree(random, 10_000)
    small, large = ((play(tree, random), play(tree, random)) for tree in trees)
    small_s, large_s = (cpu_s(partial(blame, *sides)) for sides in (small, large))
    print(f"1,000 paths: {small_s:.3f} s. 10,000: {large_s:.3f} s, {large_s / small_s:.1f} times.")

    before, after = (side.total_ms[:-1] for side in time_sides(CallPaths(), *large))
    start_s = time.process_time()
    theirs = [
        [
            ks_2samp(old, new, alternative=side).pvalue
            for old, new in zip(before, after, strict=True)
        ]
        for side in ("greater", "less")
    ]
    scipy_s = time.process_time() - start_s
    tests_s = cpu_s(partial(ks_test, before, after))
    gap = np.abs(np.array(ks_test(before, after)) / theirs - 1).max()
    print(f"10,000 paths by scipy.stats.ks_2samp: {scipy_s:.2f} s.")
    print(f"  Our tests: {tests_s:.3f} s, {scipy_s / tests_s:.0f} times as fast.")
    print(f"  All of blame: {large_s:.3f} s, {scipy_s / large_s:.1f} times as fast.")
    print(f"  Largest relative difference of a p-value: {gap:.1e}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=1000)
    parser.add_argument("--only", choices=("faults", "harmless", "speed"))
    options = parser.parse_args()
    parts = {
        "faults": partial(show_faults, options.trees),
        "harmless": partial(show_harmless, options.trees),
        "speed": show_speed,
    }
    for name, show in parts.items():
        if options.only in (None, name):
            show()
