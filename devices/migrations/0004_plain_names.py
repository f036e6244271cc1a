from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("devices", "0003_last_fault")]
    operations = [
        migrations.AlterModelTable("Outing", "devices_outing"),
        migrations.RenameModel("Outing", "AttemptSummary"),
        migrations.AlterField(
            "AttemptSummary",
            "device",
            models.ForeignKey(
                "devices.device", models.CASCADE, related_name="summaries", db_index=False
            ),
        ),
    ]
