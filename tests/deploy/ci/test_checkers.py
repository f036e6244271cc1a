"""The templates, and the examples in docs/ci.md, before the checkers of their forges."""

import subprocess
import sys

import pytest
import yaml

from tests.conftest import CHECKOUT
from tests.forge_runners import ACTION, AZURE, CURL, GITLAB, SCRIPTS, TEMPLATES
from tests.manual.pages import blocks

WORKFLOW = TEMPLATES / "github-workflow.yml"


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("schema", "template", "heading"),
    [
        ("github-actions", CHECKOUT / "action.yml", None),
        ("gitlab-ci", TEMPLATES / "gitlab.yml", "GitLab"),
        ("azure-pipelines", TEMPLATES / "azure.yml", "Azure Pipelines"),
        ("circle-ci", TEMPLATES / "circleci.yml", None),
        ("buildkite", TEMPLATES / "buildkite.yml", None),
    ],
)
def test_a_template_and_its_example_fit_their_schema(tmp_path, schema, template, heading):
    files = [template]
    if heading:
        files.append(tmp_path / "example.yml")
        files[-1].write_text(blocks("ci.md", heading, "yaml")[0])
    dialect = ["--regex-variant=nonunicode"]
    if heading:
        dialect.append(f"--data-transform={schema}")
    check(sys.executable, "-m", "check_jsonschema", f"--builtin-schema={schema}", *dialect, *files)


def test_actionlint_accepts_the_workflow_its_inputs_and_the_actions_steps(tmp_path, program):
    """It reads an action's inputs only if that is local, and its steps only in a workflow."""
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    (tmp_path / "action.yml").write_text((CHECKOUT / "action.yml").read_text())
    assert "your-org/pacegate@main" in WORKFLOW.read_text()
    (workflows / "use.yml").write_text(WORKFLOW.read_text().replace("your-org/pacegate@main", "./"))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    check(program("actionlint"), f"-shellcheck={program('shellcheck')}", cwd=tmp_path)


def test_every_script_passes_shellcheck_and_has_no_input_pasted_into_it(tmp_path, program):
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    scripts += [*GITLAB["script"], AZURE["steps"][0]["bash"], CURL, *SCRIPTS.values()]
    assert not any("${{" in script for script in scripts)
    assert "$(" not in AZURE["steps"][0]["bash"], "Azure would paste a variable there"
    for number, script in enumerate(scripts):
        (tmp_path / f"{number}.sh").write_text(script)
    check(program("shellcheck"), "--shell=bash", *tmp_path.glob("*.sh"), *TEMPLATES.glob("*.sh"))
