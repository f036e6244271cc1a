"""Raises and closes the alerts of a history. Searching it again changes nothing."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from analysis.history.series import History
from analysis.models import Acceptance, Alert, StoredComparison
from analysis.stats.comparison import Verdict
from analysis.stats.history.change_points import ChangePoint
from analysis.stats.history.known_changes import (
    ChangeRange,
    found_again,
    has_recovered,
    is_undone,
    is_within_budget,
    merged_change,
)
from analysis.stats.history.noise import NoiseState, chance_shift
from analysis.stats.policy import Direction

_NEWEST_ALERTS = 500


def update_alerts(history: History, now: datetime) -> list[Alert]:
    """Returns the alerts that it raised, closed or reopened."""
    if not history.points:
        return []
    alerts = history.series.alerts.filter(branch=history.branch).order_by("-id")
    lasting = alerts.filter(recovered_at=None).values_list("pk", flat=True)
    before = set(lasting.all())
    _check_budget(history, alerts.filter(kind=Alert.Kind.BUDGET, recovered_at=None).first(), now)
    if history.series.is_watched:
        of_changes = alerts.filter(kind__in=[Alert.Kind.STEP, Alert.Kind.CREEP])
        _check_changes(history, list(of_changes[:_NEWEST_ALERTS]), now)
    return list(alerts.filter(pk__in=before ^ set(lasting.all())).order_by("id"))


def _check_budget(history: History, alert: Alert | None, now: datetime) -> None:
    budget = history.budget
    if budget is None:
        if alert:
            alert.recover(now)
        return
    sign = -1 if history.series.direction == Direction.HIGHER else 1
    excesses = [sign * (point.value - budget) for point in history.points]
    over = len(list(takewhile(lambda excess: excess > 0, reversed(excesses))))
    if alert is None and over:
        alert = _new_alert(history, now)
        alert.kind, alert.commit = Alert.Kind.BUDGET, history.points[-over].commit
    if alert and over:
        alert.before, alert.after = budget, history.points[-1].value
        alert.last_commit = history.points[-1].commit
        alert.save()
    elif alert and is_within_budget(excesses, budget):
        alert.recover(now)


def _check_changes(history: History, alerts: Sequence[Alert], now: datetime) -> None:
    """Updates the alerts on steps and creep, which come newest first, and raises new ones."""
    places = history.places
    worse = [change for change in history.changes if change.worse]
    ranges = [
        ChangeRange(places[c.commit], places[c.last_commit], c.before, c.after) for c in worse
    ]
    followed: list[tuple[Alert, ChangeRange, list[ChangePoint]]] = []
    for alert in alerts:
        ends = [places[commit] for commit in (alert.commit, alert.last_commit) if commit in places]
        if not ends:
            if alert.commit in history.left_behind:
                alert.recover(now)
            continue
        known = ChangeRange(min(ends), max(ends), alert.before or 0, alert.after or 0)
        again = [worse[i] for i in found_again(known, ranges, is_over=bool(alert.recovered_at))]
        followed.append((alert, known, again))
    claims = {change: alert for alert, _, again in reversed(followed) for change in again}
    sharing = Counter(c for alert, _, again in followed if alert.is_unresolved for c in again)
    for alert, known, again in followed:
        _follow(alert, known, again, history, now)
        lasting = _lasting(again, history)
        # Two alerts whose changes have merged each keep their own part, and do not say the same.
        if lasting and alert.is_unresolved and all(sharing[change] <= 1 for change in lasting):
            _describe(alert, merged_change(lasting[0], lasting[-1]))
            alert.save()
    for change in _lasting(worse, history):
        if _is_news(change, claims.get(change), history) and not _may_be_noise(change, history):
            _raise(change, history, now)


def _lasting(changes: Sequence[ChangePoint], history: History) -> list[ChangePoint]:
    return [change for change in changes if not is_undone(change, history.changes)]


def _follow(
    alert: Alert, known: ChangeRange, again: Sequence[ChangePoint], history: History, now: datetime
) -> None:
    """Closes or reopens an alert, by what is now found in its place."""
    if _lasting(again, history):
        alert.relapse()
    # A change can also stop being found, as two slow commits do once they count as outliers.
    elif again or has_recovered(known.before, known.after, history.corrected_values):
        alert.recover(now)


def _is_news(change: ChangePoint, alert: Alert | None, history: History) -> bool:
    """Whether a change is worth an alert. A closed one is, once it goes a threshold further."""
    if alert is None:
        return True
    if alert.is_unresolved or alert.after is None:
        return False
    further = math.copysign(1, change.after - change.before) * (change.after - alert.after)
    return further > abs(alert.after) * history.series.threshold_pct / 100


def _may_be_noise(change: ChangePoint, history: History) -> bool:
    """Whether a change could be chance, on a series noisier now than its history as a whole."""
    if history.series.standing != NoiseState.PROBATION:
        return False
    commits = len(history.points) - history.places[change.commit]
    by_chance = abs(change.before) * chance_shift(history.series.blocks, commits)
    return abs(change.after - change.before) <= by_chance


def _raise(change: ChangePoint, history: History, now: datetime) -> None:
    alert = _new_alert(history, now)
    _describe(alert, change)
    if alert.kind == Alert.Kind.STEP and (acceptance := _acceptance_at(change.commit, history)):
        alert.state, alert.note = Alert.State.ACCEPTED, acceptance.reason
        alert.triaged_by, alert.triaged_at = acceptance.by, acceptance.at
    alert.save()


def _acceptance_at(commit: str, history: History) -> Acceptance | None:
    point = history.points[history.places[commit]]
    if point.verdict != Verdict.REGRESSED:
        return None
    return StoredComparison.objects.only("acceptance").get(pk=point.comparison_id).acceptance


def _new_alert(history: History, now: datetime) -> Alert:
    series = history.series
    project_id = series.metric.scenario.project_id
    return Alert(project_id=project_id, series=series, branch=history.branch, created_at=now)


def _describe(alert: Alert, change: ChangePoint) -> None:
    alert.kind, alert.change_pct = change.kind, change.change_pct
    alert.commit, alert.last_commit = change.commit, change.last_commit
    alert.before, alert.after = change.before, change.after
