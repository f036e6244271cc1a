"""Runs a CI template's scripts as its forge would for a pull request, and reads what it shows."""

import json
import os
import re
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
        env=os.environ | installed | {"PYTHONPATH": str(CHECKOUT)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=60,
    )


def _filled(env, inputs):
    def fill(text):
        return re.sub(r"\$\{\{ \w+\.(\S+) \}\}", lambda found: inputs.get(found[1], ""), text)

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


def curl(folder, inputs):
    variables = {"PACEGATE_URL": inputs["url"], "PACEGATE_TOKEN": inputs["token"], "NO_PROXY": "*"}
    variables |= {"COMMIT": COMMIT, "BASE": BASE, "BRANCH": BRANCH, "PR": str(PR), "POLL_S": "0.1"}
    done = _bash(CURL, folder, variables)
    return _shown(done, done.returncode == 3)
