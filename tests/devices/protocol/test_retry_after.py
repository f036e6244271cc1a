from datetime import UTC, datetime

import pytest

from devices.protocol.connection import retry_after_s


@pytest.mark.parametrize(
    ("header", "pause_s"),
    [
        ("120", 120),
        ("Thu, 01 Jan 2026 00:00:30 GMT", 30),
        ("Thu Jan  1 00:00:30 2026", 30),
        ("Wed, 31 Dec 2025 00:00:00 GMT", 0),
        (f"Thu, 01 Jan {'9' * 30} 00:00:30 GMT", None),
        *((nonsense, None) for nonsense in ("", "-1", "nan", "soon")),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, pause_s):
    assert retry_after_s(header, datetime(2026, 1, 1, tzinfo=UTC)) == pause_s
