"""The time of a poll that claims a job, in a small lab's database and in a large one's.

The baseline has 1,000 finished and 100 waiting jobs. The target, with 100,000 and 10,000, is at
most twice its time. Jobs belong to 5 projects and 3 priorities, and the older half of the queue is
for another pool. Both labs have 1,000 phones on 100 hosts. It runs on SQLite or, if DATABASE_URL
names a PostgreSQL server, in a scratch database that it makes there and drops.
"""

import argparse
import os
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

from devices.inventory.pools import pool_of
from devices.protocol.messages import DeviceReport, Heartbeat, Poll, Profile, Progress
from devices.virtual.app.build import AppOptions, write_app
from lab.server.startup import start_django

TARGET = 2.0
PROJECTS, PHONES_ON_A_HOST = 5, 10
OURS, THEIRS, IDLE = (
    Profile(
        model=model, android="13", sdk=33, fingerprint=model, abis=(), root="magisk", virtual=False
    )
    for model in ("Ours", "Theirs", "Idle")
)


def reports(profile: Profile, idle: int) -> list[DeviceReport]:
    states = ["idle"] * idle + ["busy"] * (PHONES_ON_A_HOST - idle)
    return [DeviceReport(serial=f"S{n}", state=it, profile=profile) for n, it in enumerate(states)]


class Lab:
    def __init__(self, folder: Path, hosts: int) -> None:
        from django.utils import timezone

        from devices.models import Host
        from scheduler.dispatch.leases import answer_poll

        self.now, self.poll = timezone.now(), answer_poll
        self.hosts = [Host.objects.create(name=f"host-{number}") for number in range(hosts)]
        for host, profile in zip(self.hosts, [OURS, OURS, IDLE, *[THEIRS] * hosts], strict=False):
            answer_poll(host, Poll(devices=reports(profile, idle=0)), self.now)
        self.patterns = {it: list(self._patterns(folder, pool_of(it))) for it in (THEIRS, OURS)}

    def _patterns(self, folder: Path, pool: str):
        """Real submissions, of which the rest are copies."""
        from analysis.models import Project
        from scheduler.jobs.spec import JobSpec
        from scheduler.jobs.submit import submit
        from scheduler.models import Priority

        for version in (1, 2):
            write_app(folder / str(version), AppOptions(version_code=version))
        sides = {"before": folder / "1/app.apk", "after": folder / "2/app.apk"}
        for number in range(PROJECTS):
            project, _ = Project.objects.get_or_create(name=f"project-{number}")
            for priority in Priority:
                asked = JobSpec(**sides, pool=pool, priority=priority.label)
                yield submit(project, asked, self.now)[0].attempts.select_related("job").get()

    def grow_to(self, finished: int, waiting: int) -> None:
        from django.db import connection

        from scheduler.models import Attempt, Job

        Job.objects.filter(state="queued").update(state="finished")
        Attempt.objects.filter(state="waiting").update(state="cancelled", ended_at=self.now)
        past = self.now - timedelta(days=1)
        ended = {"state": "measured", "ended_at": past, "device": self.hosts[0].devices.first()}
        missing = finished - Job.objects.filter(state="finished").count()
        self._copy(OURS, missing, {"state": "finished", "started_at": past}, ended)
        for profile, minutes in ((THEIRS, 20), (OURS, 10)):
            since = self.now - timedelta(minutes=minutes)
            self._copy(profile, waiting // 2, {"created_at": since}, {"queued_at": since})
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")  # As its autovacuum would have by now.

    def _copy(self, profile: Profile, count: int, job_facts: dict, attempt_facts: dict) -> None:
        from scheduler.models import Attempt, Job

        def fields(row) -> dict:
            return {f.attname: getattr(row, f.attname) for f in row._meta.fields[1:]}

        patterns = self.patterns[profile]
        for start in range(0, count, 2000):
            batch = [patterns[n % len(patterns)] for n in range(start, min(count, start + 2000))]
            jobs = Job.objects.bulk_create(Job(**fields(it.job) | job_facts) for it in batch)
            Attempt.objects.bulk_create(
                Attempt(**fields(it) | {"job_id": job.pk} | attempt_facts)
                for it, job in zip(batch, jobs, strict=True)
            )

    def figures_ms(self, repeats: int) -> dict[str, float]:
        from scheduler.jobs.status import job_status
        from scheduler.models import Job
        from scheduler.tasks.sweep import sweep

        claiming, working, idle = self.hosts[:3]
        held = self.poll(working, Poll(devices=reports(OURS, PHONES_ON_A_HOST)), self.now).leases
        beats = [Heartbeat(attempt=it.attempt, progress=Progress(step="Round 1")) for it in held]
        busy, one_free = Poll(devices=reports(OURS, 0), attempts=beats), reports(OURS, 1)
        all_free = Poll(devices=reports(IDLE, PHONES_ON_A_HOST))
        last = Job.objects.filter(state="queued", pool=pool_of(THEIRS)).latest("id")

        def claim() -> None:
            (_,) = self.poll(claiming, Poll(devices=one_free), self.now).leases

        cases = {
            "Claim": (claim, lambda: self._finish(claiming)),
            "Poll, 10 phones busy": (lambda: self.poll(working, busy, self.now), None),
            "Poll, 10 free and nothing fits": (lambda: self.poll(idle, all_free, self.now), None),
            "Status of the last in the queue": (lambda: job_status(last), None),
            "Sweep": (lambda: sweep(self.now), None),
        }
        figures = {name: median_ms(*case, repeats) for name, case in cases.items()}
        self._finish(working)
        return figures

    def _finish(self, host) -> None:
        from scheduler.models import Attempt, Job

        leases = Attempt.objects.filter(state="leased", device__host=host)
        Job.objects.filter(pk__in=leases.values("job")).update(state="finished")
        leases.update(state="measured", ended_at=self.now)


def median_ms(act, tidy, repeats: int) -> float:
    times_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        act()
        times_s.append(time.perf_counter() - started)
        if tidy:
            tidy()
    return 1000 * median(times_s)


def measure(folder: Path, options: argparse.Namespace) -> None:
    from django.db import connection

    lab, columns = Lab(folder, options.hosts), []
    sizes = (1000, 100), (options.finished, options.waiting)
    for size in sizes:
        lab.grow_to(*size)
        lab.figures_ms(repeats=3)  # Warms the caches, which would otherwise slow the baseline.
        columns.append(lab.figures_ms(repeats=21))
    print(f"{connection.display_name}. Target for a claim: at most {TARGET:.0f} times.\n")
    print("| Median, ms |", *(f"{a:,} finished, {b:,} waiting |" for a, b in sizes), "Times |")
    print("|---|---|---|---|")
    for name, small in columns[0].items():
        large = columns[1][name]
        print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--finished", type=int, default=100_000)
    parser.add_argument("--waiting", type=int, default=10_000)
    parser.add_argument("--hosts", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PACEGATE_HOME"] = folder
        start_django(migrate=False)
        from django.db import connection

        name = connection.settings_dict["NAME"]
        scratch = f"{folder}/claim" if connection.vendor == "sqlite" else f"claim_{os.getpid()}"
        connection.settings_dict["TEST"]["NAME"] = scratch
        connection.creation.create_test_db(verbosity=0, serialize=False)
        try:
            measure(Path(folder), options)
        finally:
            connection.creation.destroy_test_db(name, verbosity=0)


if __name__ == "__main__":
    main()
