import shutil
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from analysis.errors import BadInput
from analysis.models import Project
from devices.virtual.app.build import AppOptions
from devices.virtual.app.signing import sign
from scheduler.models import CommitBuild, Job
from scheduler.outbox.commit_state import CheckState
from web.models import AuditEntry


def test_a_skip_needs_no_build_and_its_status_names_the_reason(team, admin_client):
    request = team.propose(1, {"notes.md": 1})
    assert team.invoke(request, "--skip=docs only", "--wait", build=False).exit_code == 0
    check = team.check(request)
    assert check.state is CheckState.PASSED
    assert check.description == "Skipped, and not measured: docs only"
    assert not CommitBuild.objects.filter(commit=request.commit).exists()
    assert "docs only" in admin_client.get(f"/jobs/{Job.objects.last().pk}/").text


def test_a_skip_stores_the_build_that_it_is_given(team):
    team.submit(team.push({"app/A.kt": 30}), skip="a release bump")
    assert team.judge(team.propose(1, {"app/B.kt": 0})) == "unchanged"


def test_a_skip_clears_no_red_and_does_not_follow_its_change(team):
    request = team.propose(1, {"app/A.kt": 30})
    team.judge(request)
    assert team.invoke(request, "--skip=in a hurry", "--wait").exit_code == 3
    assert team.outcome(request) == "regressed"
    team.submit(team.propose(2, {"app/B.kt": 30}), skip="in a hurry")
    assert team.judge(team.enqueue(2)) == "regressed"


def test_a_project_can_forbid_skips(team, admin_client):
    admin_client.post("/projects/chat/settings/", {"no_verdict_blocks": "on"})
    assert not Project.objects.get().allows_skips
    assert AuditEntry.objects.filter(action="forbade skips").exists()
    with pytest.raises(BadInput, match="does not allow --skip"):
        team.invoke(team.propose(1, {"app/A.kt": 30}), "--skip=docs only")
    assert Job.objects.count() == CommitBuild.objects.count() == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--skip= "], "needs a reason"), (["--skip=docs", "--store"], "compares nothing")],
)
def test_a_skip_that_makes_no_sense_is_refused(new_team, options, words):
    with pytest.raises(BadInput, match=words):
        new_team.invoke(new_team.first, *options)


def test_a_skip_that_is_sent_again_is_one_job(ci):
    skip = {"before": None, "commit": "docs", "skip": "docs only", "key": "step-1"}
    assert ci.submit(**skip)["id"] == ci.offer(**skip).json()["id"]


@pytest.mark.parametrize(
    ("entry", "state"),
    [("META-INF/version-control-info.textproto", "finished"), ("META-INF/services/a.B", "queued")],
)
def test_builds_that_differ_only_in_their_commits_name_need_no_phone(ci, tmp_path, entry, state):
    sides = {side: shutil.copy(ci.builds["before"], tmp_path / f"{side}.apk") for side in ci.builds}
    for side, path in sides.items():
        with ZipFile(path, "a", ZIP_DEFLATED) as archive:
            archive.writestr(entry, f'revision: "{side}"')
        path.write_bytes(sign(path.read_bytes(), AppOptions().key))
    assert ci.submit(**sides)["state"] == state
