"""False changes, planted changes found, speed and growth of the trace diff, beside a baseline.

The baseline is the published one: the depth-first edge list of one trace a side, compared by
Levenshtein edit operations. It runs on names as recorded, and again on Pacegate's identities.
Times are process CPU time, from parsed spans.

A side has 10 iterations, with shuffled siblings, fresh ids, timing noise and 30% cache hits. The
baseline finds a change if any of its edits touches the span. The targets are at most 1% of harmless
pairs with a false change, 99% of planted changes found, the baseline's time, and at most 12 times
the time and memory for 10 times the spans. A cached call shows in 6 of 10 iterations only 85% of
the time, and taking fewer as proof of its loss would break the first target.
"""

import argparse
import gc
import os
import time
import tracemalloc
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from rapidfuzz.distance import Levenshtein
from trace_models import FAULTS, draw_tree, plant, play

from analysis.traces import names
from analysis.traces.diff.comparison import diff_traces
from analysis.traces.identity import identify
from analysis.traces.readers import read_iterations
from analysis.traces.spans import Iteration, Span

ITERATIONS = 10
ZIPKIN_TRACE = "traces/zipkin-smartthings-mobile-web-install.json"

Side = Sequence[Iteration]
Key = Callable[[Span], Hashable]
Edge = tuple[Hashable, Hashable]


def as_recorded(span: Span) -> Hashable:
    return span.service, span.name, span.kind, span.method, span.route


def edge_list(iteration: Iteration, key: Key) -> list[Edge]:
    edges = []
    pending = [(None, root) for trace in iteration for root in trace.roots][::-1]
    while pending:
        caller, span = pending.pop()
        callee = key(span)
        edges.append((caller, callee))
        pending += [(callee, child) for child in reversed(span.children)]
    return edges


def baseline(key: Key, before: Side, after: Side) -> list[Edge]:
    """The edges removed, and those added."""
    old, new = edge_list(before[0], key), edge_list(after[0], key)
    edits = Levenshtein.editops(old, new)
    removed = [old[edit.src_pos] for edit in edits if edit.tag != "insert"]
    return removed + [new[edit.dest_pos] for edit in edits if edit.tag != "delete"]


def changes(before: Side, after: Side) -> Sequence[object]:
    """With the summary, as `--json` gives them. Like the baseline, it draws no graph."""
    return diff_traces(before, after, with_graph=False).changes


METHODS = {
    "Pacegate": changes,
    "Baseline": partial(baseline, as_recorded),
    "Baseline, with identities": partial(baseline, identify),
}


def print_row(label: str, *cells: str) -> None:
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def harmless(pairs: int, random: Random) -> None:
    alarms = dict.fromkeys(METHODS, 0)
    for _ in range(pairs):
        tree = draw_tree(random, random.randint(20, 120))
        sides = play(tree, random, ITERATIONS), play(tree, random, ITERATIONS)
        for name, method in METHODS.items():
            alarms[name] += bool(method(*sides))
    cells = (f"{count / pairs:.1%}" for count in alarms.values())
    print_row(f"Harmless pairs with a false change, of {pairs:,}", *cells)


def planted_pairs(fault: str, cached: bool, random: Random) -> Iterator[tuple[Side, Side, tuple]]:
    while True:
        tree = draw_tree(random, random.randint(20, 120))
        try:
            changed, path = plant(tree, fault, random, cached)
        except IndexError:
            continue
        yield play(tree, random, ITERATIONS), play(changed, random, ITERATIONS), path


def planted(fault: str, cached: bool, pairs: int, random: Random) -> None:
    """A baseline has found a change if any of its edits, right or wrong, touches the span."""
    found, alone, touched = 0, 0, [0, 0]
    cases = planted_pairs(fault, cached, random)
    for _ in range(pairs):
        before, after, path = next(cases)
        reported = [(change.kind, change.path) for change in diff_traces(before, after).changes]
        found += (FAULTS[fault], path) in reported
        alone += reported == [(FAULTS[fault], path)]
        for place, key in enumerate((as_recorded, identify)):
            edited = {names.normalise_name(edge[1][1]) for edge in baseline(key, before, after)}
            touched[place] += path[-1] in edited
    print_row(
        f"Found, of {pairs:,}: {fault}{', behind a cache' if cached else ''}",
        f"{found / pairs:.1%} ({alone / pairs:.1%} with nothing else)",
        *(f"{count / pairs:.1%}" for count in touched),
    )


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def one_pair(random: Random, repeats: int = 300) -> None:
    """120 spans against 119. Each repeat has fresh ids, as each new pair would."""
    tree = draw_tree(random, 120, cached_share=0)
    smaller = tree
    while sum(1 for _ in play(smaller, random, 1)[0][0].spans()) != 119:
        smaller, _ = plant(tree, "lost call", random, cached=False)
    times_s: dict[str, list[float]] = {name: [] for name in METHODS}
    for _ in range(repeats):
        for name, method in METHODS.items():
            sides = play(tree, random, 1), play(smaller, random, 1)
            times_s[name].append(cpu_s(partial(method, *sides)))
    cells = (f"{1000 * median(times):.2f} ms" for times in times_s.values())
    print_row("One pair, 239 spans in all", *cells)


def start_cold() -> None:
    """As a new process does. Only the names of the smaller diff would fit in the caches."""
    for function in vars(names).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()
    gc.collect()


def cost(spans: int, random: Random) -> tuple[float, float]:
    """Seconds, and the peak of memory in MB beyond the spans. The paths grow with the spans."""
    tree = draw_tree(random, spans // (2 * ITERATIONS), cached_share=0)
    sides = play(tree, random, ITERATIONS), play(tree, random, ITERATIONS)
    times_s = []
    for _ in range(5):
        start_cold()
        times_s.append(cpu_s(partial(diff_traces, *sides)))
    start_cold()
    tracemalloc.start()
    diff_traces(*sides)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return median(times_s), peak_mb


def growth(spans: int, random: Random) -> None:
    small, large = cost(spans // 10, random), cost(spans, random)
    for what, unit, low, high in zip(("Time", "Memory"), ("s", "MB"), small, large, strict=True):
        figures = f"{low:.3g} {unit} to {high:.3g} {unit}: {high / low:.1f} times"
        print_row(f"{what}, {spans // 10:,} to {spans:,} spans", figures, "-", "-")


def against_itself(path: Path) -> None:
    sides = read_iterations(path), read_iterations(path)
    cells = (str(len(method(*sides))) for method in METHODS.values())
    print_row("Changes in the 1,041-span Zipkin trace against itself", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1000, help="harmless, and planted in all")
    parser.add_argument("--spans", type=int, default=1_000_000, help="of the largest diff")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = Random(options.seed)
    print_row("", *METHODS)
    print("|---|---|---|---|")
    harmless(options.pairs, random)
    for cached in (False, True):
        for fault in FAULTS:
            planted(fault, cached, options.pairs // len(FAULTS), random)
    one_pair(random)
    growth(options.spans, random)
    if corpus := os.environ.get("PACEGATE_CORPUS"):
        against_itself(Path(corpus) / ZIPKIN_TRACE)


if __name__ == "__main__":
    main()
