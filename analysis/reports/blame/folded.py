"""Folded stacks, as flamegraph.pl and speedscope read them: `root;callee microseconds`."""

from collections import Counter

from analysis.blame.findings import Blame
from analysis.reports.blame.plots import parents_of, widths_ms
from analysis.reports.wording import one_line
from analysis.stats.samples import Side
from analysis.traces.paths import NO_PATH


def render_folded(blame: Blame, side: Side) -> str:
    """Returns a line for each path: its median less its callees', since readers add those back."""
    parents = parents_of(blame.paths)
    sides = [path.expected if side is Side.BEFORE else path.measured for path in blame.paths]
    total_ms = widths_ms(sides, parents, sampled=blame.sampled)
    own_ms = total_ms.copy()
    stacks: list[str] = []
    for path, parent, median_ms in zip(blame.paths, parents, total_ms, strict=True):
        name = one_line(path.title).replace(";", ",")
        stacks.append(name if parent == NO_PATH else f"{stacks[parent]};{name}")
        if parent != NO_PATH:
            own_ms[parent] -= median_ms
    own_us: Counter[str] = Counter()
    for stack, durations, ms in zip(stacks, sides, own_ms, strict=True):
        if durations:
            own_us[stack] += round(1000 * max(ms, 0))
    return "".join(f"{stack} {us}\n" for stack, us in own_us.items())
