"""Reads real APKs: ones that others ship, and ones made here with Android's own tools."""

import hashlib
import re
import subprocess
import tracemalloc
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.formats.apk import pack_splits, read_apk, read_build
from devices.virtual.app.build import AppOptions, write_app

UIAUTOMATOR = Path(find_spec("uiautomator2").origin).parent / "assets" / "app-uiautomator.apk"
FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
LAUNCHER = """<intent-filter><action android:name="android.intent.action.MAIN"/>
    <category android:name="android.intent.category.LAUNCHER"/></intent-filter>"""
MANIFEST = f"""<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    package="org.shop">
  <uses-sdk android:minSdkVersion="28"/>
  <instrumentation android:name=".test.Runner" android:targetPackage="org.other"/>
  <application android:testOnly="true" android:debuggable="false">
    <activity android:name=".Old" android:enabled="false">{LAUNCHER}</activity>
    <activity android:name="Home"><intent-filter>
      <action android:name="android.intent.action.VIEW"/>
      <data android:scheme="https"/><data android:host="*.shop.example"/>
    </intent-filter></activity>
    <activity-alias android:name=".ui.Icon" android:targetActivity="Home">
      {LAUNCHER}</activity-alias>
  </application>
</manifest>"""


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def zipped(path, files):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def entries(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def shop(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    aapt = program("aapt")
    if not FRAMEWORK.exists():
        pytest.skip("android-framework-res is not installed")
    (manifest := folder / "AndroidManifest.xml").write_text(MANIFEST)
    run(aapt, "package", "-M", manifest, "-I", FRAMEWORK, "-F", folder / "raw.apk")
    run(program("zipalign"), "4", folder / "raw.apk", folder / "shop.apk")
    return folder / "shop.apk"


@pytest.fixture(scope="module")
def keystore(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "throwaway.p12"
    keytool = [program("keytool"), "-keystore", path, "-storepass", "throwaway", "-alias", "key"]
    run(*keytool, "-genkeypair", "-keyalg", "EC", "-dname", "CN=Test")
    run(*keytool, "-exportcert", "-file", path.with_suffix(".der"))
    return path


@pytest.fixture
def splits_of(tmp_path):
    def build(name, **options):
        write_app(tmp_path / name, AppOptions(splits=True, abis=("arm64-v8a", "x86"), **options))
        return sorted((tmp_path / name / "splits").iterdir())

    return build


def test_a_published_apk_reads_as_aapt_and_apksigner_describe_it(program):
    apk = read_apk(UIAUTOMATOR)

    badging = run(program("aapt"), "dump", "badging", UIAUTOMATOR)
    assert f"name='{apk.package}' versionCode='{apk.version_code}'" in badging
    assert f"versionName='{apk.version_name}'" in badging
    assert f"launchable-activity: name='{apk.launcher}'" in badging
    assert f"sdkVersion:'{apk.min_sdk}'" in badging
    certificates = run(program("apksigner"), "verify", "--print-certs", UIAUTOMATOR)
    assert list(apk.signers) == re.findall(r"certificate SHA-256 digest: (\w+)", certificates)
    assert (apk.debuggable, apk.minified) == (True, False)


@pytest.mark.skipif(not FRAMEWORK.exists(), reason="android-framework-res is not installed")
def test_an_apk_of_resources_alone_has_no_launcher_and_no_compiler():
    apk = read_build(FRAMEWORK)

    assert (apk.package, apk.launcher, apk.minified) == ("android", None, None)


def test_aliases_and_relative_names_count_and_disabled_activities_do_not(shop):
    apk = read_apk(shop)

    assert apk.launcher == "org.shop.ui.Icon"
    assert apk.activities == ("org.shop.Home", "org.shop.ui.Icon")
    assert [(it.runner, it.target) for it in apk.instrumentation] == [
        ("org.shop.test.Runner", "org.other")
    ]
    assert (apk.version_code, apk.min_sdk, apk.signers) == (None, 28, ())
    assert (apk.test_only, apk.debuggable) == (True, False)


def test_a_deep_link_finds_its_activity_by_scheme_and_host(shop):
    apk = read_apk(shop)

    assert apk.activity_for("https://www.shop.example/cart") == "org.shop.Home"
    for link in ("http://www.shop.example", "https://other.example", "https://["):
        assert apk.activity_for(link) is None


@pytest.mark.parametrize("scheme", [1, 2, 3])
def test_each_signature_scheme_gives_the_certificate(program, shop, keystore, scheme, tmp_path):
    schemes = [f"--v{n}-signing-enabled={str(n == scheme).lower()}" for n in (1, 2, 3, 4)]
    key = ["--ks", keystore, "--ks-pass", "pass:throwaway"]
    run(program("apksigner"), "sign", *key, *schemes, "--out", tmp_path / "signed.apk", shop)

    certificate = keystore.with_suffix(".der").read_bytes()
    assert read_apk(tmp_path / "signed.apk").signers == (hashlib.sha256(certificate).hexdigest(),)


@pytest.mark.parametrize(
    ("dex", "minified"),
    [
        (b'~~R8{"backend":"dex","version":"8.5"}\0', True),
        (b'~~R8{"compilation-mode":"release"}\0', True),
        (b'~~R8{"backend":"cf","version":"8.5"}\0~~D8{"backend":"dex","version":"8.5"}\0', False),
        (bytes(2**20 - 9) + b'~~R8{"backend":"dex","version":"8.5"}\0', True),
        (b"no marker", None),
    ],
    ids=["R8", "old R8", "D8 with a shrunk library", "across two chunks", "unknown"],
)
def test_the_compilers_marker_tells_whether_it_is_minified(dex, minified, tmp_path):
    write_app(tmp_path)
    files = entries(tmp_path / "app.apk") | {"classes.dex": b"", "classes2.dex": dex}

    assert read_apk(zipped(tmp_path / "other.apk", files)).minified is minified


def test_a_large_apk_is_never_held_in_memory(tmp_path):
    write_app(tmp_path)
    with ZipFile(tmp_path / "app.apk", "a") as archive:
        archive.writestr("classes2.dex", bytes(40 << 20))

    tracemalloc.start()
    read_apk(tmp_path / "app.apk")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 8 << 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello", "is not an APK"),
        (UIAUTOMATOR.read_bytes()[:100_000], "is truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>404</title>", "is an HTML page"),
        ({"BundleConfig.pb": b"", "base/manifest/AndroidManifest.xml": b""}, "bundletool"),
        ({"notes.txt": b""}, "no AndroidManifest.xml"),
        ({"AndroidManifest.xml": b"<manifest/>", "classes.jar": b""}, "AAR"),
        ({"AndroidManifest.xml": MANIFEST}, "not in Android's binary XML"),
        ({"AndroidManifest.xml": bytes(17 << 20)}, "is over 16 MB"),
        ({"inner.apk": b"hello"}, "inner.apk in upload.apk is not an APK"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_an_apk_is_named_for_what_it_is(content, message, tmp_path):
    path = tmp_path / "file"
    if isinstance(content, dict):
        zipped(path, content)
    else:
        path.write_bytes(content)

    with pytest.raises(BadInput, match=message) as refusal:
        read_build(path, "upload.apk")
    assert "upload.apk" in str(refusal.value)


def test_a_folder_and_a_missing_file_are_refused(tmp_path):
    with pytest.raises(BadInput, match="is a folder"):
        read_build(tmp_path)
    with pytest.raises(BadInput, match="does not exist"):
        read_build(tmp_path / "app.apk")


def test_a_damaged_entry_is_named(tmp_path):
    write_app(tmp_path)
    path = tmp_path / "app.apk"
    path.write_bytes(path.read_bytes().replace(b"open_chat", b"open_chaT"))

    with pytest.raises(BadInput, match=r"damaged: its entry 'assets/"):
        read_apk(path)


def test_damage_anywhere_is_read_or_refused_quietly(tmp_path, caplog):
    write_app(tmp_path)
    apk = (tmp_path / "app.apk").read_bytes()
    manifest = entries(tmp_path / "app.apk")["AndroidManifest.xml"]
    path = tmp_path / "damaged.apk"

    def damage(content, at, byte):
        at %= len(content)
        return content[:at] + bytes([byte]) + content[at + 1 :]

    @given(st.integers(1, 2500), st.integers(0, 255))
    def check(from_end, byte):
        path.write_bytes(damage(apk, -from_end, byte))
        with suppress(BadInput):
            assert read_build(path).package == "dev.pacegate.chat"
        with suppress(BadInput):
            read_build(zipped(path, {"AndroidManifest.xml": damage(manifest, -from_end, byte)}))

    check()
    assert not caplog.records


def test_a_zip_of_splits_has_the_bases_facts_and_the_abis_of_all(splits_of, tmp_path):
    pack_splits(splits_of("one"), tmp_path / "build.zip")

    build = read_build(tmp_path / "build.zip", "the build")

    assert (build.name, build.split, build.abis) == ("the build", None, ("arm64-v8a", "x86"))
    assert build.launcher == "dev.pacegate.chat.MainActivity"
    assert build.splits[0] == "base.apk"
    assert sorted(build.splits) == sorted(entries(tmp_path / "build.zip"))


def test_the_same_splits_pack_to_the_same_bytes_whatever_their_order_and_names(splits_of, tmp_path):
    pack_splits(splits_of("one"), tmp_path / "one.zip")
    renamed = [path.rename(tmp_path / f"{-n}.apk") for n, path in enumerate(splits_of("two"))]
    pack_splits(renamed[::-1], tmp_path / "two.zip")

    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"package": "org.other"}, "different packages"),
        ({"version_code": 2}, "different version codes"),
        ({"key": "other"}, "different signing keys"),
    ],
)
def test_splits_of_different_builds_are_refused(other, message, splits_of, tmp_path):
    mixed = [splits_of("one")[0], splits_of("two", **other)[1]]

    with pytest.raises(BadInput, match=message):
        pack_splits(mixed, tmp_path / "build.zip")
    with pytest.raises(BadInput, match=message):
        read_build(zipped(tmp_path / "build.zip", {it.name: it.read_bytes() for it in mixed}))


def test_an_incomplete_or_doubled_set_of_splits_is_refused(splits_of, tmp_path):
    base, *configs = splits_of("one")

    with pytest.raises(BadInput, match="cannot be installed alone"):
        read_build(configs[0])
    with pytest.raises(BadInput, match="needs its splits"):
        read_build(base)
    with pytest.raises(BadInput, match="no base APK"):
        pack_splits(configs, tmp_path / "build.zip")
    with pytest.raises(BadInput, match="2 base APKs"):
        pack_splits([base, base, *configs], tmp_path / "build.zip")
