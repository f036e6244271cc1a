from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0006_announced_conclusion")]
    operations = [
        migrations.AlterModelTable("Pulse", "scheduler_pulse"),
        migrations.RenameModel("Pulse", "ProcessHeartbeat"),
        migrations.RenameField("Destination", "sealed", "encrypted"),
    ]
