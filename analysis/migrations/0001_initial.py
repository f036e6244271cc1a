import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Acceptance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("by", models.CharField(max_length=150)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("withdrawn_by", models.CharField(blank=True, max_length=150)),
                ("withdrawn_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Override",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("gate", models.BooleanField()),
                ("reason", models.TextField()),
                ("by", models.CharField(max_length=150)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_by", models.CharField(blank=True, max_length=150)),
                ("removed_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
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
            name="Series",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pool", models.TextField()),
                (
                    "standing",
                    models.CharField(
                        choices=[
                            ("candidate", "candidate"),
                            ("gating", "gating"),
                            ("probation", "probation"),
                        ],
                        default="candidate",
                        max_length=10,
                    ),
                ),
                ("blocks", models.JSONField(blank=True, default=list)),
                (
                    "direction",
                    models.CharField(
                        choices=[("lower", "lower"), ("higher", "higher"), ("none", "none")],
                        default="lower",
                        max_length=6,
                    ),
                ),
                ("threshold_pct", models.FloatField(default=10.0)),
                ("min_change", models.FloatField(default=0)),
                ("explains", models.BooleanField(default=False)),
                ("suite_gate", models.BooleanField(blank=True, null=True)),
                ("measured_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "metric",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="series",
                        to="analysis.metric",
                    ),
                ),
                (
                    "override",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="analysis.override",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="override",
            name="series",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="overrides",
                to="analysis.series",
            ),
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("branch", models.CharField(blank=True, max_length=255)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("step", "Step"),
                            ("creep", "Creep"),
                            ("budget", "Budget"),
                            ("probation", "Probation"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("accepted", "Accepted"),
                            ("false", "False"),
                            ("recovered", "Recovered"),
                        ],
                        default="open",
                        max_length=12,
                    ),
                ),
                ("commit", models.CharField(blank=True, max_length=100)),
                ("last_commit", models.CharField(blank=True, max_length=100)),
                ("before", models.FloatField(blank=True, null=True)),
                ("after", models.FloatField(blank=True, null=True)),
                ("change_pct", models.FloatField(blank=True, null=True)),
                ("note", models.TextField(blank=True)),
                ("triaged_by", models.CharField(blank=True, max_length=150)),
                ("triaged_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("recovered_at", models.DateTimeField(blank=True, null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="analysis.project",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="analysis.series",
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
                ("judged", models.CharField(blank=True, max_length=64)),
                ("virtual", models.BooleanField(default=False)),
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
                (
                    "informs",
                    models.CharField(
                        choices=[
                            ("history", "History"),
                            ("noise", "Noise"),
                            ("nothing", "Nothing"),
                        ],
                        max_length=10,
                    ),
                ),
                ("base", models.CharField(blank=True, max_length=100)),
                ("branch", models.CharField(blank=True, max_length=255)),
                ("pull_request", models.PositiveIntegerField(blank=True, null=True)),
                ("flag", models.CharField(blank=True, max_length=200)),
                ("filed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "acceptance",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="analysis.acceptance",
                    ),
                ),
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
                ("os_fingerprint", models.TextField(blank=True)),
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
            name="Point",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("base", models.CharField(blank=True, max_length=100)),
                ("branch", models.CharField(blank=True, max_length=255)),
                ("flag", models.CharField(blank=True, max_length=200)),
                ("value", models.FloatField()),
                ("before", models.FloatField(blank=True, null=True)),
                ("change_pct", models.FloatField(blank=True, null=True)),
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
                ("budget", models.FloatField(blank=True, null=True)),
                ("device", models.CharField(blank=True, max_length=301)),
                ("setup", models.CharField(blank=True, max_length=64)),
                ("suite_fingerprint", models.CharField(blank=True, max_length=64)),
                ("searched", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "revision",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="points",
                        to="analysis.revision",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="points",
                        to="analysis.series",
                    ),
                ),
                (
                    "comparison",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="points",
                        to="analysis.storedcomparison",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="acceptance",
            name="comparison",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="acceptances",
                to="analysis.storedcomparison",
            ),
        ),
        migrations.CreateModel(
            name="StoredContract",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("contract_json", models.JSONField()),
                ("stored_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="analysis.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredExplanation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("explanation_json", models.JSONField(blank=True, null=True)),
                ("due_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                (
                    "sample_set",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="analysis.sampleset",
                    ),
                ),
            ],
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
                ("suite_fingerprint", models.CharField(blank=True, max_length=64)),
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
        migrations.AddField(
            model_name="sampleset",
            name="screened_against",
            field=models.ManyToManyField(blank=True, related_name="+", to="analysis.storedsamples"),
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(max_length=100)),
                ("ancestor", models.CharField(max_length=100)),
                ("is_parent", models.BooleanField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="analysis.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "-id"], name="analysis_li_project_fe1b7d_idx")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("project", "commit", "ancestor", "is_parent"),
                        name="one_link_per_pair",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("build", models.CharField(max_length=64)),
                ("flags", models.JSONField(blank=True, default=dict)),
                ("scenario", models.TextField()),
                ("observed_json", models.JSONField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="observations",
                        to="analysis.project",
                    ),
                ),
                (
                    "sample_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="analysis.sampleset",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "build"], name="analysis_ob_project_a306f3_idx")
                ],
            },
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
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=("metric", "pool"), name="one_series_per_pool"
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["project", "-id"], name="analysis_al_project_ed956e_idx"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                fields=["project", "state", "-id"], name="analysis_al_project_739f93_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="storedcomparison",
            index=models.Index(fields=["project", "-id"], name="analysis_st_project_91d1d3_idx"),
        ),
        migrations.AddIndex(
            model_name="storedcomparison",
            index=models.Index(condition=models.Q(("filed", False)), fields=["id"], name="unfiled"),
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
        migrations.AddIndex(
            model_name="point",
            index=models.Index(
                fields=["series", "flag", "branch", "-revision", "-id"],
                name="analysis_po_series__11218d_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="point",
            index=models.Index(fields=["series", "-id"], name="analysis_po_series__8b4443_idx"),
        ),
        migrations.AddIndex(
            model_name="point",
            index=models.Index(
                condition=models.Q(("searched", False)), fields=["id"], name="unsearched"
            ),
        ),
        migrations.AddConstraint(
            model_name="point",
            constraint=models.UniqueConstraint(
                fields=("comparison", "series"), name="one_point_per_series"
            ),
        ),
    ]
