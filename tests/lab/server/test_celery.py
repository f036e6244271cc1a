import os
import subprocess
import sys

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
