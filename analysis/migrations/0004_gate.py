"""What the gate needs: whose fault a missing verdict is, lost iterations, and recent noise."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("analysis", "0003_fill_outcomes"),
    ]

    operations = [
        migrations.AddField(
            model_name="series",
            name="recent_cov",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="storedcomparison",
            name="app",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="storedcomparison",
            name="own_fault",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="storedsamples",
            name="lost",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="project",
            name="no_verdict_blocks",
            field=models.BooleanField(default=True),
        ),
    ]
