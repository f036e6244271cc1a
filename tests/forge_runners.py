"""Runs a CI template's scripts as its forge would for a pull request, and reads what it shows."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.conftest import CHECKOUT
from tests.manual.pages import blocks

TEMPLATES = CHECKOUT / "deploy/ci"
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
GITLAB = yaml.safe_load((TEMPLATES / "gitlab.yml").read_text())[".pacegate"]
AZURE = yaml.safe_load((TEMPLATES / "azure.yml").read_text())
BITRISE = yaml.safe_load((TEMPLATES / "bitrise.yml").read_text())["workflows"]["pacegate"]
CIRCLECI = yaml.safe_load((TEMPLATES / "circleci.yml").read_text())["jobs"]["pacegate"]
[BUILDKITE] = yaml.safe_load((TEMPLATES / "buildkite.yml").read_text())["steps"]
JENKINSFILE = (TEMPLATES / "Jenkinsfile").read_text()
SCRIPTS = {
    "jenkins": re.search("sh '''(.*?)'''", JENKINSFILE, re.S)[1],
    "bitrise": BITRISE["steps"][3]["script@1"]["inputs"][0]["content"],
    "circleci": CIRCLECI["steps"][2]["run"]["command"],
    "buildkite": BUILDKITE["command"].replace("$$", "$"),
}
[CURL] = blocks("ci.md", "curl", "bash")

COMMIT, BASE, PR = "c" * 40, "b" * 40, 7
BRANCH = '@team/it\'s-$(date)-`date`;"quoted"'


@dataclass
class Shown:
    result: str
    log: str
    summary: str = ""


def _bash(script, folder, variables):
    installed = {"PACEGATE_COMMAND": str(Path(sys.executable).with_name("pacegate"))}
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=installed | os.environ | {"PYTHONPATH": str(CHECKOUT)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=60,
    )


def _filled(env, inputs):
    def fill(text):
        return re.sub(r"\$\{\{ \w+\.(\S+) \}\}", lambda found: str(inputs.get(found[1], "")), text)

    return {name: fill(text) for name, text in env.items()}


def _shown(done, warns, summary=None):
    result = "warning" if warns else "failed" if done.returncode else "passed"
    text = summary.read_text(encoding="utf-8") if summary and summary.exists() else ""
    return Shown(result, done.stdout, text)


def github(folder, inputs):
    pull = {"number": PR, "head": {"sha": COMMIT, "ref": BRANCH}, "base": {"sha": BASE}}
    (folder / "event.json").write_text(json.dumps({"pull_request": pull}))
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": inputs["repository"],
        "GITHUB_EVENT_PATH": str(folder / "event.json"),
        "GITHUB_REF": f"refs/pull/{PR}/merge",
        "GITHUB_SHA": "d" * 40,
        "GITHUB_STEP_SUMMARY": str(folder / "step-summary"),
        "RUNNER_TEMP": str(folder),
    }
    inputs = {
        name: inputs.get(name, it.get("default", "")) for name, it in ACTION["inputs"].items()
    }
    for step in (step for step in ACTION["runs"]["steps"] if "run" in step):
        done = _bash(step["run"], folder, variables | _filled(step["env"], inputs))
        if done.returncode:
            break
    warns = not done.returncode and "\n::warning " in done.stdout
    return _shown(done, warns, folder / "step-summary")


def gitlab(folder, inputs):
    variables = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": COMMIT,
        "CI_MERGE_REQUEST_IID": str(PR),
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": BASE,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": BRANCH,
    }
    variables |= GITLAB["variables"] | {f"PACEGATE_{k.upper()}": v for k, v in inputs.items()}
    done = _bash("\n".join(GITLAB["script"]), folder, variables)
    warns = done.returncode in GITLAB["allow_failure"]["exit_codes"]
    return _shown(done, warns, folder / variables["PACEGATE_OUT"] / "summary.md")


def azure(folder, inputs):
    variables = {
        "TF_BUILD": "True",
        "AGENT_TEMPDIRECTORY": str(folder),
        "BUILD_SOURCEVERSION": "d" * 40,
        "SYSTEM_PULLREQUEST_PULLREQUESTID": str(PR),
        "SYSTEM_PULLREQUEST_SOURCEBRANCH": f"refs/heads/{BRANCH}",
        "SYSTEM_PULLREQUEST_SOURCECOMMITID": COMMIT,
    }
    # Azure names no commit of the target, and this folder has no merge to read it from.
    inputs = inputs | {"options": f"{inputs['options']}\n--base={BASE}"}
    inputs = {it["name"]: inputs.get(it["name"], it.get("default")) for it in AZURE["parameters"]}
    step = AZURE["steps"][0]
    done = _bash(step["bash"], folder, variables | _filled(step["env"], inputs))
    warns = not done.returncode and "\n##vso[task.logissue type=warning]" in done.stdout
    upload = re.search(r"^##vso\[task\.uploadsummary\](/.*)", done.stdout, re.M)
    return _shown(done, warns, upload and Path(upload[1]))


def _recipe(service, folder, inputs, own, variables):
    """Runs a recipe with a user's values in place of its `own`. No clone here could give a base."""
    inputs = inputs | {"options": f"{inputs.get('options', '')}\n--base={BASE}"}
    given = {f"PACEGATE_{name.upper()}": value for name, value in inputs.items()}
    assert {f"PACEGATE_{it}" for it in ("URL", "REPOSITORY", "PROJECT", "AFTER")} <= own.keys()
    (folder / "gradlew").symlink_to(shutil.which("true"))
    variables = own | given | variables | {"TMPDIR": str(folder)}
    done = _bash(SCRIPTS[service], folder, variables)
    warns = not done.returncode and "\nwarning: Pacegate has no verdict" in f"\n{done.stdout}"
    return _shown(done, warns, folder / "pacegate-report/summary.md")


