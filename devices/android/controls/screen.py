"""Steps that keep the screen from adding noise. None of them needs root."""

import re
from shlex import quote

from devices.android.controls.steps import Knob, Step, undo_of
from devices.android.journal import Journal
from devices.android.phone import Phone

STAY_AWAKE = "screen"

_ANIMATION_SCALES = (
    "window_animation_scale",
    "transition_animation_scale",
    "animator_duration_scale",
)
_ON_ANY_CHARGER = 7
_DIM = 10
_DND_BY_ZEN_MODE = {"0": "off", "1": "priority", "2": "on", "3": "alarms"}


def screen_steps(*, animated: bool = False) -> list[Step]:
    # The scales are floats, and one that is unset counts as 1.
    scale, synonyms = (1, ("1.0", "null")) if animated else (0, ("0.0",))
    animations = tuple(_setting("global", name, scale, synonyms) for name in _ANIMATION_SCALES)
    rotation = (
        _setting("system", "accelerometer_rotation", 0),
        _setting("system", "user_rotation", 0),
    )
    stay_on = _setting("global", "stay_on_while_plugged_in", _ON_ANY_CHARGER)
    do_not_disturb = Knob(
        read="settings get global zen_mode",
        wanted="2",
        write=lambda mode: f"cmd notification set_dnd {_DND_BY_ZEN_MODE.get(mode, 'off')}",
    )
    return [
        Step("animations", "on" if animated else "off", animations),
        Step("rotation", "locked", rotation),
        Step(STAY_AWAKE, "awake", (stay_on,)),
        # Two steps, since the brightness reads back only while Android is not adapting it.
        Step("adaptive brightness", "off", (_setting("system", "screen_brightness_mode", 0),)),
        Step("brightness", "dim", (_setting("system", "screen_brightness", _DIM),)),
        Step("do not disturb", "on", (do_not_disturb,)),
        # Play Protect's question about an unknown app would stall the install.
        Step("install prompts", "off", (_setting("global", "verifier_verify_adb_installs", 0),)),
    ]


def refuses_settings(phone: Phone) -> bool:
    """Whether the shell lacks the permission to write settings. Deletes a key that nothing sets."""
    return "WRITE_SECURE_SETTINGS" in phone.run("settings delete global pacegate_probe").everything


def wake(phone: Phone) -> None:
    """Wakes the screen, and clears it of a swipe lock, the shade and system dialogs."""
    phone.run(
        "input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard; "
        "am broadcast -a android.intent.action.CLOSE_SYSTEM_DIALOGS"
    )


def rotate(phone: Phone, journal: Journal, quarter_turns: int) -> None:
    """Turns a screen that the stabiliser has locked upright."""
    knob = _setting("system", "user_rotation", quarter_turns)
    journal.record([undo_of(knob, "0", "turned screen", root=False)])
    phone.run(knob.write(knob.wanted))


def turn_off(phone: Phone) -> None:
    phone.run("input keyevent KEYCODE_SLEEP")


def is_awake(phone: Phone) -> bool:
    return parse_is_awake(phone.run("dumpsys power | grep mWakefulness=").text)


def parse_is_awake(dump: str) -> bool:
    """Returns False only if the dump says that the screen is off or shows a screen saver."""
    return not re.search(r"mWakefulness=(Asleep|Dozing|Dreaming)", dump)


def is_locked(phone: Phone) -> bool:
    """Whether a PIN, pattern or password stands in the way right now."""
    return parse_is_locked(phone.run("dumpsys trust | grep deviceLocked").text)


def parse_is_locked(dump: str) -> bool:
    return any("(current)" in user and "deviceLocked=1" in user for user in dump.splitlines())


def screen_lock(phone: Phone) -> str | None:
    """Returns `none`, `pin`, `pattern` or `password`, or None where Android does not say."""
    # `locksettings verify` would count as a wrong guess, and enough of those can wipe a phone.
    return parse_screen_lock(phone.run("dumpsys lock_settings | grep CredentialType").text)


def parse_screen_lock(dump: str) -> str | None:
    kind = dump.partition("CredentialType:")[2].split()[:1]
    return kind[0].lower() if kind and kind[0].isalpha() else None


def _setting(namespace: str, key: str, wanted: int, synonyms: tuple[str, ...] = ()) -> Knob:
    def write(value: str) -> str:
        if value == "null":  # How an unset key reads.
            return f"settings delete {namespace} {key}"
        return f"settings put {namespace} {key} {quote(value)}"

    return Knob(f"settings get {namespace} {key}", str(wanted), write, synonyms=synonyms)
