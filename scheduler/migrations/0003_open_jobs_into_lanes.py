"""Gives the jobs that are open during an upgrade what the queue now reads."""

from datetime import timedelta
from typing import Any

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations


def fill_in_open_jobs(apps: Apps, schema_editor: object) -> None:
    jobs = apps.get_model("scheduler", "Job").objects.filter(state__in=["queued", "running"])
    for job in jobs:
        attempts = list(job.attempts.all())
        for attempt in attempts:
            attempt.queued_at = job.created_at
            attempt.lane = attempt.pk.hex
            attempt.needs_json = needs_of(attempt, job, attempts)
            if attempt.leased_at:
                attempt.run_ends_at = attempt.leased_at + timedelta(seconds=settings.RUN_TIMEOUT_S)
            if attempt.confirms:
                attempt.policy_json = attempt.confirms.policy_json
            attempt.save()
        if not any(attempt.state == "waiting" for attempt in attempts):
            jobs.filter(pk=job.pk).update(state="running")


def needs_of(attempt: Any, job: Any, attempts: list[Any]) -> dict[str, object]:
    builds = (job.before, job.after, job.before_tests, job.after_tests)
    first = attempt.confirms.device if attempt.confirms else None
    earlier = [it for it in attempts if it.retried and it.number < attempt.number]
    return {
        "apks": [build.apk_json for build in builds if build],
        "serial": job.serial,
        "pool": first.pool if first else job.pool,
        "failed_on": [it.device_id for it in earlier if it.device_id],
        "barred": first.pk if first else None,
    }


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0002_fleet_and_teams")]

    operations = [migrations.RunPython(fill_in_open_jobs, migrations.RunPython.noop)]
