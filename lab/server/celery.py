"""The Celery app. A task only says that a chore is due, so losing Redis loses nothing."""

import gc
import logging
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from celery import Celery, Task
from celery.signals import setup_logging
from django.conf import settings
from django.db import connection
from django.utils import timezone
from filelock import FileLock, Timeout
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from lab.server.tasks import ROUTINES, do_chore, surviving
from scheduler.tasks.heartbeats import record_worker_pulse
from scheduler.tasks.wakeups import Chore, woken

logger = logging.getLogger(__name__)

_TASK = "pacegate.chore"
_QUEUES = {chore: f"pacegate.{chore}" for chore in Chore}
_TIMEOUTS: dict[str, Any] = {"socket_connect_timeout": 2, "socket_timeout": 5}
_SCHEDULER = "celery.beat:Scheduler"  # The default one keeps a file.

# Kombu would take a semicolon in the password for the start of a second broker's URL.
_URL = settings.REDIS_URL.replace(";", "%3B")

app = Celery("pacegate", fixups=[])
app.conf.update(
    beat_schedule={
        chore.value: {"task": _TASK, "schedule": routine.every_s, "args": [chore.value]}
        for chore, routine in ROUTINES.items()
    },
    beat_scheduler=_SCHEDULER,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options=_TIMEOUTS | {"max_retries": 0, "socket_keepalive": True},
    # Another program's CELERY_BROKER_URL would win over `broker_url`, but not over these.
    broker_read_url=_URL,
    broker_write_url=_URL,
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
    worker_redirect_stdouts=False,
)
if settings.REDIS_URL.startswith("rediss:"):
    app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Kombu would check nothing.


@setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""


@cache
def broker() -> Redis:
    return Redis.from_url(settings.REDIS_URL, **_TIMEOUTS)


def send(chore: Chore) -> None:
    """Unless a call is waiting already, so that none pile up while the workers are away."""
    try:
        if not broker().llen(_QUEUES[chore]):
            app.send_task(_TASK, [chore.value], queue=_QUEUES[chore], ignore_result=True)
    except (RedisError, OperationalError) as error:
        logger.warning("%s waits for Redis: %s", chore, error)


class _SentSparingly(Task):  # type: ignore[type-arg]
    def apply_async(self, args: Any = None, *_: Any, **__: Any) -> Any:
        """Beat calls this."""
        send(Chore(args[0]))


@app.task(name=_TASK, base=_SentSparingly)
def _do(name: str) -> None:
    chore = Chore(name)
    if chore is Chore.SWEEP:
        with surviving("pulse"):
            record_worker_pulse(timezone.now())
    with _seat(app.conf["seats"][chore]) as seated:
        if seated:
            do_chore(chore)


@contextmanager
def _seat(locks: list[Path]) -> Iterator[bool]:
    """Keeps a slow chore from taking every process. A file lock ends with a killed holder."""
    for lock in map(FileLock, locks):
        with suppress(Timeout):
            lock.acquire(blocking=False)
        if lock.is_locked:
            try:
                yield True
            finally:
                lock.release()
            return
    yield False


def _send_woken(sender: Chore, **_: object) -> None:
    send(sender)


def run_worker(explanations: int, with_beat: bool) -> None:
    """With a process for each explanation at once, and one for each other chore."""
    woken.connect(_send_woken)
    connection.close()  # The processes must not inherit it.
    gc.freeze()  # Or each full collection walks all that was imported.
    counts = dict.fromkeys(Chore, 1) | {Chore.EXPLAIN: explanations}
    with tempfile.TemporaryDirectory(prefix="pacegate-worker-") as folder:
        app.conf["seats"] = {
            chore: [Path(folder, f"{chore}-{seat}") for seat in range(count)]
            for chore, count in counts.items()
        }
        worker = app.Worker(
            queues=list(_QUEUES.values()),
            concurrency=sum(counts.values()),
            beat=with_beat,
            scheduler=_SCHEDULER,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        worker.start()
    if worker.exitcode:
        raise RuntimeError("The Celery worker stopped by itself.")


def run_beat() -> None:
    connection.close()
    app.Beat(scheduler=_SCHEDULER, quiet=True).run()
