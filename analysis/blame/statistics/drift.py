"""Tells a phone that ran slower all over from code that got slower in places."""

import numpy as np

from analysis.blame.statistics.rises import centres
from analysis.blame.timings import Timings

MAX_DRIFT = 0.25
"""More than this is too much to excuse, however evenly it is spread."""

_MIN_PATHS = 3


def common_slowdown(before: Timings, after: Timings) -> float:
    """The median rise in own time, as a share, so far as four paths in five bear half of it out."""
    old, new = (centres(side.per_call(side.own_ms)).mean for side in (before, after))
    timed = (old > 0) & (new > 0)
    rises = np.sort(new[timed] / old[timed] - 1)
    if len(rises) < _MIN_PATHS:
        return 0.0
    return max(0.0, float(min(np.median(rises), 2 * rises[(len(rises) - 1) // 5])))
