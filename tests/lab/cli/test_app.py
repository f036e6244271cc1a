import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]


def test_help_imports_neither_django_nor_scipy():
    command = [sys.executable, "-X", "importtime", "-m", "lab", "--help"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
    }
    assert "typer" in imported
    assert imported.isdisjoint({"django", "scipy", "numpy", "adbutils"})


def test_a_name_that_the_terminal_cannot_show_does_not_lose_the_verdict(pacegate):
    for name, first in (("a.csv", 100), ("b.csv", 101)):
        rows = "".join(f"café,time,{first + step}\n" for step in range(5))
        (pacegate.folder / name).write_text("scenario,metric,value\n" + rows, encoding="utf-8")
    done = pacegate("compare", "a.csv", "b.csv", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "caf?" in done.stdout


def test_init_writes_a_suite_and_never_overwrites_one(rig, pacegate):
    app = rig.app() / "app.apk"
    assert "is a test APK" in pacegate("init", app.with_name("tests.apk")).stderr
    assert pacegate("init", app).returncode == 0
    assert pacegate("inspect", "pacegate.toml").returncode == 0
    again = pacegate("init", app)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)
