from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0013_bases"),
    ]

    operations = [
        migrations.AddField(
            model_name="fieldalert",
            name="note_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="fieldalert",
            name="note_by",
            field=models.CharField(blank=True, default="", max_length=150),
        ),
    ]
