"""Lines up one trace of each side, span by span, in the order in which things happened."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from rapidfuzz.distance import Indel

from analysis.traces.flows import Flows, Sample, SampleSpan
from analysis.traces.paths import CallPaths, depths_of


class Edit(NamedTuple):
    """A span that both traces have, or that one of them lacks."""

    depth: int
    before: SampleSpan | None
    after: SampleSpan | None

    @property
    def is_shared(self) -> bool:
        return self.before is not None and self.after is not None


class EditScript(NamedTuple):
    title: str
    """Of the flow."""
    edits: list[Edit]
    """Each span's `path` is a number in its own side's flows."""
    left_out: int

    @property
    def differences(self) -> int:
        return sum(not edit.is_shared for edit in self.edits)


def edit_scripts(before: Flows, after: Flows) -> list[EditScript]:
    """Returns, for each flow, how its sample trace on before becomes that on after."""
    paths = CallPaths()
    sides = [_SampledSide(flows, paths) for flows in (before, after)]
    return [
        _script(paths.identities[root].title, sides[0], sides[1], root)
        for root in sides[0].samples | sides[1].samples
    ]


class _SampledSide:
    def __init__(self, flows: Flows, paths: CallPaths) -> None:
        self.numbers = paths.adopt(flows.parents, flows.identities)
        self.samples = {self.numbers[sample.spans[0].path]: sample for sample in flows.samples}
        self.depths = depths_of(flows.parents)
        self._marks = [crc32(ascii(identity).encode()) for identity in flows.identities]
        self._parents = flows.parents

    def ordered(self, sample: Sample) -> list[SampleSpan]:
        """Returns spans depth first, with concurrent siblings in an order that ignores timing."""
        spans = sample.spans
        children: list[list[int]] = [[] for _ in spans]
        latest: dict[int, int] = {}
        for place, span in enumerate(spans):
            latest[span.path] = place
            if place:
                children[latest[self._parents[span.path]]].append(place)
        shapes = [self._marks[span.path] for span in spans]
        for place in reversed(range(len(spans))):
            shapes[place] += sum(shapes[child] for child in children[place])
        ordered, pending = [], [0] if spans else []
        while pending:
            place = pending.pop()
            ordered.append(spans[place])
            for group in reversed(list(_concurrent_groups(children[place], spans))):
                pending += sorted(group, key=lambda at: (-self.numbers[spans[at].path], shapes[at]))
        return ordered


def _concurrent_groups(siblings: list[int], spans: Sequence[SampleSpan]) -> Iterator[list[int]]:
    group: list[int] = []
    end_ns = 0
    for place in siblings:
        _, start_ns, duration_ns, _ = spans[place]
        if group and start_ns >= end_ns and start_ns > spans[group[-1]].start_ns:
            yield group
            group = []
        end_ns = max(end_ns if group else start_ns, start_ns + (duration_ns or 0))
        group.append(place)
    if group:
        yield group


def _script(title: str, before: _SampledSide, after: _SampledSide, root: int) -> EditScript:
    samples = [side.samples.get(root, Sample(spans=())) for side in (before, after)]
    old, new = before.ordered(samples[0]), after.ordered(samples[1])
    blocks = Indel.opcodes(
        [before.numbers[span.path] for span in old], [after.numbers[span.path] for span in new]
    )
    edits = []
    for block in blocks:
        lost, gained = old[block.src_start : block.src_end], new[block.dest_start : block.dest_end]
        if block.tag == "equal":
            edits += [Edit(before.depths[a.path], a, b) for a, b in zip(lost, gained, strict=True)]
        else:
            edits += [Edit(before.depths[span.path], span, None) for span in lost]
            edits += [Edit(after.depths[span.path], None, span) for span in gained]
    return EditScript(title, edits, max(sample.left_out for sample in samples))
