"""Decides whether a quarantined phone's calibration shows it well again."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from devices.inventory.problems import HealthProblem
from devices.models import Calibration
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT, SPREAD_RATIO, is_beyond

ENOUGH_PEERS = 2

_PACE_AILMENTS = (HealthProblem.SLOW, HealthProblem.FAST, HealthProblem.JUMPY)
# Ten starts are little evidence, so they are judged strictly only on what the phone is out for.
_LENIENT_PCT, _LENIENT_RATIO = 15, 3
_QUIET_COV, _NOISY_COV = 0.03, 0.10


@dataclass(frozen=True)
class ReferenceTiming:
    name: str
    median_ms: float
    cov: float


def needs_reference(ailment: str) -> bool:
    return ailment in _PACE_AILMENTS


def choose_reference(
    peers: Sequence[Calibration], own: Calibration | None
) -> ReferenceTiming | None:
    """Returns the pool's if it has enough: the phone may have been sick at its own last one."""
    name, chosen = "its pool's", peers
    if own and len(peers) < ENOUGH_PEERS:
        name, chosen = "its own earlier", [own]
    if not chosen:
        return None
    median_ms = statistics.median(it.median_ms or 0 for it in chosen)
    return ReferenceTiming(name, median_ms, statistics.median(it.cov or 0 for it in chosen))


def judge(
    calibration: Calibration, ailment: str, reference: ReferenceTiming | None
) -> tuple[bool, str]:
    """Whether it passed, and a sentence that says why."""
    median_ms, cov, celsius = calibration.median_ms, calibration.cov, calibration.temperature_c
    if not median_ms or cov is None:
        return False, f"It could not be calibrated ({calibration.finding.rstrip('.')})."
    if celsius is not None and celsius >= HOT_C and ailment == HealthProblem.HOT:
        return False, f"It is still at {celsius:.0f} °C."
    found = f"Settings starts in {median_ms:g} ms with a CoV of {cov:.1%}"
    if reference is None and needs_reference(ailment):
        return False, (
            f"{found}, but no phone of its pool has a calibration with the same clocks to hold "
            "that against. Onboard one, or lift the quarantine yourself."
        )
    if reference is None:
        return cov < _NOISY_COV, f"{found}, against a limit of {_NOISY_COV:.0%}."
    limit_pct = LEVEL_PCT if ailment in (HealthProblem.SLOW, HealthProblem.FAST) else _LENIENT_PCT
    ratio = SPREAD_RATIO if ailment == HealthProblem.JUMPY else _LENIENT_RATIO
    is_off = is_beyond(100 * (median_ms / reference.median_ms - 1), limit_pct)
    is_jumpy = cov > max(ratio * reference.cov, _QUIET_COV)
    against = f"{reference.name} {reference.median_ms:g} ms and {reference.cov:.1%}"
    return not (is_off or is_jumpy), f"{found}, against {against}."
