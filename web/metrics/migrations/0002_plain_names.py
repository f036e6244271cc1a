from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("metrics", "0001_initial")]
    operations = [
        migrations.AlterModelTable("ChoreRun", "metrics_chorerun"),
        migrations.RenameModel("ChoreRun", "TaskRun"),
    ]
