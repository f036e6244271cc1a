"""What is on the screen, and the settings that a user could change."""

from dataclasses import dataclass

WIDTH_PX, HEIGHT_PX = 1080, 2340
VSYNC_NS = 16_666_666


@dataclass(frozen=True)
class Widget:
    kind: str  # Its class in `android.widget`.
    text: str = ""
    id: str = ""
    hint: str = ""
    focused: bool = False
    password: bool = False
    bounds: tuple[int, int, int, int] = (0, 0, WIDTH_PX, HEIGHT_PX)  # Left, top, right, bottom.

    def holds(self, x: int, y: int) -> bool:
        left, top, right, bottom = self.bounds
        return left <= x < right and top <= y < bottom


@dataclass
class Screen:
    awake: bool = False
    pin: str = ""
    keyguard_showing: bool = True
    dialog: str = ""  # The title of a system dialog that waits for a tap.
    front_package: str = ""
    keyboard_showing: bool = False
    clipboard: str | None = None


def factory_settings() -> dict[str, dict[str, str]]:
    # As on a new phone, `animator_duration_scale` is unset.
    return {
        "global": {
            "airplane_mode_on": "0",
            "stay_on_while_plugged_in": "0",
            "transition_animation_scale": "1.0",
            "window_animation_scale": "1.0",
            "zen_mode": "0",
        },
        "secure": {"user_setup_complete": "1"},
        "system": {
            "accelerometer_rotation": "1",
            "screen_brightness": "102",
            "screen_brightness_mode": "1",
            "screen_off_timeout": "30000",
            "user_rotation": "0",
        },
    }
