"""When each background task last ran."""

from django.db import models


class ChoreRun(models.Model):
    """When a chore last ran to its end."""

    chore = models.CharField(primary_key=True, max_length=20)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.chore
