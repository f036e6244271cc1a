"""Moves the fault that a diagnosis quotes to a field of its own, since not everyone may read it."""

from django.apps.registry import Apps
from django.db import migrations, models

QUOTING = " The last fault: "
TEXTS = ("Device", "quarantine_reason"), ("Device", "health_warning"), ("FleetEvent", "message")


def move_faults(apps: Apps, _editor: object) -> None:
    for model, field in TEXTS:
        rows = apps.get_model("devices", model).objects
        for pk, text in list(
            rows.filter(**{f"{field}__contains": QUOTING}).values_list("pk", field)
        ):
            diagnosis, _, fault = text.partition(QUOTING)
            rows.filter(pk=pk).update(**{field: diagnosis}, last_fault=fault)


class Migration(migrations.Migration):
    dependencies = [("devices", "0002_fleet_and_teams")]
    operations = [
        migrations.AddField("device", "last_fault", models.TextField(blank=True)),
        migrations.AddField("fleetevent", "last_fault", models.TextField(blank=True)),
        migrations.RunPython(move_faults, migrations.RunPython.noop),
    ]
