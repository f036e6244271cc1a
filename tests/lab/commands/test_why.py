"""What changed and why, as the user of `run` meets it."""

import json

from tests.rig import scenario


def test_run_fails_on_a_gating_deviation_and_says_what_else_changed(rig, pacegate):
    rig.lab.add("pixel4a")
    pacegate.env |= rig.lab.environment
    changes = "--duplicate-request", "open_chat", "--behaviour-change", "open_chat"
    assert pacegate("virtual", "app", "after", *changes).returncode == 0
    (pacegate.folder / "suite.toml").write_text(scenario("open_chat") + "[behaviour]\ngate = true")
    (pacegate.folder / "mapping.txt").write_text("app.Clock -> UserApi.get:\n")
    done = pacegate(
        *("run", "--before", rig.app() / "app.apk", "--after", "after/app.apk"),
        *("--tests", "after/tests.apk", "--suite", "suite.toml"),
        *("--before-mapping", "mapping.txt", "--after-mapping", "mapping.txt"),
    )
    said = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert said.startswith("FAILED: open_chat failed on after: Timestamps.format now returns")
    assert "now calls GET /users/{id} twice, not once" in said
    explanation = json.loads((pacegate.folder / "pacegate-report/explanation.json").read_text())
    assert "app.Clock" in explanation["scenarios"][0]["traces"]["changes"][0]["path"]
