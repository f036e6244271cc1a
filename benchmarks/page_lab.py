"""A lab with a long past, written straight into the database, for `pages.py`.

Each job has its own commit, build, attempt, samples and verdict. Three in four are on the trunk.
The newest job is still queued.
"""

import hashlib
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.utils import timezone

from analysis import models
from analysis.formats.apk import read_build
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples, Side
from devices.models import Device, Host
from devices.protocol.messages import Profile, SideSpec, Work
from devices.suite.schema import Suite
from devices.virtual.app.build import write_app
from scheduler.jobs.attempts import save_job
from scheduler.models import Attempt, Build, CommitBuild, Job
from web.models import AuditEntry

PROJECT = "chat"
SCENARIOS = ("open_chat", "search")
_BATCH = 2000
_PHONES = 8
_POOL = "pixel-4a-android-13"
_PROFILE = Profile(
    model="Pixel 4a",
    android="13",
    sdk=33,
    fingerprint="sunfish",
    abis=("arm64-v8a",),
    root="magisk",
    virtual=False,
)
_VALUES = tuple(200 + step / 2 for step in range(10))


def commit_of(number: int) -> str:
    return hashlib.sha1(str(number).encode(), usedforsecurity=False).hexdigest()


def _build_of(number: int) -> str:
    return hashlib.sha256(str(number).encode()).hexdigest()


def _is_pull_request(number: int) -> bool:
    return number % 4 == 0


def _base_of(number: int) -> str:
    return commit_of(number - 1 - _is_pull_request(number - 1))


def _verdict_of(number: int) -> str:
    return "regressed" if number % 20 == 0 else "unchanged"


def _place_of(number: int) -> dict[str, object]:
    branch = f"topic-{number}" if _is_pull_request(number) else "main"
    pull_request = number if _is_pull_request(number) else None
    return {"base": _base_of(number), "branch": branch, "pull_request": pull_request}


class PageLab:
    """The rows of job N have the id N in each table."""

    def __init__(self, folder: Path) -> None:
        if models.Project.objects.exists():
            sys.exit("That database holds projects. Give an empty one.")
        self.admin = User.objects.create_superuser("admin")
        self._project = models.Project.objects.create(name=PROJECT)
        self._count, self._random = 0, np.random.default_rng(1)
        self._series = [self._new_series(name) for name in SCENARIOS]
        host = Host.objects.create(name="rack-1")
        facts = {"host": host, "pool": _POOL, "profile_json": _PROFILE.model_dump(mode="json")}
        self._phones = [Device.objects.create(serial=f"P{n}", **facts) for n in range(_PHONES)]
        write_app(folder / "app")
        self._apk = read_build(folder / "app/app.apk", "app.apk").model_dump(mode="json")
        blocks = tuple(Samples(scenario=s, metric="duration", values=_VALUES) for s in SCENARIOS)
        comparison = compare(Measurements(before=blocks, after=blocks), Policy())
        self._verdict = {
            "sentence": comparison.sentence,
            "comparison_json": comparison.model_dump(mode="json"),
            "policy_json": {},
        }
        sides = {side.value: SideSpec(build=_build_of(n)) for n, side in enumerate(Side, 1)}
        self._work = Work(**sides, suite=Suite(), policy=Policy()).model_dump(mode="json")

    def grow_to(self, jobs: int) -> None:
        Job.objects.filter(state=Job.State.QUEUED).delete()
        for first in range(self._count + 1, jobs, _BATCH):
            with transaction.atomic():
                self._add(range(first, min(first + _BATCH, jobs)))
        self._count = jobs - 1
        save_job(Job(pk=jobs, project=self._project, before_id=1, after_id=2, work_json=self._work))
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")  # As autovacuum would have, over the years.

    def _new_series(self, name: str) -> models.Series:
        metric = self._project.scenarios.create(name=name).metrics.create(name="duration")
        return metric.series.create(pool=_POOL, blocks=[_VALUES] * 10)

    def _add(self, numbers: range) -> None:
        tables: dict[type, list[object]] = {}
        for number in numbers:
            for row in (*self._job_rows(number), *self._history_rows(number)):
                tables.setdefault(type(row), []).append(row)
        for model, rows in tables.items():
            model.objects.bulk_create(rows)

    def _job_rows(self, n: int) -> list[object]:
        ours, place, commit = {"pk": n, "project": self._project}, _place_of(n), commit_of(n)
        ended, verdict = timezone.now() - timedelta(days=1), _verdict_of(n)
        judged = {"deciding_id": n, "outcome": verdict, "author": f"dev-{n % 7}"}
        result = {"revision_id": n, "measured": True, "filed": True, "verdict": verdict}
        job = {"revision_id": n, "comparison_id": n, "state": Job.State.FINISHED, "ended_at": ended}
        times = {"expires_at": ended, "leased_at": ended, "ended_at": ended}
        phone = self._phones[n % _PHONES]
        return [
            models.Revision(**ours, **place, **judged, commit=commit, title=f"Change {n}"),
            models.Link(**ours, commit=commit, ancestor=_base_of(n), is_parent=True),
            models.StoredComparison(**ours, **place, **result, **self._verdict),
            models.SampleSet(pk=n, comparison_id=n, pool=_POOL, device=str(phone)),
            Build(**ours, sha256=_build_of(n), name="app.apk", size_bytes=1, apk_json=self._apk),
            CommitBuild(**ours, commit=commit, package=self._apk["package"], app_id=n),
            Job(**ours, **place, **job, before_id=max(n - 1, 1), after_id=n, work_json=self._work),
            Attempt(job_id=n, state=Attempt.State.MEASURED, device=phone, sample_set_id=n, **times),
            AuditEntry(project=self._project, by="ci", action=f"submitted job {n}"),
        ]

    def _history_rows(self, n: int) -> list[object]:
        rows: list[object] = []
        for series in self._series:
            block = {"sample_set_id": n, "metric_id": series.metric_id, "round": 1}
            rows += [
                models.StoredSamples(**block, side=side, build=_build_of(build), values=_VALUES)
                for build, side in enumerate(Side, n - 1)
            ]
            if not _is_pull_request(n):
                value, flag = self._random.normal(200, 2), "new_list" if n % 50 == 25 else ""
                point = {"value": value, "flag": flag, "verdict": _verdict_of(n), "searched": True}
                place = {"comparison_id": n, "revision_id": n, "branch": "main"}
                rows.append(models.Point(series=series, base=_base_of(n), **place, **point))
        if n % 25 == 0:
            state = models.Alert.State.OPEN if n <= 100 else models.Alert.State.RECOVERED
            alert = {"series": self._series[0], "kind": models.Alert.Kind.PROBATION, "state": state}
            rows.append(models.Alert(project=self._project, **alert))
        return rows
