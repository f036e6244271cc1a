from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0005_fill_gate")]
    operations = [
        migrations.AddField("bisection", "announced_json", models.JSONField(blank=True, null=True)),
        migrations.RunSQL(
            "UPDATE scheduler_bisection SET announced_json = conclusion_json",
            migrations.RunSQL.noop,
        ),
    ]
