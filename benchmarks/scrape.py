"""The time of one scrape of `/metrics`, with a short history and with a long one.

Both labs have 1,000 phones and 2,000 series. The baseline has 1,000 finished and 100 waiting jobs,
and one point in each series. The target, with 100,000, 10,000 and 100, is under a second.
It runs on SQLite or in the empty database that DATABASE_URL names, which it leaves filled.
"""

import argparse
import os
import tempfile
from pathlib import Path

from claim import Lab, median_ms

from devices.protocol.messages import Vitals
from lab.server.startup import start_django

VITALS = Vitals(
    uptime_s=90,
    temperature_c=31,
    battery_pct=80,
    battery_health="good",
    cpu_busy_pct=4,
    memory_free_mb=2400,
    storage_free_mb=51000,
)


def add_series(count: int) -> None:
    from analysis.models import Metric, Project, Series

    scenario = Project.objects.earliest("id").scenarios.create(name="open_chat")
    metrics = (Metric(scenario=scenario, name=f"span-{n}", unit="ms") for n in range(count))
    Series.objects.bulk_create(
        Series(metric=it, pool="Ours") for it in Metric.objects.bulk_create(metrics)
    )


def add_points(commits: int) -> None:
    from analysis.models import Point, Project, Series

    project, series = Project.objects.earliest("id"), list(Series.objects.all())
    for _ in range(commits):
        commit = f"c{project.revisions.count()}"
        revision = project.revisions.create(commit=commit, branch="main", outcome="unchanged")
        stored = project.comparisons.create(measured=True, comparison_json={}, policy_json={})
        facts = {"comparison": stored, "branch": "main", "value": 200, "change_pct": 1}
        Point.objects.bulk_create(Point(series=it, revision=revision, **facts) for it in series)


def measure(folder: Path, options: argparse.Namespace) -> None:
    from django.db import connection
    from prometheus_client import generate_latest

    from devices.models import Device
    from web.metrics.view import LabCollector

    if Device.objects.exists():
        raise SystemExit("This database holds a lab. Name an empty one, or unset DATABASE_URL.")

    def scrape() -> bytes:
        return generate_latest(LabCollector())

    lab = Lab(folder, options.hosts)
    findings = {"deviation_pct": 1, "spread_ratio": 1, "failure_rate_pct": 0}
    Device.objects.update(vitals_json=VITALS.model_dump(), **findings)
    add_series(options.series)
    print(f"{connection.display_name}. Target: under 1,000 ms.\n")
    print("| Finished jobs | Waiting | Lines | Median, ms |\n|---|---|---|---|")
    sizes = (1000, 100, 1), (options.finished, options.waiting, options.points - 1)
    for finished, waiting, new_points in sizes:
        add_points(new_points)
        lab.grow_to(finished, waiting)
        lines = len(scrape().splitlines())
        print(f"| {finished:,} | {waiting:,} | {lines:,} | {median_ms(scrape, None, 5):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"finished": 100_000, "waiting": 10_000, "hosts": 100, "series": 2000, "points": 100}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PACEGATE_HOME"] = folder
        start_django()
        measure(Path(folder), options)


if __name__ == "__main__":
    main()
