from pathlib import Path

import pytest
from django.test import RequestFactory

from scheduler.storage import StorageUnavailable
from web.outages import StorageOutages


def answer(path, error):
    return StorageOutages(print).process_exception(RequestFactory().get(path), error)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a disk that is full")
@pytest.mark.parametrize(("path", "kind"), [("/api/v1/jobs/", "json"), ("/jobs/1/", "text/plain")])
def test_a_full_disk_is_named_and_worth_a_retry(path, kind):
    with pytest.raises(OSError, match="No space") as full:
        Path("/dev/full").write_text("An APK.")
    reply = answer(path, full.value)
    assert (reply.status_code, reply["Retry-After"]) == (503, "30")
    assert b"disk is full" in reply.content
    assert kind in reply["Content-Type"]


def test_other_errors_stay_what_they_are():
    assert answer("/api/v1/jobs/", FileNotFoundError(2, "No such file")) is None
    assert answer("/api/v1/jobs/", StorageUnavailable("Away.")).status_code == 503
