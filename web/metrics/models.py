"""When each background task last ran to its end."""

from django.db import models


class TaskRun(models.Model):
    chore = models.CharField(primary_key=True, max_length=20)
    at = models.DateTimeField()

    class Meta:
        db_table = "metrics_chorerun"

    def __str__(self) -> str:
        return self.chore
