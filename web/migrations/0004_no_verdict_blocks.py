"""No verdict blocks, except in a project whose admin chose to only warn of it."""

from django.apps.registry import Apps
from django.db import migrations


def block_unless_chosen(apps: Apps, schema_editor: object) -> None:
    chosen = apps.get_model("web.AuditEntry").objects.filter(
        action="made a job with no verdict only warn", project__isnull=False
    )
    projects = apps.get_model("analysis.Project").objects
    projects.exclude(pk__in=chosen.values("project")).update(no_verdict_blocks=True)


class Migration(migrations.Migration):
    dependencies = [("web", "0003_developers_everywhere"), ("analysis", "0004_gate")]
    operations = [migrations.RunPython(block_unless_chosen, migrations.RunPython.noop)]
