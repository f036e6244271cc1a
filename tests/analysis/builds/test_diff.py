"""Diffs APKs that Android's own tools made, and one that somebody else ships."""

import re
import subprocess
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pytest

from analysis.builds.contents import read_contents
from analysis.builds.diff import diff_builds
from analysis.builds.sentences import notable_changes
from analysis.formats.apk import pack_splits
from analysis.reports.apk_diff import outline_apk_diff
from devices.virtual.app.build import AppOptions, write_app

UIAUTOMATOR = Path(find_spec("uiautomator2").origin).parent / "assets" / "app-uiautomator.apk"
FRAMEWORK = "/usr/share/android-framework-res/framework-res.apk"
PROFILE = "assets/dexopt/baseline.prof"
STARTUP = """<provider android:name="androidx.startup.InitializationProvider"
    android:authorities="org.shop.startup">{}</provider>"""
INITIALIZER = '<meta-data android:name="org.shop.{}" android:value="androidx.startup"/>'


@pytest.fixture
def apk(program, tmp_path_factory):
    def build(attributes="", components="", files=()):
        folder = tmp_path_factory.mktemp("apk")
        (manifest := folder / "AndroidManifest.xml").write_text(
            '<manifest xmlns:android="http://schemas.android.com/apk/res/android" '
            f'package="org.shop"><application {attributes}>{components}</application></manifest>'
        )
        path = folder / "shop.apk"
        command = [program("aapt"), "package", "-M", manifest, "-I", FRAMEWORK, "-F", path]
        subprocess.run(command, check=True)
        with ZipFile(path, "a") as archive:
            for name, size in dict(files).items():
                archive.writestr(name, bytes(size))
        return path

    return build


def diff(before, after):
    return diff_builds(read_contents(before, "before"), read_contents(after, "after"))


def changes(found, *kinds):
    return [(it.kind, it.name, it.before, it.after) for it in found.changes if it.kind in kinds]


def test_entries_are_sorted_by_how_much_they_changed_and_summed_by_part(apk):
    before = apk(files={"classes.dex": 900, "res/a.png": 50, "assets/same": 7})
    after = apk(files={"classes.dex": 1000, "lib/x86/libz.so": 400_000, "assets/same": 7})
    found = diff(before, after)
    assert changes(found, "added", "removed", "size") == [
        ("added", "lib/x86/libz.so", None, 400_000),
        ("size", "classes.dex", 900, 1000),
        ("removed", "res/a.png", 50, None),
    ]
    assert (found.size.before, found.size.after) == (before.stat().st_size, after.stat().st_size)
    assert [found.parts[it].after for it in ("dex", "native", "assets")] == [1000, 400_000, 7]
    [sentence] = notable_changes(found)
    assert re.fullmatch(r"The build grew by 400.\d kB to .*its native libraries\.", sentence)
    assert found.with_largest_entries(1).entries_left_out == 2


@pytest.mark.parametrize(
    ("size", "said"), [(None, "is missing"), (500, "shrank from 1.0 kB to 500 B"), (990, None)]
)
def test_a_baseline_profile_that_is_gone_or_much_smaller_is_pointed_out(apk, size, said):
    found = diff(apk(files={PROFILE: 1000}), apk(files={PROFILE: size} if size else {}))
    assert changes(found, "baseline_profile") == [("baseline_profile", PROFILE, 1000, size)]
    assert [said in it for it in notable_changes(found)] == ([True] if said else [])


def test_new_providers_and_initializers_are_named_but_not_a_disabled_one(apk):
    old = INITIALIZER.format("Logs")
    providers = """<provider android:name=".Ads" android:authorities="org.shop.ads"/>
        <provider android:name=".Off" android:authorities="off" android:enabled="false"/>"""
    found = diff(
        apk(components=STARTUP.format(old)),
        apk(components=STARTUP.format(old + INITIALIZER.format("Analytics")) + providers),
    )
    assert notable_changes(found) == [
        "The start-up initializer org.shop.Analytics is new.",
        "The content provider org.shop.Ads is new.",
    ]
    assert found.added("initializer") == ["org.shop.Analytics"]


def test_a_setting_that_bears_on_speed_is_named_but_not_a_default_that_is_spelt_out(apk):
    activity = '<activity android:name=".Feed" android:hardwareAccelerated="false"/>'
    after = apk('android:largeHeap="true" android:debuggable="false" android:label="A"', activity)
    assert changes(diff(apk(), after), "manifest") == [
        ("manifest", "hardwareAccelerated of org.shop.Feed", None, "false"),
        ("manifest", "largeHeap", "false", "true"),
    ]


def test_a_shipped_apk_reads_as_aapt_lists_it(program):
    def aapt(*arguments):
        return subprocess.check_output([program("aapt"), *arguments], text=True)

    contents = read_contents(UIAUTOMATOR, "it")
    rows = re.findall(r"(?m)^ *(\d+) +(?:Stored|Deflate).* (\S+)$", aapt("list", "-v", UIAUTOMATOR))
    assert contents.entries == {name: int(size) for size, name in rows}
    target = re.search(r"targetSdkVersion:'(\d+)'", aapt("dump", "badging", UIAUTOMATOR))[1]
    assert contents.settings["targetSdkVersion"] == target
    assert diff(UIAUTOMATOR, UIAUTOMATOR).changes == ()


def test_splits_are_read_as_one_build(tmp_path):
    packed = []
    for name, abis in (("one", ("x86",)), ("two", ("x86", "arm64-v8a"))):
        write_app(tmp_path / name, AppOptions(splits=True, abis=abis))
        packed.append(tmp_path / f"{name}.apks")
        apks = sorted((tmp_path / name / "splits").iterdir())
        pack_splits(apks, packed[-1])
    found = diff(*packed)
    assert ("added", "config.arm64_v8a!/lib/arm64-v8a/libchat.so", None, 0) in changes(
        found, "added"
    )
    assert "The build grew" in outline_apk_diff(found).sentences[0]
