"""A disk that is full: /dev/full stands in for the file that an upload is written to."""

import os
import tempfile
import threading
from pathlib import Path

import pytest
from django.test import RequestFactory
from waitress import create_server, wasyncore

from lab.server.request_bodies import SpoolingChannel
from lab.wsgi import application
from scheduler.storage import StorageUnavailable
from tests.callers import Caller
from web.middleware.outages import StorageErrorMiddleware

FULL = Path("/dev/full")
BUILD = ("app.apk", bytes(2**21))

pytestmark = pytest.mark.skipif(not FULL.exists(), reason="Only Linux has /dev/full")


def assert_is_clear_and_passing(reply):
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "30")
    assert "disk is full" in reply.json()["detail"]


def test_an_upload_that_fills_the_disk_is_told_so_and_leaves_nothing(settings, monkeypatch, ci):
    def on_a_full_disk(**options):
        file = tempfile.NamedTemporaryFile(**options)  # noqa: SIM115
        with FULL.open("wb") as full:
            os.dup2(full.fileno(), file.fileno())
        return file

    with monkeypatch.context() as full_disk:
        full_disk.setattr("django.core.files.temp.NamedTemporaryFile", on_a_full_disk)
        assert_is_clear_and_passing(ci.offer(key="once", before=None, after=BUILD))
    assert not list(settings.FILE_UPLOAD_TEMP_DIR.iterdir())
    assert ci.offer(key="once").status_code == 201


def test_so_is_one_that_waitress_cannot_spool(monkeypatch, ci):
    monkeypatch.setattr(tempfile, "TemporaryFile", FULL.open)
    channels = {}
    server = create_server(application, map=channels, host="127.0.0.1", port=0, threads=1)
    server.channel_class = SpoolingChannel
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        url, token = f"http://127.0.0.1:{server.effective_port}", ci.headers["Authorization"][7:]
        with Caller(url, token) as caller:
            assert_is_clear_and_passing(caller.send_form("jobs/", after=BUILD))
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()


def test_a_page_gets_plain_text_and_other_errors_stay_what_they_are():
    answer, request = (
        StorageErrorMiddleware(print).process_exception,
        RequestFactory().get("/jobs/1/"),
    )
    reply = answer(request, StorageUnavailable("<b>Away.</b>"))
    assert (reply.status_code, reply["Content-Type"]) == (503, "text/plain; charset=utf-8")
    assert answer(request, FileNotFoundError(2, "No such file")) is None
