import subprocess

import pytest

from analysis.errors import BadInput
from analysis.formats.apk import read_apk
from devices.suite.build_checks import SideBuilds, check_builds
from devices.suite.reader import read_suite
from devices.virtual.app.build import AppOptions, write_app


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_options_give_the_same_bytes_and_a_slowdown_changes_only_the_app(tmp_path):
    write_app(tmp_path / "one", AppOptions(slow={"search": 5, "open_chat": 25}))
    write_app(tmp_path / "two", AppOptions(slow={"open_chat": 25.0, "search": 5.0}))
    write_app(tmp_path / "healthy")

    one, two, healthy = (contents(tmp_path / name) for name in ("one", "two", "healthy"))
    assert one == two
    assert [name for name in one if one[name] != healthy[name]] == ["app.apk"]


def test_androids_own_tools_accept_it(program, tmp_path):
    write_app(tmp_path, AppOptions(version_code=7, debuggable=True, abis=("x86",)))
    path = tmp_path / "app.apk"

    def output(name, *arguments):
        return subprocess.check_output([program(name), *arguments], text=True)

    badging = output("aapt", "dump", "badging", path)
    assert "package: name='dev.pacegate.chat' versionCode='7' versionName='1.0'" in badging
    assert "launchable-activity: name='dev.pacegate.chat.MainActivity'" in badging
    assert "application-debuggable" in badging
    assert "native-code: 'x86'" in badging
    manifest = output("aapt", "dump", "xmltree", path, "AndroidManifest.xml")
    assert 'android:scheme(0x01010027)="pacegate"' in manifest
    assert read_apk(path).signers[0] in output("apksigner", "verify", "--print-certs", path)


@pytest.mark.parametrize("style", ["telemetry", "plain", "macrobenchmark", "microbenchmark"])
def test_its_three_files_pass_the_checks_together(style, tmp_path):
    write_app(tmp_path, AppOptions(style=style, needs_login=True))

    suite = read_suite(tmp_path / "pacegate.toml")
    side = SideBuilds(app=read_apk(tmp_path / "app.apk"), tests=read_apk(tmp_path / "tests.apk"))
    assert check_builds(side, side, suite, set()) == []
    assert " ".join(suite.scenarios) == "cold_start open_chat send_message search scroll_feed"
    assert suite.setup.endswith("#login")


def test_options_reach_the_apk(tmp_path):
    write_app(tmp_path, AppOptions(package="org.other", min_sdk=35, minified=False, key=None))

    apk = read_apk(tmp_path / "app.apk")
    assert (apk.package, apk.min_sdk, apk.minified, apk.signers) == ("org.other", 35, False, ())
    assert apk.activity_for("pacegate://chat/42") == apk.launcher


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slow": {"opn_chat": 5}}, "no scenario 'opn_chat'. Choose from cold_start, open_chat"),
        ({"slow_flags": {"flag": {"other": 5}}}, "no scenario 'other'"),
        ({"crash": {"other"}}, "no scenario 'other'"),
        ({"slow": {"search": -100}}, "above -100"),
        ({"slow": {"search": float("nan")}}, "above -100"),
        ({"fail": {"cold_start"}}, "no test that could fail"),
        ({"version_code": 2**31}, "version code"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(BadInput, match=message):
        AppOptions(**options)


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(BadInput, match="Name another folder"):
        write_app(tmp_path / "file")
