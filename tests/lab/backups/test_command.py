"""What `pacegate backup` tells a scheduled job, which reads only its exit code."""

import json
import shutil

import pytest
from django.utils import timezone
from typer.testing import CliRunner

from analysis.errors import BadInput
from lab.backups.archive import verify
from lab.backups.save import save_backup
from lab.cli import build_app
from scheduler.models import Attempt, Build, Job
from scheduler.storage.files import stored_path
from tests.callers import measured, zipped


@pytest.fixture
def back_up(ci, monkeypatch, tmp_path):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    ci.submit()

    def run():
        words = ["backup", str(tmp_path / "lab.tar"), "--json"]
        done = CliRunner().invoke(build_app("backup"), words, catch_exceptions=False)
        verify(tmp_path / "lab.tar")
        return done.exit_code, " ".join(json.loads(done.stdout)["problems"])

    return run


def test_a_whole_backup_exits_with_0(back_up):
    assert back_up() == (0, "")


def test_a_folder_that_is_missing_does_not_become_the_files_name(tmp_path):
    words = ["backup", f"{tmp_path}/unmounted/"]
    with pytest.raises(BadInput, match="no folder"):
        CliRunner().invoke(build_app("backup"), words, catch_exceptions=False)


def test_a_backup_without_its_builds_is_written_and_exits_with_1(back_up, settings):
    shutil.rmtree(settings.FILES_FOLDER)
    code, problems = back_up()
    assert (code, "lacks 2 of the lab's builds" in problems) == (1, True)


def test_a_backup_with_a_damaged_file_exits_with_1(back_up):
    sha256 = Build.objects.first().sha256
    stored_path(sha256).write_text("Overwritten.")
    code, problems = back_up()
    assert (code, f"{sha256} is damaged" in problems) == (1, True)


def test_a_build_that_retention_removes_meanwhile_is_not_missed(ci, tmp_path):
    ci.submit()
    damaged, expired = Build.objects.all()
    stored_path(damaged.sha256).write_text("So that the backup speaks up after its snapshot.")
    stored_path(expired.sha256).unlink()
    heard = []

    def record_the_removal(warning):
        heard.append(warning)
        Build.objects.filter(pk=expired.pk).update(removed_at=timezone.now())

    save_backup(tmp_path / "lab.tar", timezone.now(), record_the_removal)
    assert ["is damaged" in warning for warning in heard] == [True]


def run(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False)


def test_each_kind_of_lost_file_is_named_until_it_is_given_up(back_up, agent, tmp_path):
    agent.hand_in(agent.take(), measured(), zipped({"logcat.txt": "Started."}))
    evidence = Attempt.objects.get().evidence
    stored_path(evidence).unlink()
    mapping, mocks, traces = (digit * 64 for digit in "123")
    Build.objects.update(mapping=mapping)
    work = Job.objects.get().work_json | {"mocks": mocks}
    Job.objects.update(work_json=work, backend_traces={traces: 1})
    code, problems = back_up()
    assert code == 1
    for kind in ("evidence files", "R8 mappings", "mocks", "backend traces"):
        assert f"1 of the lab's {kind}" in problems
    checked = run("restore", "--check", "--json", tmp_path / "lab.tar")
    lost = json.loads(checked.stdout)["missing"]
    assert (checked.exit_code, set(lost)) == (1, {evidence, mapping, mocks, traces})

    with pytest.raises(BadInput, match="names no lost or damaged file"):
        run("storage", "forget", Build.objects.first().sha256)
    run("storage", "forget", *lost)
    (tmp_path / "lab.tar").unlink()
    assert back_up() == (0, "")
