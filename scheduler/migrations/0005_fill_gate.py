"""Gives stored results their app and their fault's owner, and recent commits their suites."""

from django.apps.registry import Apps
from django.db import migrations

RECENT_JOBS = 200
"""Of each project. An older base is judged by the suite of the newest commit."""


def fill_results(apps: Apps, schema_editor: object) -> None:
    results = apps.get_model("analysis.StoredComparison").objects
    for pk, package in apps.get_model("scheduler.Build").objects.values_list(
        "pk", "apk_json__package"
    ):
        results.filter(job__after=pk).update(app=package)
    undecided = results.filter(verdict="inconclusive")
    for pk, failures in undecided.values_list("pk", "comparison_json__failures"):
        if any(failure["kind"] in ("job", "cancelled") for failure in failures or ()):
            results.filter(pk=pk).update(own_fault=True)


def fill_suites(apps: Apps, schema_editor: object) -> None:
    suites = apps.get_model("scheduler.CommitSuite").objects
    jobs = apps.get_model("scheduler.Job").objects.filter(kind="change", pull_request=None)
    for project in apps.get_model("analysis.Project").objects.all():
        recent = jobs.filter(project=project).exclude(revision=None).order_by("-id")
        for job in list(recent.select_related("revision", "after")[:RECENT_JOBS])[::-1]:
            suite = job.work_json["suite"] | {"mocks": None}
            if suite.get("compilation") == "speed":
                del suite["compilation"]  # The default then, which nobody need have chosen.
            suites.create(
                project=project,
                commit=job.revision.commit if job.revision else "",
                app=job.after.apk_json["package"],
                flag=job.flag,
                phones=" ".join([job.pool, *job.labels]).strip(),
                tests=job.after_tests_id is not None,
                of_pull_request=False,
                suite_json=suite,
                fingerprint=f"job {job.pk}",
            )


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0004_gate")]
    operations = [
        migrations.RunPython(fill_results, migrations.RunPython.noop),
        migrations.RunPython(fill_suites, migrations.RunPython.noop),
    ]
