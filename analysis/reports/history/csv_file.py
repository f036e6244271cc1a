"""Writes a history as the samples CSV that `pacegate changes` reads."""

import csv
import io
from collections.abc import Iterable

from analysis.reports.wording import one_line

_COLUMNS = ("commit", "scenario", "metric", "value", "unit", "device")
_FORMULA_STARTS = ("=", "+", "-", "@")


def render_history_csv(
    scenario: str, metric: str, unit: str, points: Iterable[tuple[str, float, str]]
) -> str:
    """Returns a CSV of points, oldest first: each a commit, its median and its phone."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    writer.writerows(
        (*map(_as_text, (commit, scenario, metric)), value, _as_text(unit), _as_text(device))
        for commit, value, device in points
    )
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula."""
    cell = one_line(cell)
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
