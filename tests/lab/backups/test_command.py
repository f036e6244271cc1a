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
from scheduler.models import Build
from scheduler.storage.files import stored_path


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
