"""One adb server for all these tests, and a fresh phone for each."""

import os
import subprocess
from functools import cache

import adbutils
import pytest

from devices.virtual.app.build import write_app
from devices.virtual.app.options import AppOptions
from devices.virtual.lab import virtual_lab

adb_path = cache(adbutils.adb_path)


class Driver:
    """A virtual phone, and the stock adb client pointed at it."""

    def __init__(self, lab, phone):
        self.phone = phone
        self.client = adbutils.AdbClient(port=lab.port)
        self.device = self.client.device(phone.serial)
        self._environment = os.environ | lab.environment

    def adb(self, *arguments, stdin=b"", timeout=30):
        command = [adb_path(), "-s", self.phone.serial, *map(str, arguments)]
        return subprocess.run(
            command, env=self._environment, input=stdin, capture_output=True, timeout=timeout
        )

    def run(self, script):
        done = self.adb("shell", script)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def out(self, script):
        status, output, errors = self.run(script)
        assert (status, errors) == (0, "")
        return output.strip()

    def install(self, *apks):
        done = self.adb("install-multiple" if len(apks) > 1 else "install", *apks)
        return (done.stdout + done.stderr).decode()


@pytest.fixture(scope="module")
def shared_lab(adb_program):
    with virtual_lab([]) as lab:
        yield lab


@pytest.fixture
def plug_in(shared_lab):
    yield lambda model, seed=0: Driver(shared_lab, shared_lab.add(model, seed=seed))
    for phone in list(shared_lab.phones):
        shared_lab.remove(phone)


@pytest.fixture
def pixel4a(plug_in):
    return plug_in("pixel4a")


@pytest.fixture
def pixel6(plug_in):
    return plug_in("pixel6")


@pytest.fixture(scope="session")
def app_folder(tmp_path_factory):
    @cache
    def build(**options):
        folder = tmp_path_factory.mktemp("app")
        write_app(folder, AppOptions(**options))
        return folder

    return build
