"""Takes in a new phone: examines it, clears its dialogs, calibrates it and names its pool."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from devices.agent.diagnostics.calibration import CalibrationResult, calibrate
from devices.agent.diagnostics.doctor import examine
from devices.agent.stability.safety import Safety
from devices.agent.stability.stabiliser import Stabiliser
from devices.android.apps.dialogs import clear_dialogs
from devices.android.controls import screen
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.android.session import journal_path, phone_session
from devices.host.durable_files import write_durably
from devices.inventory.pools import pool_of
from devices.protocol.faults import LabFault
from devices.protocol.messages import Check, Onboarding
from devices.suite.schema import Suite

_NOISY_COV = 0.10


def onboard(
    phone: Phone,
    home: Path,
    safety: Safety,
    show: Callable[[str, int], None] = lambda *_: None,
    checks: list[Check] | None = None,
) -> Onboarding:
    """Onboards a phone, and also saves the outcome in `home` for this host's agent to report.

    Each check is added to `checks` as it finishes, for another thread to watch.
    """
    checks = [] if checks is None else checks
    try:
        onboarding = _onboard(phone, home, safety, show, checks)
    except LabFault as fault:
        fix = "Fix that, and onboard the phone again."
        failed = Check(name="onboarding", status="failed", finding=str(fault), fix=fix)
        onboarding = Onboarding(checks=(*checks, failed))
    with suppress(LabFault, OSError):
        write_durably(_unreported_path(home, phone), onboarding.model_dump_json().encode())
    return onboarding


def unreported(home: Path, phone: Phone) -> Onboarding | None:
    try:
        return Onboarding.model_validate_json(_unreported_path(home, phone).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def mark_reported(home: Path, phone: Phone, onboarding: Onboarding) -> None:
    if unreported(home, phone) == onboarding:
        _unreported_path(home, phone).unlink(missing_ok=True)


def _onboard(
    phone: Phone, home: Path, safety: Safety, show: Callable[[str, int], None], checks: list[Check]
) -> Onboarding:
    with phone_session(phone, home) as journal:
        show("Examining the phone", 0)
        profile = read_profile(phone)
        checks += examine(phone, profile, safety)
        if any(check.status == "failed" for check in checks):
            return Onboarding(checks=tuple(checks))
        show("Clearing dialogs", 20)
        checks.append(_dialogs(phone, journal))
        show("Stabilising", 40)
        stabiliser = Stabiliser(phone, journal, safety)
        stabiliser.stabilise(Suite().clock_pct)
        show("Calibrating", 50)
        calibration = calibrate(phone, stabiliser)
        checks += [*_refusals(stabiliser), _noise(calibration, stabiliser)]
        show("Restoring the phone", 95)
    return Onboarding(
        checks=tuple(checks),
        calibration_ms=calibration.median_ms,
        calibration_cov=calibration.cov,
        calibration_clocks=stabiliser.clocks,
        pool=pool_of(profile),
    )


def _refusals(stabiliser: Stabiliser) -> Iterator[Check]:
    fix = "Results will be noisier. Report it, with `pacegate device doctor --conformance`."
    outcomes = stabiliser.outcomes
    for step in outcomes.refused:
        yield Check(name=step, status="warning", finding=outcomes.words[step], fix=fix)


def _dialogs(phone: Phone, journal: Journal) -> Check:
    screen.wake(phone)
    try:
        pressed = ", ".join(clear_dialogs(phone, journal))
    except LabFault as fault:
        fix = "Look at its screen, and close any dialog by hand."
        return Check(name="dialogs", status="warning", finding=str(fault), fix=fix)
    return Check(name="dialogs", status="ok", finding=f"pressed {pressed}" if pressed else "none")


def _noise(calibration: CalibrationResult, stabiliser: Stabiliser) -> Check:
    finding = (
        f"Settings starts in {calibration.median_ms:g} ms, CoV {calibration.cov:.1%}, "
        f"with {stabiliser.clocks} clocks"
    )
    if calibration.cov < _NOISY_COV:
        return Check(name="calibration", status="ok", finding=finding)
    fix = "That is noisy. Remove its accounts, and turn off app and system updates."
    return Check(name="calibration", status="warning", finding=finding, fix=fix)


def _unreported_path(home: Path, phone: Phone) -> Path:
    return journal_path(home, phone, "onboarding")
