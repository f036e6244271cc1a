"""A notice as a signed webhook, by the Standard Webhooks specification."""

import base64
import hmac
import secrets
from datetime import datetime

from analysis.errors import BadInput
from analysis.reports.wording import abridged
from scheduler.models import Delivery
from scheduler.outbox.notices import Notice

PAYLOAD_VERSION = 1
_PREFIX = "whsec_"
_KEY_BYTES = range(24, 65)


def new_signing_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not secret.startswith(_PREFIX) or len(key) not in _KEY_BYTES:
        raise BadInput(
            f"A signing secret is {_PREFIX} and then 24 to 64 random bytes in base64. "
            "Leave it out to have one made."
        )
    return key


def payload(delivery: Delivery, notice: Notice) -> dict[str, object]:
    data = {
        "project": notice.project,
        "title": abridged(notice.title),
        "text": notice.text,
        "url": notice.link,
        "virtual": notice.virtual,
    }
    return {
        "type": delivery.event,
        "version": PAYLOAD_VERSION,
        "timestamp": delivery.created_at.isoformat(),
        "data": data | notice.facts,
    }


def signed_headers(secret: str, message_id: str, body: bytes, now: datetime) -> dict[str, str]:
    """Signs a body with the try's own timestamp, so that a receiver can refuse a replay."""
    timestamp = str(int(now.timestamp()))
    digest = hmac.digest(
        signing_key(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256"
    )
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
