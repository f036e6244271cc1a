"""How an agent or a pipeline reaches the server: its address, a token, and what to retry."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from analysis.errors import BadInput
from analysis.redaction import shown_url

_TIMEOUT = httpx.Timeout(300.0, connect=10.0)
_RETRYABLE_STATUSES = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)


def connect(url: str, token: str) -> httpx.Client:
    """Returns an HTTP client for the routes under /api/v1/."""
    address = _checked_url(url)
    try:
        return httpx.Client(
            base_url=address.join(address.path.rstrip("/") + "/api/v1/"),
            headers={"Authorization": f"Bearer {_checked_token(token)}"},
            timeout=_TIMEOUT,
            # A proxy that the environment names cannot reach this machine's loopback.
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
        )
    except (httpx.InvalidURL, ValueError):
        # httpx quotes the part that it cannot parse, which may be the proxy's password.
        raise BadInput(
            "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be used. Write a proxy as "
            "http://USER:PASSWORD@HOST:3128, with any @ / ? # or % in the password percent-encoded."
        ) from None


def is_worth_retrying(response: httpx.Response) -> bool:
    return response.is_server_error or response.status_code in _RETRYABLE_STATUSES


def asked_pause_s(response: httpx.Response) -> float:
    return retry_after_s(response.headers.get("Retry-After", ""), datetime.now(UTC)) or 0


def reason_of(response: httpx.Response) -> str:
    """Returns the server's `detail`, or else a hint that this is not a Pacegate server."""
    with suppress(ValueError, KeyError, TypeError):
        return str(response.json()["detail"])
    return (
        f"{response.url} answered {response.status_code} {response.reason_phrase}, and not as "
        "Pacegate does. Check PACEGATE_URL, and any proxy in front of the server."
    )


def _checked_url(text: str) -> httpx.URL:
    if "@" in text:
        raise BadInput(
            f"PACEGATE_URL is {shown_url(text)!r}. Take the user and password out: they would be "
            "sent in place of PACEGATE_TOKEN. A proxy in front must let /api/ through without them."
        )
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise BadInput(
        f"PACEGATE_URL is {shown_url(text)!r}. Set it to the server's address, "
        "such as http://127.0.0.1:8000."
    )


def _checked_token(text: str) -> str:
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise BadInput(
            "PACEGATE_TOKEN holds no token. Set it to what `pacegate token create` prints on the "
            "server: with --project NAME for a pipeline, or --host NAME for an agent."
        )
    return token


def retry_after_s(header: str, now: datetime) -> float | None:
    """Parses Retry-After, which holds seconds or a date (RFC 9110). Returns None if neither."""
    if header.isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(header)
        return max((until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds(), 0)
    return None
