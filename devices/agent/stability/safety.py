"""A host's own limits for its phones. No job can change them."""

from dataclasses import dataclass

from analysis.errors import BadInput


@dataclass(frozen=True)
class Safety:
    # A Pixel 4a's own thermal control starts to throttle at 43 °C, and caps everything at 48 °C.
    cool_to_c: float = 38
    abort_at_c: float = 45
    min_battery_pct: int = 25
    charge_limit_pct: int | None = None

    def __post_init__(self) -> None:
        if not self.cool_to_c < self.abort_at_c:
            raise BadInput("--cool-to must be below --abort-at.")
        if self.charge_limit_pct is not None and self.charge_limit_pct < self.min_battery_pct + 10:
            raise BadInput("--charge-limit must be at least 10 above --min-battery.")
