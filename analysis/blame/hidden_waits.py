"""Finds callers that grew by just as much as one callee did, though the timeline hides the wait.

Clocks of two services can disagree, and an edited trace may not move the calls that follow. The
callee then seems to run beside its neighbours, and the caller to spend the time by itself.
"""

import numpy as np

from analysis.blame.statistics.rises import rise
from analysis.blame.timings import SCENARIO, Timings
from analysis.stats.rows import Ints, means
from analysis.traces.diff.chance import INSTALL_OFFSET

_DOUBT = 3
"""Standard errors by which two equal rises may seem to differ."""
_MAX_GAP = 0.25
"""Of the caller's rise, however noisy it is."""


def with_hidden_waits(parents: Ints, before: Timings, after: Timings) -> Timings:
    """`after`, with such a caller's extra own time counted as time spent waiting for the callee."""
    total, own = rise(before.total_ms, after.total_ms), rise(before.own_ms, after.own_ms)
    grown_ms = total.shift[parents]
    gap_ms = np.minimum(_DOUBT * np.hypot(total.error, total.error[parents]), _MAX_GAP * grown_ms)
    has_grown = total.shift > INSTALL_OFFSET * means(before.total_ms)
    seems_busy = has_grown & (own.shift > INSTALL_OFFSET * total.shift) & (own.shift > own.error)
    is_awaited = has_grown & seems_busy[parents] & (np.abs(total.shift - grown_ms) < gap_ms)
    is_awaited[SCENARIO] = False
    waited_ms = np.zeros_like(after.own_ms)
    callers = parents[is_awaited]
    waited_ms[callers] = own.shift[callers, None]
    for path, parent in enumerate(parents[:-1].tolist()):
        is_awaited[path] |= is_awaited[parent]
    return after._replace(
        own_ms=after.own_ms - waited_ms,
        critical_ms=np.where(is_awaited[:, None], after.total_ms, after.critical_ms),
    )
