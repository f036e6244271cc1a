"""Holds back apps that send too much, so that pages and agents keep their share of the server.

Each process counts for itself, in memory.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus

from django.conf import settings

from web.middleware.rate_limits import TokenBuckets
from web.otlp.replies import OtlpRefusal

_MOST_REQUESTS = 10
"""Of the server's 16 threads."""
_RETRY_WHEN_BUSY_S = 2
_SHARE_OF_ONE_ADDRESS = 2 / 3
_BYTES_THAT_COUNT_AS_A_SPAN = 2048

_places = threading.BoundedSemaphore(_MOST_REQUESTS)
turn_to_decode = threading.Lock()
"""Held while a body is in memory, which can take a hundred times its size once decoded."""


@contextmanager
def place_to_ingest() -> Iterator[None]:
    """Admits a few requests at a time, and asks the rest to come back."""
    if not _places.acquire(blocking=False):
        message = "The server is busy with other spans. Send these again."
        raise OtlpRefusal(HTTPStatus.SERVICE_UNAVAILABLE, message, _RETRY_WHEN_BUSY_S)
    try:
        yield
    finally:
        _places.release()


def spend_bytes(key_id: int, network: str, size_bytes: int) -> None:
    """Charges for a body before it is parsed, whatever it turns out to hold."""
    _spend(f"bytes {key_id}", network, size_bytes // _BYTES_THAT_COUNT_AS_A_SPAN)


def spend_spans(key_id: int, network: str, spans: int) -> None:
    _spend(f"spans {key_id}", network, spans)


def _spend(key: str, network: str, spans: int) -> None:
    """Counts against the address first, so that one client cannot use up the whole key."""
    addresses, keys = _buckets(settings.FIELD_SPANS_PER_MINUTE)
    address, spans, now_s = f"{key} {network}", min(spans, addresses.per_minute), time.monotonic()
    if wait_s := addresses.spend(address, now_s, spans):
        raise _too_many("from this address", addresses, wait_s)
    if wait_s := keys.spend(key, now_s, spans):
        addresses.spend(address, now_s, -spans)
        raise _too_many("with this key", keys, wait_s)


def _too_many(whose: str, limit: TokenBuckets, wait_s: int) -> OtlpRefusal:
    message = (
        f"More than {limit.per_minute:,} spans a minute came {whose}, which is the limit. "
        f"Wait {wait_s} s, and sample fewer installs."
    )
    return OtlpRefusal(HTTPStatus.TOO_MANY_REQUESTS, message, wait_s)


@cache
def _buckets(per_minute: int) -> tuple[TokenBuckets, TokenBuckets]:
    return TokenBuckets(max(int(per_minute * _SHARE_OF_ONE_ADDRESS), 1)), TokenBuckets(per_minute)
