"""From a virtual phone's profiles to the pull request's comment and the job's page."""

import re
import shutil
from pathlib import Path

from tests.destinations import GitHub
from tests.rig import COLD_START, EXPLAINED

COMMIT = "a" * 40


def test_an_app_with_no_spans_has_its_slow_method_named_in_the_comment(
    rig, ci, agent, connect, deliver, sweep_after, admin_client
):
    github, virtual = connect(GitHub), rig.lab.add("unrooted")
    github.pushes.append(COMMIT)
    as_found = virtual.snapshot()
    sides = {"spans": False}, {"spans": False, "slow": {"cold_start": 25}}
    with rig.inputs(EXPLAINED + COLD_START, *sides, tests=False) as inputs:
        result = rig.attempt(rig.drive(virtual), inputs)
    evidence = Path(shutil.make_archive(rig.folder / "packed", "zip", rig.evidence))

    job = ci.submit(commit=COMMIT, branch="topic", pr=5, suite=("suite.toml", COLD_START.encode()))
    agent.finish(result, evidence.read_bytes())
    sweep_after(0)
    deliver()

    [comment] = github.ours
    [explained] = ci.get(f"jobs/{job['id']}/explanation/").json()["scenarios"]
    assert re.search(r"slower: the main thread .* more in ChatList\.bind", comment["body"])
    assert "No suspect" not in comment["body"]
    assert not explained["blame"]["suspects"]
    assert explained["methods"]["measured_iterations"] == 10
    assert "Differential flame graph" in admin_client.get(f"/jobs/{job['id']}/").text
    assert virtual.snapshot() == as_found
