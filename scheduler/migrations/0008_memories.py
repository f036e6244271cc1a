"""What the lab learns of each scenario, and what of that an attempt was told."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("analysis", "0005_sentence_parts"),
        ("scheduler", "0007_plain_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="baselines_json",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.CreateModel(
            name="ScenarioMemory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("setup", models.CharField(max_length=64)),
                ("scenario", models.TextField()),
                ("metrics_json", models.JSONField(default=dict)),
                ("updated_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="analysis.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("project", "setup", "scenario"), name="one_memory_per_setup"
                    )
                ],
            },
        ),
    ]
