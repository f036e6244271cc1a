"""Reads the Retry-After header, for the agent, the pipeline's client and the outbox alike."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def retry_after_s(header: str, now: datetime) -> float | None:
    """It holds seconds or a date (RFC 9110). None for anything else."""
    if header.isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(header)
        return max((until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds(), 0)
    return None
