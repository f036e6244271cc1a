"""Pacegate as it is installed, outside the checkout: from a wheel, and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab
from tests.checkout import Checkout
from tests.promises import breaks
from tests.promises.freeze import DEMO, RELEASES

pytestmark = pytest.mark.system

CHECKOUT = Path(__file__).parent.parent
PACKAGES = ("lab", "web", "scheduler", "devices", "analysis")
UV = sys.executable, "-m", "uv"


def run(folder, *command, more_env=()):
    unwanted = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
    env = {name: value for name, value in os.environ.items() if name not in unwanted}
    env.update(more_env)
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files(folder, *parts):
    paths = (path for part in parts for path in (folder / part).rglob("*"))
    return {
        path.relative_to(folder): path.read_bytes()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def source(program, tmp_path_factory):
    """The working tree as a repository, since a git URL gives only what is committed."""
    program("git")
    checkout = Checkout(tmp_path_factory.mktemp("source"))
    for name in (*PACKAGES, "deploy"):
        litter = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(CHECKOUT / name, checkout.folder / name, ignore=litter)
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, checkout.folder)
    checkout.git("add", ".")
    checkout.commit("The working tree")
    return checkout.folder


def test_the_wheel_and_a_git_url_install_one_whole_product(source, tmp_path, adb_program):
    """One test, since each worker that took a part of it would have to install again."""
    run(tmp_path, *UV, "build", "--wheel", "--out-dir", "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    run(tmp_path, *UV, "venv", "--python", sys.executable, "env")
    install = *UV, "pip", "install", "--python", "env"
    run(tmp_path, *install, "--constraint", CHECKOUT / "constraints.txt", wheel)
    run(tmp_path, *install, "--no-deps", "--target", "from-git", f"git+{source.as_uri()}")

    (site,) = tmp_path.glob("env/lib/*/site-packages")
    installed = files(site, *PACKAGES)
    assert {".html", ".css", ".js", ".svg", ".java"} <= {path.suffix for path in installed}
    assert [it for it, data in files(source, *PACKAGES).items() if installed.get(it) != data] == []
    # The same bytes, so what runs below runs from either.
    assert files(tmp_path / "from-git", *PACKAGES) == installed

    pacegate = tmp_path / "env/bin/pacegate"
    (tmp_path / "app").mkdir()
    run(tmp_path, pacegate, "harness", "app")
    assert files(tmp_path / "app/src/main/java", ".") == files(source / "deploy/android/src", ".")
    assert "-keep" in (tmp_path / "app/pacegate-rules.pro").read_text()

    write_app(tmp_path / "old")
    write_app(tmp_path / "new", AppOptions(version_code=2))
    (tmp_path / "open.yaml").write_text("appId: dev.pacegate.chat\n---\n- launchApp\n- tapOn: Feed")
    with virtual_lab(["pixel6"]) as lab:
        command = "run", "--before=old/app.apk", "--after=new/app.apk", "--journey=open.yaml"
        env = lab.environment | {"PACEGATE_HOME": str(tmp_path / "home")}
        assert "step:tapOn Feed" in run(tmp_path, pacegate, *command, more_env=env)

    printed = json.loads(run(tmp_path, pacegate, "demo", "--once", "--json"))
    jobs = printed["jobs"]
    assert [job["verdict"] for job in jobs] == ["unchanged", "regressed"]
    assert jobs[1]["metrics"][0]["scenario"] == "open_chat"
    assert "step:tapOn Send" in {metric["metric"] for metric in jobs[0]["metrics"]}
    assert all(phone["mock_server"] for job in jobs for phone in job["conditions"])
    for shapes in RELEASES.glob("*/shapes.json"):
        shape = json.loads(shapes.read_bytes())[DEMO]
        # Which stabilising steps there are depends on the phone that happens to take the job.
        promised = {path: types for path, types in shape.items() if ".steps." not in path}
        assert list(breaks.shape(promised, breaks.shape_of(printed))) == []