def jenkins(folder, inputs):
    own = dict(re.findall(r"(PACEGATE_\w+) = '(.*)'", JENKINSFILE))
    variables = {"BUILD_TAG": "jenkins-chat-1", "GIT_COMMIT": COMMIT, "CHANGE_ID": str(PR)}
    return _recipe("jenkins", folder, inputs, own, variables | {"CHANGE_BRANCH": BRANCH})


def bitrise(folder, inputs):
    own = {
        name: value.replace("$BITRISE_DEPLOY_DIR", str(folder))
        for entry in BITRISE["envs"]
        for name, value in entry.items()
    }
    variables = {"BITRISE_IO": "true", "BITRISE_GIT_COMMIT": COMMIT, "BITRISE_GIT_BRANCH": BRANCH}
    return _recipe("bitrise", folder, inputs, own, variables | {"BITRISE_PULL_REQUEST": str(PR)})


def circleci(folder, inputs):
    variables = {"CIRCLECI": "true", "CIRCLE_SHA1": COMMIT, "CIRCLE_BRANCH": BRANCH}
    variables["CIRCLE_PULL_REQUEST"] = f"https://github.com/acme/chat/pull/{PR}"
    return _recipe("circleci", folder, inputs, CIRCLECI["environment"], variables)


def buildkite(folder, inputs):
    variables = {"BUILDKITE": "true", "BUILDKITE_COMMIT": COMMIT, "BUILDKITE_BRANCH": BRANCH}
    variables["BUILDKITE_PULL_REQUEST"] = str(PR)
    return _recipe("buildkite", folder, inputs, BUILDKITE["env"], variables)


def curl(folder, inputs):
    variables = {"PACEGATE_URL": inputs["url"], "PACEGATE_TOKEN": inputs["token"], "NO_PROXY": "*"}
    variables |= {"COMMIT": COMMIT, "BASE": BASE, "BRANCH": BRANCH, "PR": str(PR), "POLL_S": "0.1"}
    done = _bash(CURL, folder, variables)
    return _shown(done, done.returncode == 3)
