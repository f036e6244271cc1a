"""Fixed performance mode, for phones without root, and the charge limit."""

from devices.android.controls.steps import Step, file_knob
from devices.android.journal import Journal, Undo
from devices.android.phone import Phone

FIXED_PERFORMANCE = "fixed performance mode"

_SET_FIXED_PERFORMANCE = "cmd power set-fixed-performance-mode-enabled"
_PIXEL_CHARGERS = (
    "/sys/devices/platform/google,charger",
    "/sys/devices/platform/soc/soc:google,charger",
)
_RECHARGE_GAP_PCT = 5


def enable_fixed_performance(phone: Phone, journal: Journal) -> bool:
    """Requests the mode. It cannot be read back, and some phones accept it and do nothing."""
    undo = Undo(
        step=FIXED_PERFORMANCE,
        script=f"{_SET_FIXED_PERFORMANCE} false",
        read="true",
        original="",
        ends_with_reboot=True,
    )
    journal.record([undo])
    return phone.run(f"{_SET_FIXED_PERFORMANCE} true").exit_code == 0


def charge_limit_step(limit_pct: int) -> Step:
    knobs = tuple(
        file_knob(f"{charger}/{name}", level)
        for charger in _PIXEL_CHARGERS
        for name, level in (
            ("charge_stop_level", limit_pct),
            ("charge_start_level", limit_pct - _RECHARGE_GAP_PCT),
        )
    )
    return Step("charge limit", f"stops at {limit_pct}%", knobs, root=True)
