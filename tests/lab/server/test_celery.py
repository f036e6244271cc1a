import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from celery import Celery

from tests.conftest import CHECKOUT

SHOW_CONNECTIONS = """
import django
django.setup()
from lab.server.celery import app
for it in app.connection_for_read(), app.connection_for_write():
    print(it.transport_cls, it.password, it.port, it.ssl["ssl_cert_reqs"].name)
"""


def test_celery_takes_redis_url_whole_and_checks_its_certificate(tmp_path):
    """Nothing connects."""
    variables = {
        "DJANGO_SETTINGS_MODULE": "lab.settings",
        "PACEGATE_HOME": str(tmp_path),
        "REDIS_URL": "rediss://:semi;colon@127.0.0.1:1/0",
        "CELERY_BROKER_URL": "memory://",
    }
    done = subprocess.run(
        [sys.executable, "-c", SHOW_CONNECTIONS],
        cwd=CHECKOUT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["rediss semi;colon 1 CERT_REQUIRED"] * 2, done.stderr


@pytest.mark.services
def test_a_worker_carries_out_the_tasks_that_0_2_left_in_the_queue(pacegate, redis):
    """The names are spelled out as 0.2 sent them. No beat runs, so nothing else sends any."""
    left = {"sweep", "explain", "deliver", "review_health", "apply_retention"}
    with Celery(broker=redis.url, fixups=[], set_as_current=False) as old_server:
        for name in left:
            old_server.send_task("pacegate.chore", [name], queue=f"pacegate.{name}")

    def query(sql):
        path = pacegate.folder / "home" / "pacegate.sqlite3"
        with closing(sqlite3.connect(path)) as database, database:
            return database.execute(sql).fetchall()

    def carried_out():
        return {name for (name,) in query("SELECT chore FROM metrics_chorerun")}

    pacegate.with_tables()
    # Two of them run only while a server listens, and a real one would send tasks of its own.
    query(
        "INSERT INTO scheduler_pulse (part, at, secret_fingerprint) "
        "VALUES ('server', datetime('now', '+1 hour'), '')"
    )
    with pacegate.start("worker", env={"REDIS_URL": redis.url}) as worker:
        deadline = time.monotonic() + 90
        try:
            while carried_out() != left and worker.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
        finally:
            worker.terminate()
        _, log = worker.communicate()
    assert carried_out() == left, log
