"""Finds where commits were submitted before, from the branch that each result recorded."""

from django.apps.registry import Apps
from django.db import migrations


def fill(apps: Apps, _editor: object) -> None:
    model = apps.get_model("analysis", "FormerBranch")
    results = apps.get_model("analysis", "StoredComparison").objects.exclude(revision=None)
    places = results.values_list(
        *("project", "revision", "branch", "pull_request"),
        *("revision__branch", "revision__pull_request"),
    )
    model.objects.bulk_create(
        (
            model(project_id=project, revision_id=revision, branch=branch, pull_request=pr)
            for project, revision, branch, pr, branch_now, pr_now in places.distinct().iterator()
            if branch not in ("", branch_now) or pr not in (None, pr_now)
        ),
        batch_size=1000,
    )


class Migration(migrations.Migration):
    dependencies = [("analysis", "0009_alerts_follow_commits")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
