"""The package manager: what is installed, and why an install is refused."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from random import Random

from analysis.errors import BadInput
from analysis.formats.apk import Apk
from devices.virtual.app.runtime import VirtualApp, load_app
from devices.virtual.app.script import AppScript
from devices.virtual.system.files import SHARED_STORAGE, Directory, File, FileSystem
from devices.virtual.system.process import FIRST_APP_UID, SYSTEM_UID
from devices.virtual.system.properties import ABIS

SETTINGS = "com.android.settings"
TERMUX = "com.termux"
TERMUX_UID = FIRST_APP_UID + 190
APP_CONTEXT = "PCL[]"
_INSTALL_NOISE = 0.01


class InstallFailure(Exception):
    """The text that `pm` prints inside `Failure [...]`."""


@dataclass
class Package:
    app: VirtualApp
    uid: int
    paths: list[str]
    slowness: float  # Each install lays the code out anew, and so runs a little differently.
    compiler_filter: str = "verify"
    compile_reason: str = "install"
    compiled_context: str = APP_CONTEXT
    """The class path for which its code was compiled."""
    has_profile: bool = False
    data: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.app.apk.package


def own_folders(package: str) -> list[str]:
    shared = [f"{SHARED_STORAGE}/Android/{kind}/{package}" for kind in ("data", "media")]
    return [f"/data/data/{package}", *shared]


class Packages:
    def __init__(self, files: FileSystem, sdk: int, random: Random) -> None:
        self.installed = {SETTINGS: _settings_app()}
        self.preinstalled = {"android": 1000, "com.android.shell": 2000}  # Their uids.
        self.sessions: dict[int, tuple[frozenset[str], dict[str, bytes]]] = {}  # Flags and APKs.
        self.next_install_fails = False
        self._files, self._sdk, self._random = files, sdk, random
        self._last_uid = FIRST_APP_UID + 200

    def uids(self) -> dict[str, int]:
        return self.preinstalled | {name: it.uid for name, it in self.installed.items()}

    def install(self, contents: Sequence[bytes], flags: frozenset[str]) -> Package:
        if self._files.full:
            raise InstallFailure("INSTALL_FAILED_INSUFFICIENT_STORAGE: Failed to allocate space")
        if self.next_install_fails:
            self.next_install_fails = False
            raise InstallFailure("INSTALL_FAILED_INTERNAL_ERROR: Session relinquished")
        apps = [_parse(content) for content in contents]
        base = _base_of(apps)
        self._check_fit([app.apk for app in apps], base.apk, flags)
        name, old = base.apk.package, self.installed.get(base.apk.package)
        if old:
            _check_update(old.app.apk, base.apk, flags)
        self._last_uid += old is None
        folder = f"/data/app/{name}-1"
        paths = [f"{folder}/{_file_name(app.apk)}" for app in apps]
        slowness = self._random.lognormvariate(0, _INSTALL_NOISE)
        package = Package(base, old.uid if old else self._last_uid, sorted(paths), slowness)
        self._files.discard(folder)
        for path, content in zip(paths, contents, strict=True):
            self._files.mount(path, File(content))
        if old:
            package.data = old.data
        else:
            self.clear(package)
        self.installed[name] = package
        return package

    def clear(self, package: Package) -> None:
        package.data.clear()
        for folder in own_folders(package.name):
            self._files.discard(folder)
        self._files.mount(f"/data/data/{package.name}", Directory(owner=package.uid, mode=0o700))

    def reinstall(self, package: Package) -> None:
        """Gives it the new uid and the empty data that an uninstall and an install would."""
        self._last_uid += 1
        package.uid = self._last_uid
        self.clear(package)

    def uninstall(self, name: str) -> None:
        del self.installed[name]
        for folder in (f"/data/app/{name}-1", *own_folders(name)):
            self._files.discard(folder)

    def _check_fit(self, apks: list[Apk], base: Apk, flags: frozenset[str]) -> None:
        if base.min_sdk > self._sdk:
            raise InstallFailure(
                f"INSTALL_FAILED_OLDER_SDK: Requires newer sdk version #{base.min_sdk} "
                f"(current version is #{self._sdk})"
            )
        if not all(apk.signers for apk in apks):
            raise InstallFailure(
                "INSTALL_PARSE_FAILED_NO_CERTIFICATES: Failed to collect certificates from base.apk"
            )
        if base.test_only and "-t" not in flags:
            raise InstallFailure("INSTALL_FAILED_TEST_ONLY: Failed to install test-only apk.")
        abis = {abi for apk in apks for abi in apk.abis}
        if abis and abis.isdisjoint(ABIS):
            raise InstallFailure(
                "INSTALL_FAILED_NO_MATCHING_ABIS: Failed to extract native libraries, res=-113"
            )


def _settings_app() -> Package:
    launcher = f"{SETTINGS}.Settings"
    apk = Apk(name="Settings", package=SETTINGS, launcher=launcher, activities=(launcher,))
    paths = ["/system_ext/priv-app/Settings/Settings.apk"]
    return Package(VirtualApp(apk, AppScript()), SYSTEM_UID, paths, 1.0, "speed", "prebuilt")


@lru_cache(maxsize=16)
def _parse(content: bytes) -> VirtualApp:
    with tempfile.TemporaryDirectory(prefix="pacegate-apk-") as folder:
        path = Path(folder, "base.apk")
        path.write_bytes(content)
        try:
            return load_app(path)
        except BadInput:
            raise InstallFailure("INSTALL_PARSE_FAILED_NOT_APK: Failed to parse base.apk") from None


def _file_name(apk: Apk) -> str:
    return f"split_{apk.split}.apk" if apk.split else "base.apk"


def _base_of(apps: list[VirtualApp]) -> VirtualApp:
    base = next((app for app in apps if not app.apk.split), None)
    if base is None:
        raise InstallFailure("INSTALL_FAILED_INVALID_APK: Full install must include a base package")
    if base.apk.needs_splits and len(apps) == 1:
        raise InstallFailure(f"INSTALL_FAILED_MISSING_SPLIT: Missing split for {base.apk.package}")
    if len({app.apk.split for app in apps}) < len(apps):
        raise InstallFailure("INSTALL_FAILED_INVALID_APK: Split was defined multiple times")
    if len({(app.apk.package, app.apk.version_code) for app in apps}) > 1:
        raise InstallFailure("INSTALL_FAILED_INVALID_APK: Package or version code inconsistent")
    if any(app.apk.signers != base.apk.signers for app in apps):
        raise InstallFailure("INSTALL_FAILED_INVALID_APK: Signatures are inconsistent")
    return base


def _check_update(old: Apk, new: Apk, flags: frozenset[str]) -> None:
    if (new.version_code or 0) < (old.version_code or 0) and not ("-d" in flags and old.debuggable):
        raise InstallFailure(
            f"INSTALL_FAILED_VERSION_DOWNGRADE: Downgrade detected: Update version code "
            f"{new.version_code} is older than current {old.version_code}"
        )
    if new.signers != old.signers:
        raise InstallFailure(
            f"INSTALL_FAILED_UPDATE_INCOMPATIBLE: Existing package {new.package} signatures do "
            "not match newer version; ignoring!"
        )
