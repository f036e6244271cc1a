"""A clock that does not depend on how busy the machine is."""

from datetime import datetime, timedelta
from itertools import count

import pytest
from django.utils import timezone


@pytest.fixture(autouse=True)
def steady_clock(monkeypatch):
    """Each reading is a millisecond after the last.

    A phone is free for only seconds after its poll, which a loaded machine can spend on a request.
    Models hold on to `timezone.now` itself, so this replaces the class that it reads.
    """
    start, readings = timezone.now(), count()

    class AnyDatetime(type):
        def __instancecheck__(cls, value):
            return isinstance(value, datetime)

    class Steady(metaclass=AnyDatetime):
        @staticmethod
        def now(tz):
            return start + timedelta(milliseconds=next(readings))

    monkeypatch.setattr(timezone, "datetime", Steady)
