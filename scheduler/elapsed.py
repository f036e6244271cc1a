"""Words the time between two moments."""

from datetime import datetime, timedelta

from django.utils.timesince import timesince


def elapsed(start: datetime, end: datetime) -> str:
    if end - start < timedelta(minutes=1):
        return f"{max(int((end - start).total_seconds()), 0)} s"
    return timesince(start, end).replace("\N{NO-BREAK SPACE}", " ")
