"""Imports, retention and backups of field samples."""

import gzip
import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.models import Sum
from django.utils import timezone
from typer.testing import CliRunner

from analysis.errors import BadInput
from analysis.field.files import FieldFile
from analysis.field.samples import FieldSample
from analysis.models import Project
from lab.backups.archive import verify
from lab.backups.restore import restore_backup
from lab.backups.save import save_backup
from lab.commands.field import group
from scheduler.field.imports import import_field_file
from scheduler.models import FieldAlert, FieldImport, FieldName, Rollout, WeeklySketch
from scheduler.storage.retention import apply_retention
from tests.field import slow_release, store, used

CSV = "scenario,value,version,device_model\nopen_chat,200,1.0,Pixel 7\nsend,90,1.0,Pixel 7\n"


@pytest.fixture
def project(ci):
    return Project.objects.get()


def total():
    return WeeklySketch.objects.aggregate(total=Sum("samples"))["total"]


def test_the_command_sends_a_file_once_however_it_is_saved(ci, live_server, tmp_path):
    token = ci.headers["Authorization"].removeprefix("Bearer ")

    def imported(name, content, project="chat"):
        (tmp_path / name).write_bytes(content)
        words = ["import", str(tmp_path / name), "--project", project, "--json"]
        env = {"PACEGATE_URL": live_server.url, "PACEGATE_TOKEN": token}
        return json.loads(CliRunner().invoke(group, words, env=env, catch_exceptions=False).stdout)

    first = imported("a.csv", f"{CSV}GET /users/42,5,1.0,Pixel 7\nsend,,1.0,Pixel 7\n".encode())
    assert (first["stored"], first["scenarios"]) == (2, ["open_chat", "send"])
    assert ["lacks its" in first["left_out"][0], "an id" in first["left_out"][1]] == [True, True]
    heading, *rows = f"{CSV}GET /users/42,5,1.0,Pixel 7".splitlines()
    again = imported("b.csv.gz", gzip.compress("\r\n".join([heading, *rows[::-1]]).encode()))
    assert (again["stored"], again["already_stored"], total()) == (0, 2, 2)
    with pytest.raises(BadInput, match="not mail"):
        imported("a.csv", CSV.encode(), "mail")
    assert (
        Project.objects.get().audit_entries.filter(action="imported 2 field samples").count() == 1
    )


@pytest.mark.one_database
@pytest.mark.system
def test_on_the_server_the_command_needs_no_address(pacegate):
    (pacegate.folder / "a.csv").write_text(CSV)
    pacegate.with_tables()("token", "create", "--project", "chat")
    done = pacegate("field", "import", "a.csv", "--project", "chat", env={"PACEGATE_URL": ""})
    assert (done.returncode, done.stdout) == (0, "Stored 2 samples in chat.\n"), done.stderr


def test_an_import_that_was_cut_off_resumes_on_another_day(project):
    samples = [FieldSample(scenario="a", value=1, device_model=f"M{n}") for n in range(700)]
    file, today, parts = FieldFile(samples, ()), timezone.localdate(), []

    def fail_second_part(execute, sql, *rest):
        if (
            sql.startswith('UPDATE "scheduler_fieldimport"')
            and parts.append(sql) is None
            and parts[1:]
        ):
            raise OperationalError("database is locked")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_second_part), pytest.raises(OperationalError):
        import_field_file(project, file, today)
    done = import_field_file(project, file, today + timedelta(days=1))
    assert (done.already_stored, done.stored, total()) == (500, 200, 700)
    assert set(WeeklySketch.objects.values_list("week", flat=True)) == {today}


def test_the_days_of_a_week_share_their_rows(project):
    first = timezone.now() - timedelta(days=10)
    store(project, *(used("1.0", each=1, time=first + timedelta(days=it)) for it in range(8)))
    rows = WeeklySketch.objects.filter(device_model="Slow").order_by("week")
    assert [it.samples for it in rows] == [7, 1]


def test_samples_that_retention_would_remove_are_refused_with_the_setting(project):
    old = used("1.0", each=1, time=timezone.now() - timedelta(days=91))
    with pytest.raises(BadInput, match=r"3 samples .* PACEGATE_KEEP_FIELD_DAYS"):
        store(project, old)


def test_retention_removes_old_weeks_and_keeps_what_alerted(project, settings, client, admin_user):
    alert, now = slow_release(project, "open_chat"), timezone.now()
    store(project, used("3.0", each=1, scenario="send"), now=now + timedelta(days=7))
    settings.KEEP_FIELD_DAYS = 0
    apply_retention(now + timedelta(days=900))
    settings.KEEP_FIELD_DAYS = 90
    apply_retention(now + timedelta(days=96))
    assert total() == 1203
    apply_retention(now + timedelta(days=97))
    assert (total(), FieldImport.objects.count()) == (3, 1)
    names = FieldName.objects.exclude(kind="phone").values_list("name", flat=True)
    assert set(names) == {"2.0", "3.0", "send"}
    client.force_login(admin_user)
    assert "From 1.0 to 2.0" in client.get(f"/rollouts/{alert.rollout_id}/").text


@pytest.mark.system
def test_a_backup_brings_the_field_back_and_it_goes_on(project, tmp_path):
    def rows():
        return [
            list(it.objects.order_by("pk").values()) for it in (WeeklySketch, Rollout, FieldAlert)
        ]

    slow_release(project, "open_chat")
    expected = rows()
    save_backup(tmp_path / "lab.tar", timezone.now(), pytest.fail)
    call_command("flush", interactive=False)
    restore_backup(verify(tmp_path / "lab.tar"), timezone.now(), pytest.fail)
    assert rows() == expected
    slow_release(project, "open_chat")
    store(project, used("2.0", each=1))
    assert (WeeklySketch.objects.count(), total()) == (6, 1203)
