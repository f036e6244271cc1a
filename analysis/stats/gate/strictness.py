"""Joins two policies into the stricter one, so that a change cannot loosen its own gate."""

import math
from collections.abc import Iterator

from analysis.stats.comparison import Loosening
from analysis.stats.directions import direction_of
from analysis.stats.policy import Limits, Policy

_AMOUNTS = {"threshold_pct": "threshold", "min_change": "min_change"}
"""Each with its name in a suite."""
_STRICTNESS = {False: 0, None: 1, True: 2}
_Place = tuple[str | None, str | None]


def stricter(own: Policy, base: Policy) -> Policy:
    """Returns `own` with each limit tightened to `base`'s, and with `base`'s directions."""
    own_suite, base = (it.model_copy(update={"gates": None}) for it in (own, base))
    scenarios: dict[str, Limits] = {}
    metrics: dict[str, dict[str, Limits]] = {}
    for scenario, metric in _places(own, base):
        if scenario is not None and metric is None:
            scenarios[scenario] = _tightened(own_suite, base, scenario, "")
        elif scenario is not None and metric is not None:
            metrics.setdefault(scenario, {})[metric] = _tightened(own_suite, base, scenario, metric)
    amounts = {name: min(getattr(own, name), getattr(base, name)) for name in _AMOUNTS}
    return own.model_copy(update={**amounts, "scenarios": scenarios, "metrics": metrics})


def loosenings(own: Policy, base: Policy) -> Iterator[Loosening]:
    """Yields each setting in which `own` is looser, once, at the place where it is written."""
    for scenario, metric in _places(own, base):
        mine, theirs = (it.limits(scenario or "", metric or "") for it in (own, base))
        written = [_written(it, scenario, metric) for it in (own, base)]
        looser = {
            "threshold_pct": (mine.threshold_pct or 0) > (theirs.threshold_pct or 0),
            "min_change": (mine.min_change or 0) > (theirs.min_change or 0),
            "gate": _STRICTNESS[mine.gate] < _STRICTNESS[theirs.gate],
            "direction": mine.direction != theirs.direction
            and (mine.direction or direction_of(metric or ""))
            != (theirs.direction or direction_of(metric or "")),
        }
        for name, is_looser in looser.items():
            if is_looser and any(getattr(it, name) is not None for it in written):
                yield Loosening(
                    scenario=scenario,
                    metric=metric,
                    setting=_AMOUNTS.get(name, name),
                    base=spelled(getattr(theirs, name)),
                    proposed=spelled(getattr(mine, name)),
                )


def spelled(value: object) -> str:
    """A setting's value as a suite spells it. Empty for one that is unset."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return f"[{', '.join(map(spelled, value))}]"
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def _places(*policies: Policy) -> list[_Place]:
    """The top level, and every scenario and metric that either policy names."""
    places: list[_Place] = [(None, None)]
    for policy in policies:
        places += [(scenario, None) for scenario in policy.scenarios]
        places += [(scenario, it) for scenario, metrics in policy.metrics.items() for it in metrics]
    return list(dict.fromkeys(places))


def _written(policy: Policy, scenario: str | None, metric: str | None) -> Limits:
    if scenario is None:
        return Limits(threshold_pct=policy.threshold_pct, min_change=policy.min_change)
    if metric is None:
        return policy.scenarios.get(scenario, Limits())
    return policy.metrics.get(scenario, {}).get(metric, Limits())


def _tightened(own: Policy, base: Policy, scenario: str, metric: str) -> Limits:
    mine, theirs = own.limits(scenario, metric), base.limits(scenario, metric)
    gate = max(mine.gate, theirs.gate, key=_STRICTNESS.__getitem__)
    # A scenario's `gate = true` is not a metric's own, which would make a step gate too.
    if gate and metric and not (own.promotes(scenario, metric) or base.promotes(scenario, metric)):
        gate = None
    return Limits(
        threshold_pct=min(mine.threshold_pct or math.inf, theirs.threshold_pct or math.inf),
        min_change=min(mine.min_change or 0, theirs.min_change or 0),
        direction=theirs.direction,
        gate=gate,
        budget=_written(own, scenario, metric or None).budget,
    )
