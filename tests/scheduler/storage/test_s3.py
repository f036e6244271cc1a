"""Stored files in a real S3 server. Another pair of folders stands for another machine."""

import os
import secrets
import shutil
import time
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from analysis.fingerprints import sha256_of
from lab.backups.archive import verify
from lab.backups.restore import restore_backup
from lab.backups.save import save_backup
from scheduler.storage import StorageUnavailable
from scheduler.storage.files import (
    is_intact,
    share_local_files,
    store_file,
    stored_hashes,
    stored_path,
)
from scheduler.storage.retention import apply_retention
from tests.callers import measured, zipped
from tests.s3 import private_s3
from tests.services import free_port

pytestmark = pytest.mark.services

EVIDENCE = zipped({"logcat.txt": "Started."})


@pytest.fixture(scope="module")
def s3_server(program, tmp_path_factory):
    with private_s3(program("weed"), tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, settings, monkeypatch, tmp_path):
    for name, value in s3_server.credentials.items():
        monkeypatch.setenv(name, value)
    settings.S3_BUCKET, settings.S3_PREFIX = "lab", secrets.token_hex(4)
    settings.S3_ENDPOINT, settings.S3_CACHE_FOLDER = s3_server.endpoint, tmp_path / "cache"
    return s3_server


def become_another_machine(settings):
    folder = settings.FILES_FOLDER.with_name(secrets.token_hex(4))
    settings.FILES_FOLDER, settings.S3_CACHE_FOLDER = folder / "files", folder / "cache"


def fetch_after(agent, lease):
    return agent.get(f"agent/attempts/{lease.attempt}/files/{lease.work.after.build}/")


def stored(tmp_path, size_bytes):
    path = tmp_path / "file"
    path.write_bytes(os.urandom(size_bytes))
    store_file(path, sha256 := sha256_of(path))
    return sha256


def test_each_step_of_a_job_can_meet_another_machine(s3, settings, ci, agent, apps):
    job = ci.submit(commit="v2", base="v1")
    assert not settings.FILES_FOLDER.exists()
    become_another_machine(settings)
    lease = agent.take()
    assert fetch_after(agent, lease).content == (apps / "slow/app.apk").read_bytes()
    agent.hand_in(lease, measured(), EVIDENCE).raise_for_status()
    become_another_machine(settings)
    ci.submit(before=None, after=None, commit="v2", base="v1")
    assert not settings.S3_CACHE_FOLDER.exists()
    assert ci.get(f"jobs/{job['id']}/evidence/").content == EVIDENCE


def test_turning_s3_on_loses_nothing(s3, settings, ci, agent, apps):
    settings.S3_BUCKET = ""
    ci.submit()
    settings.S3_BUCKET = "lab"
    lease, build = agent.take(), (apps / "slow/app.apk").read_bytes()
    assert fetch_after(agent, lease).content == build
    apply_retention(timezone.now())
    first = settings.FILES_FOLDER
    become_another_machine(settings)
    assert fetch_after(agent, lease).content == build
    assert len(list(first.glob("*/*"))) == 2
    settings.FILES_FOLDER = first
    assert share_local_files(move=True) == 2
    assert not list(first.glob("*/*"))
    assert len(set(stored_hashes())) == 2


def test_the_cache_drops_what_was_used_longest_ago(s3, settings, tmp_path):
    settings.S3_CACHE_MB = 20
    hashes = [stored(tmp_path, 9 * 2**20) for _ in range(3)]  # Each goes up in two parts.
    paths = [stored_path(sha256) for sha256 in hashes[:2]]
    for path, age_s in zip(paths, (1000, 2000), strict=True):
        os.utime(path, (0, time.time() - age_s))
    paths.append(stored_path(hashes[2]))
    assert [path.exists() for path in paths] == [True, False, True]
    assert sha256_of(stored_path(hashes[1])) == hashes[1]


def test_a_damaged_object_is_never_served(s3, settings, tmp_path):
    sha256 = stored(tmp_path, 100)
    key = f"{settings.S3_PREFIX}/{sha256[:2]}/{sha256}"
    s3.client().put_object(Bucket="lab", Key=key, Body=b"Something else.")
    for _ in range(2):
        with pytest.raises(StorageUnavailable, match="came damaged"):
            stored_path(sha256)
    warnings = []
    save_backup(tmp_path / "lab.tar", timezone.now(), warnings.append)
    assert f"{sha256} is damaged in the bucket" in warnings[0]


@pytest.mark.parametrize("place", ["bucket", "cache", "folder"])
def test_an_upload_repairs_a_damaged_copy_of_the_same_size(s3, settings, tmp_path, place):
    sha256 = stored(tmp_path, 100)
    name = f"{sha256[:2]}/{sha256}"
    if place == "bucket":
        s3.client().put_object(Bucket="lab", Key=f"{settings.S3_PREFIX}/{name}", Body=bytes(100))
    else:
        path = (settings.S3_CACHE_FOLDER if place == "cache" else settings.FILES_FOLDER) / name
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(100))
    assert is_intact(sha256) is (place == "cache")
    store_file(tmp_path / "file", sha256)
    assert sha256_of(stored_path(sha256)) == sha256


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("S3_BUCKET", "absent", "does not exist"),
        ("S3_ENDPOINT", "http://127.0.0.1:{closed}", "PACEGATE_S3_ENDPOINT"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "refused the server's key"),
        ("AWS_ACCESS_KEY_ID", "wrong", "refused the server's key"),
    ],
)
def test_a_wrong_setting_is_named_and_the_job_can_be_sent_again(
    s3, settings, monkeypatch, ci, name, value, words
):
    right = settings.S3_BUCKET, settings.S3_ENDPOINT
    with monkeypatch.context() as wrong:
        if name.startswith("AWS"):
            wrong.setenv(name, value)
        else:
            setattr(settings, name, value.format(closed=free_port()))
        refusal = ci.offer(key="once")
    assert (refusal.status_code, words in refusal.json()["detail"]) == (503, True), refusal.text
    settings.S3_BUCKET, settings.S3_ENDPOINT = right
    assert ci.offer(key="once").status_code == 201


def test_retention_empties_the_bucket_and_the_cache(s3, settings, tmp_path):
    settings.KEEP_ARTEFACTS_DAYS = 1
    cached = stored_path(stored(tmp_path, 100))
    apply_retention(timezone.now() + timedelta(days=2))
    assert not cached.exists()
    assert not list(stored_hashes())


def test_a_backup_goes_from_one_bucket_to_another(s3, settings, ci, agent, apps, tmp_path):
    ci.submit()
    save_backup(tmp_path / "lab.tar", timezone.now(), pytest.fail)
    call_command("flush", interactive=False)
    shutil.rmtree(settings.S3_CACHE_FOLDER)
    settings.S3_PREFIX += "/second"
    restore_backup(verify(tmp_path / "lab.tar"), timezone.now(), pytest.fail)
    assert fetch_after(agent, agent.take()).content == (apps / "slow/app.apk").read_bytes()
    assert not settings.FILES_FOLDER.exists()
