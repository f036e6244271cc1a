"""What Maestro's names for keys, permissions and orientations mean to Android."""

BACK = 4
BACKSPACE = 67
KEY_CODES = {
    "enter": 66,
    "backspace": BACKSPACE,
    "back": BACK,
    "home": 3,
    "lock": 276,
    "power": 26,
    "escape": 111,
    "tab": 61,
    "volume up": 24,
    "volume down": 25,
    "remote dpad up": 19,
    "remote dpad down": 20,
    "remote dpad left": 21,
    "remote dpad right": 22,
    "remote dpad center": 23,
    "remote media play pause": 85,
    "remote media stop": 86,
    "remote media next": 87,
    "remote media previous": 88,
    "remote media rewind": 89,
    "remote media fast forward": 90,
    "remote system navigation up": 280,
    "remote system navigation down": 281,
    "remote button a": 96,
    "remote button b": 97,
    "remote menu": 82,
    "tv input": 178,
    "tv input hdmi 1": 243,
    "tv input hdmi 2": 244,
    "tv input hdmi 3": 245,
}
QUARTER_TURNS = {"portrait": 0, "landscapeleft": 1, "upsidedown": 2, "landscaperight": 3}
_STORAGE = "WRITE_EXTERNAL_STORAGE READ_EXTERNAL_STORAGE"
_PERMISSIONS = {
    "bluetooth": "BLUETOOTH_CONNECT BLUETOOTH_SCAN",
    "calendar": "WRITE_CALENDAR READ_CALENDAR",
    "camera": "CAMERA",
    "contacts": "READ_CONTACTS WRITE_CONTACTS",
    "location": "ACCESS_FINE_LOCATION ACCESS_COARSE_LOCATION",
    "medialibrary": f"{_STORAGE} READ_MEDIA_AUDIO READ_MEDIA_IMAGES READ_MEDIA_VIDEO",
    "microphone": "RECORD_AUDIO",
    "notifications": "POST_NOTIFICATIONS",
    "phone": "CALL_PHONE ANSWER_PHONE_CALLS",
    "sms": "READ_SMS RECEIVE_SMS SEND_SMS",
    "storage": _STORAGE,
}


def android_permissions(name: str) -> list[str]:
    """Returns the permissions that a name stands for. A name that only iOS has stands for none."""
    if name in _PERMISSIONS:
        return [f"android.permission.{it}" for it in _PERMISSIONS[name].split()]
    is_full_name = "." in name and name.replace(".", "_").isidentifier()
    return [name] if name == "all" or is_full_name else []
