"""Accounts from before there were roles saw and acted on every project, and still do."""

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations

DEVELOPER = 2


def make_developers(apps: Apps, schema_editor: object) -> None:
    users, membership = apps.get_model(settings.AUTH_USER_MODEL), apps.get_model("web.Membership")
    membership.objects.bulk_create(
        membership(user=user, role=DEVELOPER) for user in users.objects.filter(memberships=None)
    )


class Migration(migrations.Migration):
    dependencies = [("web", "0002_fleet_and_teams")]
    operations = [migrations.RunPython(make_developers, migrations.RunPython.noop)]
