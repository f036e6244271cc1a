import json

import pytest

from devices.virtual.faults import Fault


@pytest.fixture
def device(rig, pacegate):
    def run(*words):
        done = pacegate("device", *words, "--json", env=rig.lab.environment)
        return done.returncode, json.loads(done.stdout)

    return run


def by_name(document):
    return {check["name"]: check for check in document["checks"]}


def test_an_unauthorised_phone_is_listed_with_its_fix_beside_the_others(rig, device):
    for model in ("pixel4a", "pixel6", "pixel6-su", "unrooted"):
        rig.lab.add(model)
    stranger = rig.lab.add("pixel6")
    stranger.revoke_authorisation()
    phones = {phone["serial"]: phone for phone in device("list")[1]["devices"]}
    assert "Always allow" in phones.pop(stranger.serial)["problem"]
    roots = {phone["profile"]["root"] for phone in phones.values()}
    assert roots == {"magisk", "adbd", "aosp_su", "none"}


def test_onboarding_clears_dialogs_calibrates_and_leaves_nothing_behind(rig, device):
    phone = rig.lab.add("pixel4a")
    first = phone.snapshot()
    phone.show_dialog()
    code, outcome = device("onboard")
    assert code == 0
    assert outcome["pool"] == "virtual:pixel-4a-android-13"
    assert 0 < outcome["calibration_cov"] < 0.1
    assert {check["status"] for check in outcome["checks"]} == {"ok"}
    assert not phone.shows_dialog
    assert phone.snapshot() == first


def test_onboarding_stops_at_denied_root_and_says_how_to_grant_it(rig, device):
    rig.lab.add("pixel4a").inject(Fault.ROOT_DENIED)
    code, outcome = device("onboard")
    assert (code, outcome["pool"]) == (1, None)
    assert "Superuser" in by_name(outcome)["root"]["fix"]


def test_the_doctor_gives_every_finding_its_fix(rig, device):
    phone = rig.lab.add("unrooted")
    phone.lock_with_pin()
    phone.set_battery(5)
    phone.hide_temperature()
    code, outcome = device("doctor")
    unwell = {name: check for name, check in by_name(outcome).items() if check["status"] != "ok"}
    assert code == 1
    assert set(unwell) == {
        "root",
        "screen lock",
        "battery and storage",
        "temperature",
        "mock server",
    }
    assert all(check["fix"] for check in unwell.values())


@pytest.mark.parametrize("model", ["pixel4a", "unrooted"])
def test_conformance_passes_restores_and_writes_a_transcript_with_no_serial(
    rig, pacegate, device, model
):
    phone = rig.lab.add(model)
    first = phone.snapshot()
    code, outcome = device("doctor", "--conformance")
    assert [check for check in outcome["checks"] if check["status"] == "failed"] == []
    assert (code, phone.snapshot()) == (0, first)
    transcript = (pacegate.folder / "pacegate-conformance.txt").read_text()
    assert "Thermal Status" in transcript
    assert rig.drive(phone).identity not in transcript


def test_conformance_reports_a_command_that_fails_and_goes_on(rig, device):
    rig.lab.add("pixel6").inject(Fault.CUT_OUTPUT, matching="screencap")
    code, outcome = device("doctor", "--conformance")
    failed = [name for name, check in by_name(outcome).items() if check["status"] == "failed"]
    assert (code, failed) == (1, ["evidence"])
