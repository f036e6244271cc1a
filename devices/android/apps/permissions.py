"""Grants and revokes an app's runtime permissions."""

import re
from collections.abc import Mapping
from shlex import join, quote

from devices.android.phone import Phone

_REQUESTED = re.compile(r"^( +)requested permissions:\n((?:\1 .*\n?)*)", re.M)


def set_permissions(phone: Phone, package: str, wanted: Mapping[str, bool]) -> None:
    """Applies each in order. `all` is every requested one. Android refuses those it fixes."""
    held = parse_permissions(phone.run(f"dumpsys package {quote(package)}").text)
    goal = dict(held)
    for name, granted in wanted.items():
        goal |= {it: granted for it in held if name in (it, "all")}
    changes = [
        join(["pm", "grant" if granted else "revoke", package, name])
        for name, granted in goal.items()
        if granted != held[name]
    ]
    if changes:
        phone.run("; ".join(changes))


def parse_permissions(dump: str) -> dict[str, bool]:
    """Returns whether each permission that the app requests is granted."""
    listed = _REQUESTED.search(dump)
    requested = re.findall(r"^ +([\w.]+)", listed[2] if listed else "", re.M)
    granted = set(re.findall(r"^ +([\w.]+): granted=true", dump, re.M))
    return {name: name in granted for name in requested}
