"""The geometry of trace views: the merged graph in pixels, and a waterfall's bars in percent."""

from dataclasses import dataclass

from rich.cells import cell_len

from analysis.reports.traces.outline import MARKS, OutlineRow
from analysis.reports.wording import abridged
from analysis.traces.flows import Sample, SampleSpan

_ROW_PX, _BOX_PX, _INDENT_PX, _PADDING_PX = 28, 22, 18, 10
_CHAR_PX = 7.25
"""A monospace letter at 12 pixels."""
_MAX_TITLE_CHARS = 64


@dataclass(frozen=True)
class GraphBox:
    row: OutlineRow
    label: str
    notes: str
    x: int
    y: int
    width: int
    edge: str
    """The SVG path from its caller, if it has one."""


@dataclass(frozen=True)
class GraphPlot:
    boxes: list[GraphBox]
    width: int
    height: int
    box_height: int = _BOX_PX


@dataclass(frozen=True)
class Bar:
    span: SampleSpan
    start: float
    width: float


@dataclass(frozen=True)
class Waterfall:
    bars: list[Bar]
    length_ns: int


def plot_graph(rows: list[OutlineRow]) -> GraphPlot:
    boxes: list[GraphBox] = []
    latest: dict[int, GraphBox] = {}
    for place, row in enumerate(rows):
        x, y = 2 + row.depth * _INDENT_PX, 2 + place * _ROW_PX
        label = (f"{MARKS[row.kind]} " if row.kind else "") + abridged(row.title, _MAX_TITLE_CHARS)
        notes = [abridged(row.enters, _MAX_TITLE_CHARS), abridged(row.folded, _MAX_TITLE_CHARS)]
        caller = latest.get(row.depth - 1)
        edge = f"M{caller.x + 9} {caller.y + _BOX_PX}V{y + _BOX_PX // 2}H{x}" if caller else ""
        width = _text_px(label) + 2 * _PADDING_PX
        latest[row.depth] = GraphBox(row, label, " · ".join(filter(None, notes)), x, y, width, edge)
        boxes.append(latest[row.depth])
    ends = (box.x + box.width + _text_px(f"  {box.row.facts}  {box.notes}") for box in boxes)
    return GraphPlot(boxes, max(ends, default=0), len(boxes) * _ROW_PX)


def plot_waterfall(sample: Sample) -> Waterfall:
    first_ns = min(span.start_ns for span in sample.spans)
    last_ns = max(span.start_ns + (span.duration_ns or 0) for span in sample.spans)
    scale = 100 / (last_ns - first_ns or 1)
    bars = [
        Bar(
            span,
            round((span.start_ns - first_ns) * scale, 2),
            round(max((span.duration_ns or 0) * scale, 0.01), 2),
        )
        for span in sample.spans
    ]
    return Waterfall(bars, last_ns - first_ns)


def _text_px(text: str) -> int:
    return round(cell_len(text) * _CHAR_PX)
