from django.apps.registry import Apps
from django.db import migrations
from django.utils import timezone


def quarantine(apps: Apps, schema_editor: object) -> None:
    """Has each phone whose last onboarding failed checked again, before it takes another job."""
    now = timezone.now()
    devices = apps.get_model("devices", "Device").objects
    devices.filter(onboarding_json__pool=None, quarantined_at=None).update(
        quarantined_at=now,
        quarantine_reason="It failed its onboarding. Mend what failed, and onboard it again.",
        ailment="failing",
        health_warning="",
        next_calibration_at=now,
    )


class Migration(migrations.Migration):
    dependencies = [("devices", "0004_plain_names")]

    operations = [migrations.RunPython(quarantine, migrations.RunPython.noop)]
