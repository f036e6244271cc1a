"""The suites that each commit came with."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("analysis", "0004_gate"),
        ("scheduler", "0003_open_jobs_into_lanes"),
    ]

    operations = [
        migrations.CreateModel(
            name="CommitSuite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(max_length=100)),
                ("app", models.TextField(blank=True)),
                ("flag", models.CharField(blank=True, max_length=200)),
                ("name", models.TextField(blank=True)),
                ("phones", models.TextField(blank=True)),
                ("tests", models.BooleanField()),
                ("of_pull_request", models.BooleanField()),
                ("suite_json", models.JSONField()),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="commit_suites",
                        to="analysis.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["project", "of_pull_request", "-id"],
                        name="scheduler_c_project_131b3f_idx",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("project", "commit", "fingerprint"),
                        name="one_row_per_commit_and_suite",
                    )
                ],
            },
        ),
    ]
