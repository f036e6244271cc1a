"""`inspect`, `init`, `run` and `submit` on Maestro flows, up to the point of using a phone."""

import json
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from analysis.errors import BadInput
from devices.suite.reader import read_suite
from devices.virtual.app.build import AppOptions, write_app
from lab.cli import build_app
from lab.cli.job_inputs import job_inputs
from scheduler.jobs.spec import JobSpec

APP = AppOptions().package
HEADER = f"appId: {APP}\n---\n"
FLOWS = {
    ".maestro/open chat.yaml": HEADER + "- runFlow: ../shared/login.yml\n- tapOn: Chats",
    ".maestro/secret.yaml": HEADER + "- inputText: ${PASSWORD}",
    ".maestro/scripted.yaml": HEADER + "- back\n- runScript: a.js\n- runFlow: gone.yaml",
    ".maestro/other.yaml": "appId: com.example.other\n---\n- launchApp",
    ".maestro/wipe.yaml": HEADER + "- launchApp\n- clearState: com.example.other",
    ".maestro/config.yaml": "flows: ['*']",
    "shared/login.yml": HEADER + "- launchApp\n- inputText: me",
    "node_modules/library/flow.yaml": HEADER + "- launchApp",
}


@pytest.fixture(scope="module")
def apk(tmp_path_factory):
    write_app(folder := tmp_path_factory.mktemp("app"), AppOptions())
    return folder / "app.apk"


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    for name, text in FLOWS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def run(command, *arguments):
    words = [command, *map(str, arguments)]
    return CliRunner().invoke(build_app(command), words, catch_exceptions=False)


def test_inspect_lists_the_steps_or_what_cannot_be_run():
    assert "runFlow login.yml" in run("inspect", ".maestro/open chat.yaml").stdout
    result = run("inspect", ".maestro/scripted.yaml", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["kind"], found["app"], found["steps"]) == (0, "journey", APP, 3)
    assert found["unsupported"] == ["runScript", "runFlow"]
    assert [it["line"] for it in found["problems"]] == [4, 5]


def test_init_switches_on_the_flows_that_can_be_run_and_says_why_not_the_rest(apk):
    run("init", apk)
    scenarios = read_suite(Path("pacegate.toml")).scenarios
    assert {name: it.journey for name, it in scenarios.items()} == {
        "cold_start": None,
        "open_chat": ".maestro/open chat.yaml",
    }
    text = Path("pacegate.toml").read_text()
    for words in ("needs MAESTRO_PASSWORD", "line 4: `runScript`", '# setup = "shared/login.yml"'):
        assert words in text


def test_a_flow_needs_no_suite_and_takes_its_sub_flows_along(apk):
    with job_inputs(JobSpec(suite=Path(".maestro/open chat.yaml")), [apk], [apk]) as inputs:
        assert list(inputs.work.suite.scenarios) == ["open_chat"]
        with zipfile.ZipFile(inputs.spec.flows) as packed:
            assert packed.namelist() == [".maestro/open chat.yaml", "shared/login.yml"]


@pytest.mark.parametrize(
    ("command", "flow", "message"),
    [
        (
            "run",
            "scripted",
            r"scripted.yaml, line 4: `runScript`.*\n.*line 5: .*gone.yaml does not",
        ),
        ("submit", "scripted", "scripted.yaml, line 4: `runScript`"),
        ("submit", "other", f"is a flow of com.example.other, but the build is {APP}"),
        ("run", "wipe", "wipe.yaml, line 4: `clearState` would change com.example.other"),
        ("run", "secret", "secret.yaml, line 3: a variable is not set. Set MAESTRO_PASSWORD"),
    ],
)
def test_a_flow_that_cannot_be_run_is_refused_before_a_phone_or_a_server_is_sought(
    apk, command, flow, message
):
    project = ["--project", "chat"] if command == "submit" else []
    with pytest.raises(BadInput, match=message):
        run(
            command, *project, "--before", apk, "--after", apk, "--journey", f".maestro/{flow}.yaml"
        )


@pytest.mark.parametrize("text", ['env = "A=hunter2"', '[scenarios.a]\nenv = ["A=hunter2"]'])
def test_a_miswritten_env_is_not_quoted(text):
    Path("pacegate.toml").write_text(text)
    with pytest.raises(BadInput, match="env should be a table") as refused:
        read_suite(Path("pacegate.toml"))
    assert "hunter2" not in str(refused.value)
