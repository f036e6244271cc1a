"""Shares a job's scenarios among phones, by how long each takes. Pure."""

from collections.abc import Container, Mapping, Sequence

FIXED_COST_S = 60.0
"""About what each further phone spends on stabilising, installing and restoring."""

_SCREENED_PART = 0.5
"""Of a scenario's time, on a phone that has its stored before."""
_COSTS_OF_WORK_WHEN_BUSY = 4
"""While other work waits, each phone must get this many fixed costs' worth of measuring."""

Shares = dict[int, list[str]]


def fair_part(free_phones: int, others_waiting: int) -> int:
    return free_phones // (1 + others_waiting)


def share_out(
    durations_s: Mapping[str, float],
    free: Sequence[int],
    stored: Mapping[int, Container[str]],
    others_waiting: int,
) -> Shares:
    """Returns each phone's scenarios, in the suite's order, on the fewest that are as quick.

    `free` are in order of preference, and `stored` says whose stored before each one has.
    """
    least_work_s = FIXED_COST_S * (_COSTS_OF_WORK_WHEN_BUSY if others_waiting else 1)
    worthwhile = int(sum(durations_s.values()) / least_work_s)
    most = max(1, min(fair_part(len(free), others_waiting), len(durations_s), worthwhile))
    shares, quickest_s = _longest_first(durations_s, free[:most], stored)
    for fewer in range(most - 1, 0, -1):
        leaner, takes_s = _longest_first(durations_s, free[:fewer], stored)
        if takes_s > quickest_s:
            break
        shares = leaner
    return shares


def _longest_first(
    durations_s: Mapping[str, float], phones: Sequence[int], stored: Mapping[int, Container[str]]
) -> tuple[Shares, float]:
    """Returns the shares, and how long the longest takes."""
    loads_s = dict.fromkeys(phones, 0.0)
    phone_of = {}
    for name in sorted(durations_s, key=lambda name: -durations_s[name]):
        costs_s = {
            phone: durations_s[name] * (_SCREENED_PART if name in stored.get(phone, ()) else 1)
            for phone in phones
        }
        # The cost counts twice: towards when the phone is done, and as phone time spent.
        scores = {phone: loads_s[phone] + 2 * costs_s[phone] for phone in phones}
        phone_of[name] = chosen = min(scores, key=scores.__getitem__)
        loads_s[chosen] += costs_s[chosen]
    shares = {phone: [it for it in durations_s if phone_of[it] == phone] for phone in phones}
    return {phone: names for phone, names in shares.items() if names}, max(loads_s.values())
