"""Gives each commit that was judged earlier the outcome of its deciding comparison."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import OuterRef, Subquery


def fill_outcomes(apps: Apps, _editor: object) -> None:
    judged = apps.get_model("analysis", "Revision").objects.exclude(deciding=None)
    comparisons = apps.get_model("analysis", "StoredComparison").objects
    judged.update(outcome=Subquery(comparisons.filter(pk=OuterRef("deciding")).values("verdict")))
    judged.filter(deciding__acceptance__isnull=False).update(outcome="accepted")


class Migration(migrations.Migration):
    dependencies = [("analysis", "0002_fleet_and_teams")]
    operations = [migrations.RunPython(fill_outcomes, migrations.RunPython.noop)]
