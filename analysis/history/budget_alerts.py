"""Keeps a history's budget alert true to its commits, in whatever order their results came."""

import math
from collections.abc import Sequence
from datetime import datetime

from analysis.history.series import History
from analysis.models import Alert
from analysis.stats.history.change_points import change_pct
from analysis.stats.history.known_changes import breach_of
from analysis.stats.policy import Direction


def check_budget(history: History, alerts: Sequence[Alert], now: datetime) -> None:
    """Updates the budget's alerts, which come newest first. A settled one keeps its figures."""
    breach = _breach(history)
    settled: list[Alert] = []
    for alert in reversed(alerts):
        if alert.is_settled and _is_within(alert, breach, history):
            settled.append(alert)
            breach = _breach(history, beyond=alert)
    unresolved = (alert for alert in alerts if alert.is_unresolved)
    current = next((it for it in unresolved if _is_within(it, breach, history)), None)
    for alert in alerts:
        if alert in settled:
            alert.relapse()
        elif alert != current:
            alert.recover(now)
    if breach:
        alert = current or history.new_alert(now)
        first, last = history.points[breach[0]], history.points[breach[-1]]
        if not (current and _is_older(current.commit, history)):
            alert.commit = first.commit
        alert.kind, alert.last_commit = Alert.Kind.BUDGET, last.commit
        alert.before, alert.after = history.budget, last.value
        alert.change_pct = change_pct(settled[-1].after or 0, last.value) if settled else None
        alert.save()


def _breach(history: History, beyond: Alert | None = None) -> list[int]:
    """Returns the places past the budget, and a threshold `beyond` a settled alert's level.

    A commit counts only if it passed the budget of its own time too, so no new budget blames it.
    """
    if history.budget is None:
        return []
    sign = -1 if history.series.direction == Direction.HIGHER else 1
    limit, since = sign * history.budget, 0
    if beyond and beyond.after is not None:
        allowed = sign * beyond.after + abs(beyond.after) * history.series.threshold_pct / 100
        limit, since = max(limit, allowed), history.places.get(beyond.last_commit, -1) + 1
    excesses = [
        -math.inf
        if point.budget is None or place < since
        else sign * point.value - max(limit, sign * point.budget)
        for place, point in enumerate(history.points)
    ]
    return breach_of(excesses, abs(limit))


def _is_within(alert: Alert, breach: Sequence[int], history: History) -> bool:
    if not breach:
        return False
    ends = (history.places.get(commit, -1) for commit in (alert.commit, alert.last_commit))
    is_from_earlier = not alert.recovered_at and _is_older(alert.last_commit, history)
    return max(ends) >= breach[0] or is_from_earlier


def _is_older(commit: str, history: History) -> bool:
    """Whether a commit has slid out of the stretch that a history holds."""
    return not (history.is_whole or commit in history.places or commit in history.left_behind)
