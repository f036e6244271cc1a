"""Opens and closes a rollout's alerts, and words them."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.db.models import QuerySet

from analysis.field.comparison import FieldChange, FieldMetric
from analysis.field.sentences import describe_field_change
from analysis.models import Project
from analysis.reports.wording import short_commit
from analysis.stats.comparison import Verdict
from analysis.stats.policy import DEFAULT_THRESHOLD_PCT
from scheduler.field.lab_results import Lab, range_of, what_the_lab_saw
from scheduler.field.watchlist import version_order
from scheduler.models import FieldAlert, Rollout


def field_alerts_of(project: Project) -> QuerySet[FieldAlert]:
    alerts = FieldAlert.objects.filter(project=project).select_related("rollout__subject")
    return alerts.order_by("-id").defer("rollout__comparison_json", "rollout__levels_json")


def gaps_of(project: Project) -> QuerySet[FieldAlert]:
    """Returns what users met and the lab did not. A fix in the app does not close the gap."""
    gaps = field_alerts_of(project).filter(lab__in=FieldAlert.GAPS)
    return gaps.exclude(state=FieldAlert.State.FALSE)


def update_field_alerts(
    rollout: Rollout, thresholds_pct: Mapping[str, float], now: datetime
) -> Iterator[FieldAlert]:
    """Yields each alert that it opens or closes. Call it under the project's lock."""
    alerts = {alert.series: alert for alert in rollout.alerts.all()}
    worse = {series for series, rows in rollout.rows.items() if is_worse(rows)}
    commits = range_of(rollout) if worse else None
    for series, rows in rollout.rows.items():
        alert = alerts.get(series)
        threshold_pct = thresholds_pct.get(series.scenario, DEFAULT_THRESHOLD_PCT)
        if series in worse:
            is_news = alert is None or bool(alert.recovered_at and not alert.fixed_in)
            alert = alert or FieldAlert(
                project_id=rollout.project_id, rollout=rollout, created_at=now, **series._asdict()
            )
            if alert.is_settled and not alert.fixed_in and _is_further(alert, rows, threshold_pct):
                alert.state, is_news = FieldAlert.State.OPEN, True
            if not alert.is_settled:
                alert.baseline = rollout.baseline.name if rollout.baseline else ""
                alert.rows_json = [row.model_dump(mode="json") for row in rows]
            alert.lab, alert.lab_commit = what_the_lab_saw(rollout, commits, series)
            alert.save()
            if is_news:
                alert.relapse()
                yield alert
        elif alert and not alert.recovered_at and _is_back(alert, rows, threshold_pct):
            alert.recover(now)
            yield alert
    yield from _close_what_it_fixed(rollout, thresholds_pct, now)


def _close_what_it_fixed(
    rollout: Rollout, thresholds_pct: Mapping[str, float], now: datetime
) -> Iterator[FieldAlert]:
    """Closes the alerts of earlier versions, which stay slow for whoever still has them."""
    if rollout.baseline is None:
        return
    standing = FieldAlert.objects.filter(project=rollout.project_id, recovered_at=None)
    for alert in standing.exclude(baseline="").select_related("rollout__subject"):
        rows, version = rollout.rows.get(alert.series), alert.rollout.subject
        if not rows or is_worse(rows) or version_order(version) >= version_order(rollout.subject):
            continue
        threshold_pct = thresholds_pct.get(alert.scenario, DEFAULT_THRESHOLD_PCT)
        is_in_baseline = version_order(version) <= version_order(rollout.baseline)
        if (is_in_baseline and _undoes(alert, rows)) or (
            alert.baseline == rollout.baseline.name and _is_back(alert, rows, threshold_pct)
        ):
            alert.fixed_in = rollout.subject.name
            alert.save(update_fields=["fixed_in"])
            alert.recover(now)
            yield alert


def is_worse(rows: list[FieldMetric]) -> bool:
    return any(row.verdict is Verdict.REGRESSED for row in rows)


def _is_back(alert: FieldAlert, rows: list[FieldMetric], threshold_pct: float) -> bool:
    """Whether all that was worse is cleared, and far enough from the threshold not to flap."""
    hit = [row for row, old in zip(rows, alert.rows, strict=True) if is_worse([old])]
    return all(
        change.verdict is Verdict.IMPROVED
        or (change.verdict is Verdict.UNCHANGED and abs(change.change_pct or 0) < threshold_pct / 2)
        for row in hit
        for change in (row, *row.phones)
    )


def _is_further(settled: FieldAlert, rows: list[FieldMetric], threshold_pct: float) -> bool:
    """Whether a loss is surely another threshold beyond the figure that a person settled."""
    return any(
        min(map(abs, new.interval_pct)) > abs(old.change_pct or 0) + threshold_pct
        for old_row, row in zip(settled.rows, rows, strict=True)
        for old, new in [(old_row, row), *_losses(old_row, row)]
        if new.verdict is Verdict.REGRESSED and new.interval_pct
    )


def _undoes(alert: FieldAlert, rows: list[FieldMetric]) -> bool:
    """Whether a comparison with a slow version wins back two thirds of each loss."""
    for old, new in zip(alert.rows, rows, strict=True):
        if is_worse([old]):
            is_better = Verdict.IMPROVED in (it.verdict for it in (new, *new.phones))
            if not is_better or not all(_wins_back(*pair) for pair in _losses(old, new)):
                return False
    return True


def _losses(old: FieldMetric, new: FieldMetric) -> list[tuple[FieldChange, FieldChange]]:
    """Pairs what got worse with its later change: the row, or the classes that alone were hit."""
    later = {it.name: it for it in new.phones if it.kind == "class"}
    hit = (it for it in old.phones if it.kind == "class" and it.verdict is Verdict.REGRESSED)
    classes: list[tuple[FieldChange, FieldChange]] = [
        (it, later[it.name]) for it in hit if it.name in later
    ]
    return classes if classes and old.all_phones_verdict else [(old, new)]


def _wins_back(old: FieldChange, new: FieldChange) -> bool:
    lost = (old.change_pct or 0) / 100
    left = (1 + lost) * (1 + (new.change_pct or 0) / 100) - 1
    return left * lost <= lost**2 / 3


def field_sentence_of(alert: FieldAlert) -> str:
    name = alert.rollout.subject.name
    if alert.rollout.is_flag:
        return f"With {name} on, {describe_field_change(alert.rows)}"
    return f"From {alert.baseline} to {name}, {describe_field_change(alert.rows)}"


def lab_sentence_of(alert: FieldAlert) -> str:
    when = "with this flag" if alert.rollout.is_flag else "between these versions"
    match alert.lab:
        case Lab.SAW:
            commit = f", at {short_commit(alert.lab_commit)}" if alert.lab_commit else ""
            return f"The lab saw it too{commit}."
        case Lab.MISSED:
            return f"The lab measured it {when} and missed it: a gap in the suite."
        case Lab.UNMEASURED:
            return f"The lab did not measure it {when}: a gap in the suite."
    return "Whether the lab saw it is unknown: no stored builds have these two version names."
