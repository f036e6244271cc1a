import json
import signal
import zipfile

import pytest

from devices.virtual.faults import PhoneFault
from tests.rig import COLD_START, scenario, wait_until


@pytest.fixture
def arguments(rig, pacegate):
    """Builds the command line for an after build with the given options."""
    pacegate.env |= rig.lab.environment

    def build(suite=None, **options):
        before, after = rig.app(), rig.app(version_code=2, **options)
        if suite is not None:
            (after / "pacegate.toml").write_text(suite)
        return [
            *("run", "--before", before / "app.apk", "--after", after / "app.apk"),
            *("--tests", after / "tests.apk", "--suite", after / "pacegate.toml"),
        ]

    return build


def test_a_slow_build_exits_1_with_json_on_stdout_and_every_report(rig, pacegate, arguments):
    rig.lab.add("pixel4a")
    done = pacegate(*arguments(slow={"open_chat": 25}), "--json", "--out", "my reports")
    comparison = json.loads(done.stdout)
    red = {m["scenario"] for m in comparison["metrics"] if m["verdict"] == "regressed"}
    assert (done.returncode, comparison["verdict"], red) == (1, "regressed", {"open_chat"})
    assert "Round 1, before: installing" in done.stderr
    written = {path.name for path in (pacegate.folder / "my reports").iterdir()}
    assert written >= {"report.html", "comparison.json", "summary.md", "junit.xml", "evidence"}


@pytest.mark.parametrize("defect", ["crash", "live_call"])
def test_a_failing_scenario_exits_1_and_is_named(rig, pacegate, arguments, defect):
    rig.lab.add("pixel6")
    done = pacegate(*arguments(**{defect: {"open_chat"}}))
    assert done.returncode == 1
    assert done.stdout.startswith("FAILED: open_chat")
    assert "send_message" in done.stdout


def test_a_lab_fault_exits_3_and_blames_no_build(rig, pacegate, arguments):
    rig.lab.add("pixel6").inject(PhoneFault.FAILED_INSTALL)
    done = pacegate(*arguments(), "--json")
    comparison = json.loads(done.stdout)
    assert (done.returncode, comparison["verdict"]) == (3, "inconclusive")
    assert [(f["kind"], f["side"]) for f in comparison["failures"]] == [("lab", None)]


def test_identical_builds_need_no_phone_unless_an_aa_check_is_asked_for(rig, pacegate):
    pacegate.env |= rig.lab.environment
    one, same = rig.app() / "app.apk", rig.app() / "app.apk"
    assert pacegate("run", "--before", one, "--after", same).returncode == 0
    assert (
        "No phone is connected" in pacegate("run", "--before", one, "--after", same, "--aa").stderr
    )
    rig.lab.add("pixel6")
    measured = json.loads(pacegate("run", "--before", one, "--after", one, "--json").stdout)
    assert (measured["verdict"], measured["metrics"][0]["after"]["n"]) == ("unchanged", 5)


@pytest.mark.system
def test_bad_input_exits_2_before_the_phone_hears_of_it(rig, pacegate, arguments):
    phone = rig.lab.add("pixel6")
    with zipfile.ZipFile(bundle := rig.folder / "app.aab", "w") as archive:
        archive.writestr("base/manifest/AndroidManifest.xml", "")
        archive.writestr("BundleConfig.pb", "")
    good = rig.app() / "app.apk"
    flagged = rig.app(slow_flags={"new_list": {}}) / "app.apk"
    cases = {
        "Did you mean new_list?": ["run", "--after", flagged, "--flag", "new_lst"],
        "--allow debuggable": arguments(debuggable=True),
        "Did you mean `threshold`?": arguments(suite="treshold = 5"),
        "bundletool": ["run", "--before", good, "--after", bundle],
        "--before APK and --after APK": ["run", "--after", good],
        "--flag compares one build": [*arguments(), "--flag", "new_list"],
    }
    for fix, words in cases.items():
        done = pacegate(*words)
        assert (done.returncode, done.stdout) == (2, "")
        assert fix in done.stderr
    assert phone.commands == []


def test_the_suite_of_the_working_folder_is_used_unless_another_is_named(rig, pacegate):
    (pacegate.folder / "pacegate.toml").write_text("treshold = 5")
    same = ["run", "--before", rig.app() / "app.apk", "--after", rig.app() / "app.apk"]
    assert "Did you mean `threshold`?" in pacegate(*same).stderr
    assert pacegate(*same, "--suite", "/dev/null").returncode == 0


def test_with_no_adb_it_says_how_to_get_one(rig, pacegate):
    app = rig.app() / "app.apk"
    done = pacegate("run", "--before", app, "--after", app, env={"ADBUTILS_ADB_PATH": "/no/adb"})
    assert done.returncode == 2
    assert "platform-tools" in done.stderr


def start_and_stall(rig, pacegate, arguments):
    """A run that is stuck in a test, with the clocks locked."""
    phone = rig.lab.add("pixel4a")
    first = phone.snapshot()
    phone.inject(PhoneFault.HANG, matching="am instrument")
    process = pacegate.start(*arguments(suite=scenario("search")))
    wait_until(lambda: any("am instrument" in command for command in phone.commands))
    assert phone.snapshot() != first
    return phone, first, process


@pytest.mark.system
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_restores_the_phone_however_often_it_comes(rig, pacegate, arguments, number):
    phone, first, process = start_and_stall(rig, pacegate, arguments)
    process.send_signal(number)
    wait_until(lambda: "am instrument" not in phone.commands[-1])
    process.send_signal(number)
    process.communicate()
    assert process.returncode not in (0, 1)
    assert phone.snapshot() == first


@pytest.mark.system
@pytest.mark.parametrize("remedy", ["device restore", "the next run"])
def test_a_killed_run_is_undone_afterwards(rig, pacegate, arguments, remedy):
    phone, first, process = start_and_stall(rig, pacegate, arguments)
    assert json.loads(pacegate("device", "list", "--json").stdout)["devices"][0]["state"] == "busy"
    assert "Another run is writing" in pacegate(*arguments()).stderr
    process.kill()
    process.communicate()
    assert "pacegate device restore" in " ".join(pacegate("device", "doctor").stdout.split())
    words = remedy.split() if remedy == "device restore" else arguments(suite=scenario("search"))
    assert pacegate(*words).returncode == 0
    assert phone.snapshot() == first


def test_one_phone_is_held_to_its_pools_threshold_whatever_the_schedule(rig, pacegate, arguments):
    rig.lab.add("pixel4a")
    pools = '[pools."virtual:pixel-4a-android-13"]\nthreshold = 10\n[pools.other]\n'
    suite = f'threshold = 90\nrecord = "never"\n{pools}{COLD_START}schedule = "nightly"\n'
    done = pacegate(*arguments(suite, slow={"cold_start": 40}))
    assert done.returncode == 1
    assert "also asks for other" in " ".join(done.stderr.split())
