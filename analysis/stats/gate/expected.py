"""What a comparison is expected to hold, beyond whatever before measured."""

from analysis.stats.comparison import Loosening
from analysis.values import Value


class Expected(Value):
    scenarios: tuple[str, ...] = ()
    """Those that after's suite lists. One that only after can run is new, and passes."""
    of_base: tuple[str, ...] = ()
    """Those that the base's suite lists. They are not new, so both sides must have them."""
    metrics: dict[str, tuple[str, ...]] = {}
    """By scenario, those that after's suite sets a gate or a threshold for."""
    loosened: tuple[Loosening, ...] = ()
