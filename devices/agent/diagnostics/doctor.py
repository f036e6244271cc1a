"""Checks whether a phone is fit to measure on, and gives each finding its fix."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from devices.agent.stability.health_monitor import shortage
from devices.agent.stability.safety import Safety
from devices.android.controls import screen
from devices.android.phone import Phone
from devices.android.session import has_leftovers
from devices.android.termux import NoTermux, find_termux
from devices.android.vitals import VitalsReading, read_vitals
from devices.protocol.messages import Check, Profile, Root

_OLDEST_SDK = 29
_ROOT_NAMES = {Root.ADBD: "root adbd", Root.MAGISK: "Magisk", Root.AOSP_SU: "AOSP su"}
GRANT_ROOT = (
    "On the phone, open Magisk, go to Superuser and switch Shell on, with its logging and "
    "notifications off. If Shell is not listed, try again, and tap Grant within 10 seconds."
)


def examine(phone: Phone, profile: Profile, safety: Safety) -> Iterator[Check]:
    yield _android(profile)
    yield _clusters(profile)
    yield _root(phone)
    yield _screen_lock(phone)
    yield from _health(read_vitals(phone), safety)
    yield _termux(phone)


def leftovers(phone: Phone, home: Path) -> Iterator[Check]:
    if has_leftovers(phone, home):
        finding = "a process was killed before it restored the phone"
        fix = "Its thermal control may be off. Run `pacegate device restore`."
        yield Check(name="leftovers", status="failed", finding=finding, fix=fix)


def _android(profile: Profile) -> Check:
    kind = "virtual " if profile.virtual else ""
    finding = f"{kind}{profile.model}, Android {profile.android} (API {profile.sdk})"
    if profile.sdk < _OLDEST_SDK:
        fix = "Pacegate is written for Android 10 and later. Update the phone."
        return Check(name="phone", status="warning", finding=finding, fix=fix)
    return Check(name="phone", status="ok", finding=finding)


def _clusters(profile: Profile) -> Check:
    if not profile.clusters:
        fix = "Its clocks cannot be pinned. Use a phone that offers cpufreq; emulators do not."
        return Check(name="cpu", status="warning", finding="no clusters found", fix=fix)
    clusters = (f"{len(c.cpus)} cores at {c.max_khz // 1000} MHz" for c in profile.clusters)
    return Check(name="cpu", status="ok", finding=", ".join(clusters))


def _root(phone: Phone) -> Check:
    if phone.is_rooted:
        return Check(name="root", status="ok", finding=_ROOT_NAMES[phone.root])
    if phone.magisk_denied_root:
        return Check(name="root", status="failed", finding="Magisk denies it", fix=GRANT_ROOT)
    fix = "Results will be noisier, and marked as measured with free clocks. "
    fix += "Root the phone with Magisk or, on a debug build of Android, run `adb root`."
    return Check(name="root", status="warning", finding="none", fix=fix)


def _screen_lock(phone: Phone) -> Check:
    lock = screen.screen_lock(phone)
    if lock == "none":
        return Check(name="screen lock", status="ok", finding="none")
    return Check(
        name="screen lock",
        status="failed" if screen.is_locked(phone) else "warning",
        finding=f"a {'PIN' if lock == 'pin' else lock} is set" if lock else "unknown",
        fix="Pacegate cannot unlock it. Under Settings, Security, set the screen lock to None.",
    )


def _health(reading: VitalsReading, safety: Safety) -> Iterator[Check]:
    vitals = reading.vitals
    charge = "unknown" if vitals.battery_pct is None else f"{vitals.battery_pct}%"
    free = f"{vitals.storage_free_mb / 1024:.1f} GB free"
    finding = f"battery {charge}, {free if reading.knows_storage else 'storage unknown'}"
    lack = shortage(reading, safety)
    status: Literal["ok", "failed"] = "failed" if lack else "ok"
    yield Check(name="battery and storage", status=status, finding=finding, fix=lack or "")
    if vitals.temperature_c is None:
        fix = "Its thermal control will be left running. If the battery's values were faked, run "
        fix += "`adb shell dumpsys battery reset`."
        yield Check(name="temperature", status="warning", finding="cannot be read", fix=fix)
    elif vitals.temperature_c > safety.cool_to_c:
        fix = f"Measuring waits for {safety.cool_to_c:g} °C. Take off its case, and give it air."
        finding = f"{vitals.temperature_c:.1f} °C"
        yield Check(name="temperature", status="warning", finding=finding, fix=fix)
    else:
        yield Check(name="temperature", status="ok", finding=f"{vitals.temperature_c:.1f} °C")


def _termux(phone: Phone) -> Check:
    try:
        find_termux(phone)
    except NoTermux as lack:
        finding = "on the host, behind adb reverse"
        return Check(name="mock server", status="warning", finding=finding, fix=str(lack))
    return Check(name="mock server", status="ok", finding="on the phone, under Termux")
