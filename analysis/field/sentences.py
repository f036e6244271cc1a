"""Words a field comparison."""

from analysis.field.comparison import FieldChange, FieldComparison, FieldMetric, PhoneGroupChange
from analysis.formats.telemetry import DURATION
from analysis.stats.comparison import Verdict

_MOST_PHONES_NAMED = 3


def field_headline(comparison: FieldComparison) -> str:
    """Returns one sentence on the worst thing in the comparison."""
    rows = [row for row in comparison.metrics if row.verdict is comparison.verdict]
    if not rows:
        return "No verdict: there are no samples."
    if comparison.verdict is Verdict.INCONCLUSIVE:
        row = min(rows, key=lambda it: (not it.samples[0], it.statistic, -_size(it)))
        return f"No verdict on {_name(row)} at {row.statistic}: {row.reason}."
    if comparison.verdict is Verdict.UNCHANGED:
        return f"No clear change in the field.{_open_tails(comparison)}"
    row = max(rows, key=lambda it: max(map(_size, (it, *phones_hit(it)))))
    same = [it for it in comparison.metrics if _name(it) == _name(row)]
    if comparison.verdict is Verdict.IMPROVED:
        return describe_field_change(same, Verdict.IMPROVED) + _open_tails(comparison)
    others = len({_name(it) for it in rows}) - 1
    more = f" {others} more {'is' if others == 1 else 'are'} worse too." if others else ""
    return describe_field_change(same) + more


def describe_field_change(rows: list[FieldMetric], verdict: Verdict = Verdict.REGRESSED) -> str:
    """Words the statistics of one series that have this verdict, and the phones that it hit."""
    is_worse = verdict is Verdict.REGRESSED
    words = ("slower", "faster") if rows[0].unit == "ms" else ("worse", "better")
    moved = [row for row in rows if row.verdict is verdict and not row.all_phones_verdict]
    figures = ", ".join(f"{_percent(row.change_pct)} at {row.statistic}" for row in moved)
    sentence = f"{_name(rows[0])} is {words[not is_worse]} in the field"
    hit = phones_hit(rows[0]) if is_worse else []
    where = ", ".join(f"{_percent(it.change_pct)} on {phone_group_name(it)}" for it in hit)
    return f"{sentence}: {'; '.join(filter(None, (figures, where and f'its median is {where}')))}."


def phones_hit(median: FieldMetric) -> list[PhoneGroupChange]:
    """Returns the few groups that best say which phones got worse. None if all classes did."""
    worse = [it for it in median.phones if it.verdict is Verdict.REGRESSED]
    every = [it for it in median.phones if it.kind == "class"]
    if median.own_verdict is Verdict.REGRESSED and every:
        # A class that moved half as far as the whole was not spared, though it is not yet clear.
        whole_pct = median.change_pct or 1
        if all(it in worse or (it.change_pct or 0) / whole_pct >= 0.5 for it in every):
            return []
    # A large model drags its class along, so a group counts by its change as well as its size.
    best = max(worse, key=lambda it: _size(it) ** 2 * it.share_pct, default=None)
    alike = [it for it in worse if best and it.kind == best.kind]
    return sorted(alike, key=lambda it: -it.share_pct)[:_MOST_PHONES_NAMED]


def phone_group_name(group: PhoneGroupChange) -> str:
    return {"class": "{} phones", "model": "{}", "os": "Android {}"}[group.kind].format(group.name)


def _open_tails(comparison: FieldComparison) -> str:
    rows = [it for it in comparison.metrics if it.verdict is Verdict.INCONCLUSIVE and it.samples[0]]
    tails = " and ".join(sorted({row.statistic for row in rows}))
    return f" There are too few samples to clear every {tails}." if tails else ""


def _name(row: FieldMetric) -> str:
    return row.scenario if row.metric == DURATION else f"{row.metric} of {row.scenario}"


def _size(change: FieldChange) -> float:
    return abs(change.change_pct or 0)


def _percent(change_pct: float | None) -> str:
    return "up from zero" if change_pct is None else f"{change_pct:+.0f}%"
