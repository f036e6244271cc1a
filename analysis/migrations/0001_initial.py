import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(max_length=100)),
                ("base", models.CharField(blank=True, max_length=100)),
                ("branch", models.CharField(blank=True, max_length=255)),
                ("pull_request", models.PositiveIntegerField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="analysis.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Scenario",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scenarios",
                        to="analysis.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Metric",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("unit", models.TextField(blank=True)),
                (
                    "scenario",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metrics",
                        to="analysis.scenario",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredComparison",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=64)),
                ("imported", models.BooleanField(default=False)),
                ("measured", models.BooleanField()),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("regressed", "regressed"),
                            ("improved", "improved"),
                            ("unchanged", "unchanged"),
                            ("inconclusive", "inconclusive"),
                            ("failed", "failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("sentence", models.TextField()),
                ("comparison_json", models.JSONField()),
                ("policy_json", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comparisons",
                        to="analysis.project",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comparisons",
                        to="analysis.revision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SampleSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("device", models.CharField(blank=True, max_length=301)),
                ("pool", models.TextField(blank=True)),
                ("suite_fingerprint", models.CharField(blank=True, max_length=64)),
                ("conditions_json", models.JSONField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "comparison",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sample_sets",
                        to="analysis.storedcomparison",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="revision",
            name="deciding",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="analysis.storedcomparison",
            ),
        ),
        migrations.CreateModel(
            name="StoredSamples",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "side",
                    models.CharField(
                        choices=[("before", "before"), ("after", "after")], max_length=6
                    ),
                ),
                ("round", models.PositiveBigIntegerField()),
                ("build", models.CharField(blank=True, db_index=True, max_length=64)),
                ("tests", models.CharField(blank=True, max_length=64)),
                ("flags", models.JSONField(blank=True, default=dict)),
                ("explains", models.BooleanField(default=False)),
                ("values", models.JSONField()),
                (
                    "metric",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="analysis.metric",
                    ),
                ),
                (
                    "sample_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="analysis.sampleset",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="scenario",
            constraint=models.UniqueConstraint(
                fields=("project", "name"), name="one_scenario_per_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="metric",
            constraint=models.UniqueConstraint(
                fields=("scenario", "name", "unit"), name="one_metric_per_name"
            ),
        ),
        migrations.AddIndex(
            model_name="storedcomparison",
            index=models.Index(fields=["project", "-id"], name="analysis_st_project_91d1d3_idx"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["project", "-id"], name="analysis_re_project_52f854_idx"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                fields=["project", "branch", "-id"], name="analysis_re_project_cd6068_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                fields=("project", "commit"), name="one_revision_per_commit"
            ),
        ),
    ]
