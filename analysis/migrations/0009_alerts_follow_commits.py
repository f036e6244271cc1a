import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("analysis", "0008_bases"),
    ]

    operations = [
        migrations.AddField(
            model_name="alert",
            name="note_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="note_by",
            field=models.CharField(blank=True, default="", max_length=150),
        ),
        migrations.AddField(
            model_name="alert",
            name="retracted",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="point",
            name="min_change",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="FormerBranch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("branch", models.CharField(blank=True, max_length=255)),
                ("pull_request", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="former_branches",
                        to="analysis.project",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="former_branches",
                        to="analysis.revision",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["project", "branch"], name="analysis_fo_project_66cf67_idx"
                    ),
                    models.Index(
                        fields=["project", "pull_request"], name="analysis_fo_project_fa85fd_idx"
                    ),
                ],
            },
        ),
    ]
