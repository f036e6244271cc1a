import json
import os
import subprocess
import sys
import venv
from pathlib import Path

from tests.promises import breaks
from tests.promises.freeze import DEMO, RELEASES

CHECKOUT = Path(__file__).parent.parent


def test_the_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path, adb_program):
    def run(*command):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "uv", "build", "--wheel", "--out-dir", "dist", CHECKOUT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    venv.create(tmp_path / "env", with_pip=False)
    python = tmp_path / "env/bin/python"
    constraints = CHECKOUT / "constraints.txt"
    run(sys.executable, "-m", "uv", "pip", "install", "-p", python, "-c", constraints, wheel)

    printed = json.loads(run(tmp_path / "env/bin/pacegate", "demo", "--once", "--json"))
    jobs = printed["jobs"]

    assert [job["verdict"] for job in jobs] == ["unchanged", "regressed"]
    assert jobs[1]["metrics"][0]["scenario"] == "open_chat"
    for shapes in RELEASES.glob("*/shapes.json"):
        promised = json.loads(shapes.read_bytes())[DEMO]
        assert list(breaks.shape(promised, breaks.shape_of(printed))) == []
