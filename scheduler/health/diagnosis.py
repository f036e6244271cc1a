"""Decides what is wrong with a phone, and whether that is reason to take it out of service."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from analysis.stats.phone_deviation import Deviation
from devices.inventory.problems import HealthProblem

LEVEL_PCT = 4.5
SPREAD_RATIO = 1.5
HOT_C = 40
"""Above the 38 °C that an agent waits for, by default, before it measures."""

# Blocks of one attempt share its phone's drift, so attempts are counted too.
_ENOUGH_BLOCKS, _ENOUGH_ATTEMPTS = 40, 10
_GROSS_PCT, _GROSS_BLOCKS, _GROSS_ATTEMPTS = 25, 6, 3
_HOTTER_BY_C = 5
_HOT_FOR, _HOT_SAMPLES = timedelta(minutes=10), 3


@dataclass(frozen=True)
class Diagnosis:
    ailment: HealthProblem
    reason: str
    doubt: str = ""
    """Why the phone stays in service all the same."""
    last_fault: str = ""


@dataclass(frozen=True)
class Heat:
    """A phone's recent temperatures."""

    coolest_c: float
    samples: int
    idle_samples: int
    span: timedelta


def diagnose_pace(deviation: Deviation) -> Diagnosis | None:
    is_enough = deviation.blocks >= _ENOUGH_BLOCKS and deviation.attempts >= _ENOUGH_ATTEMPTS
    shows_gross = deviation.blocks >= _GROSS_BLOCKS and deviation.attempts >= _GROSS_ATTEMPTS
    evidence = f"on the same work, over {deviation.blocks} blocks"
    doubt = "" if deviation.phones > 2 else "With two phones to compare, either may be the odd one."
    is_off = (is_enough and is_beyond(deviation.level_pct, LEVEL_PCT)) or (
        shows_gross and is_beyond(deviation.level_pct, _GROSS_PCT)
    )
    if is_off and deviation.level_pct > 0:
        reason = (
            f"It is {deviation.level_pct:.1f}% slower than its pool {evidence}. Reboot it, and "
            "check its cooling, its free storage, and that it runs its pool's build of Android."
        )
        return Diagnosis(HealthProblem.SLOW, reason, doubt)
    if is_off and not doubt:
        reason = (
            f"It takes {-deviation.level_pct:.1f}% less time than its pool {evidence}. Check that "
            "its clocks lock, with `pacegate device doctor --conformance`, and its Android build."
        )
        return Diagnosis(HealthProblem.FAST, reason)
    if is_enough and deviation.spread_ratio > SPREAD_RATIO:
        reason = (
            f"Its timings vary {deviation.spread_ratio:.1f} times as much as its pool's "
            f"{evidence}. Reboot it, remove its accounts, and turn off app and system updates."
        )
        return Diagnosis(HealthProblem.JUMPY, reason, doubt)
    return None


def is_beyond(change_pct: float, limit_pct: float) -> bool:
    """Whether a change is past a limit as a ratio, in either direction."""
    ratio = 1 + change_pct / 100
    return max(ratio, 1 / ratio) > 1 + limit_pct / 100


def diagnose_heat(heat: Heat, neighbours_c: Sequence[float]) -> Diagnosis | None:
    """Judges a phone's heat against the coolest recent reading of each phone in its room."""
    is_lasting = heat.samples >= _HOT_SAMPLES and heat.span >= _HOT_FOR and heat.idle_samples
    if not is_lasting or heat.coolest_c < HOT_C:
        return None
    minutes = heat.span // timedelta(minutes=1)
    finding = f"It has stayed at {heat.coolest_c:.0f} °C or more for {minutes} minutes, idle too"
    advice = "Take off its case, give it air, and check its battery for swelling."
    if not neighbours_c:
        return Diagnosis(
            HealthProblem.HOT, f"{finding}. {advice}", "No other phone is there to compare."
        )
    usual_c = statistics.median(neighbours_c)
    reason = f"{finding}, while the phones beside it get down to {usual_c:.0f} °C."
    if usual_c >= HOT_C or heat.coolest_c - usual_c < _HOTTER_BY_C:
        return Diagnosis(
            HealthProblem.HOT, f"{reason} Cool the room.", "The cause is not this phone."
        )
    return Diagnosis(HealthProblem.HOT, f"{reason} {advice}")


def limit_quarantines(
    diagnoses: Mapping[int, Diagnosis], serving: set[int], quarantined: int
) -> dict[int, Diagnosis]:
    """Keeps half of a pool in service: a problem of more than that is not the phones'.

    `serving` holds the pool's phones that take jobs, and `quarantined` counts those that are out.
    """
    room = (len(serving) + quarantined) // 2 - quarantined
    doubt = "At least half of a pool stays in service."
    if len(serving) == 1:
        doubt = "Its pool has no other phone in service."
    spared = {}
    for phone, diagnosis in sorted(diagnoses.items()):
        spared[phone] = diagnosis
        if phone in serving and not diagnosis.doubt:
            if room <= 0:
                spared[phone] = replace(diagnosis, doubt=doubt)
            room -= 1
    return spared
