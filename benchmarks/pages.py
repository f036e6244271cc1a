"""How long each page takes with 100,000 jobs, against the same page with 1,000.

The target is at most twice as long, with as many queries. The lab is a throwaway one in SQLite,
unless --database names an empty PostgreSQL database.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import django

if TYPE_CHECKING:
    from django.test import Client

REPEATS = 9
TARGET_RATIO = 2
FILTERS = (
    "branch=main",
    "branch=gone",
    "author=dev-3",
    "author=nobody",
    "verdict=regressed",
    "verdict=failed",
    "verdict=pending",
    "branch=main&verdict=failed",
    "branch=main&author=dev-3&verdict=unchanged",
    "pr=400",
    "pr=400&verdict=unchanged",
)


def project_pages(jobs: int) -> dict[str, str]:
    from page_lab import PROJECT, commit_of

    home, old, new = f"/projects/{PROJECT}/", commit_of(11), commit_of(jobs - 1)
    return {
        "projects": "/",
        "project": home,
        **{f"project?{query}": f"{home}?{query}" for query in FILTERS},
        "project, by hash": f"{home}?q={old[:7]}",
        "project, far back": f"{home}?after=100",
        "commit": f"{home}commits/{new}/",
        "commit, by prefix": f"{home}commits/{old[:8]}/",
        "flows": f"{home}commits/{new}/flows/",
        "compare": f"{home}compare/?before={old}&after={new}",
        "jobs": f"{home}jobs/",
        "jobs, cancelled": f"{home}jobs/?state=cancelled",
        "jobs, far back": f"{home}jobs/?after=100",
        "job": f"/jobs/{jobs - 1}/",
        "job, queued": f"/jobs/{jobs}/",
        "scenarios": f"{home}scenarios/",
        "scenario": "/scenarios/1/",
        "scenario CSV": "/scenarios/1/csv/",
        "alerts": f"{home}alerts/",
        "alerts, closed": f"{home}alerts/?show=closed",
    }


def other_pages(browser: "Client") -> Iterator[tuple[str, str]]:
    """Every page of the fleet and of the settings that opens for the first row of its kind."""
    from django.urls import NoReverseMatch, get_resolver, reverse
    from page_lab import PROJECT

    for module in ("web.pages.fleet.urls", "web.pages.settings.urls"):
        for name in sorted(it for it in get_resolver(module).reverse_dict if isinstance(it, str)):
            for arguments in ({}, {"name": PROJECT}, {"pk": 1}):
                try:
                    path = reverse(name, kwargs=arguments)
                except NoReverseMatch:
                    continue
                if browser.get(path).status_code == 200:
                    yield name, path


def measure(browser: "Client", path: str) -> tuple[float, int]:
    """The fastest time in milliseconds, which other work disturbs least, and the query count."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    with CaptureQueriesContext(connection) as queries:
        if (status := browser.get(path).status_code) != 200:
            sys.exit(f"{path} answered {status}.")
    count, times_ms = len(queries), []
    for _ in range(REPEATS):
        started_s = time.perf_counter()
        browser.get(path)
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return min(times_ms), count


def run(folder: Path, sizes: tuple[int, int]) -> None:
    from django.core.management import call_command
    from django.test import Client
    from page_lab import PageLab

    call_command("migrate", verbosity=0)
    lab, browser = PageLab(folder), Client()
    browser.force_login(lab.admin)
    figures = []
    for jobs in sizes:
        lab.grow_to(jobs)
        pages = project_pages(jobs) | dict(other_pages(browser))
        figures.append({name: measure(browser, path) for name, path in pages.items()})
    small, large = figures
    print(f"{'Page':52}{sizes[0]:>7,} jobs{sizes[1]:>9,} jobs  Ratio  Queries")
    ratios = {name: large[name][0] / small[name][0] for name in small}
    for name, ratio in ratios.items():
        times = f"{small[name][0]:9.1f} ms{large[name][0]:11.1f} ms"
        print(f"{name:52}{times}{ratio:7.2f}  {small[name][1]} and {large[name][1]}")
    worst = max(ratios, key=ratios.__getitem__)
    print(f"The worst is {worst}, at {ratios[worst]:.2f} times. The target is {TARGET_RATIO}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--database", metavar="URL", default="")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("PACEGATE_")]:
            del os.environ[name]
        os.environ.update(PACEGATE_HOME=folder, DATABASE_URL=options.database, REDIS_URL="")
        os.environ["DJANGO_SETTINGS_MODULE"] = "lab.settings"
        django.setup()
        run(Path(folder), (1000, options.jobs))


if __name__ == "__main__":
    main()
