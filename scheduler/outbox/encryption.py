"""Encrypts a destination's URL and secret with a key drawn from the server's secret key."""

import base64
import json
from dataclasses import astuple, dataclass, field

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from scheduler.outbox.errors import Undeliverable


@dataclass(frozen=True)
class Credentials:
    url: str = field(repr=False)
    secret: str = field(default="", repr=False)
    """A forge's token, a GitHub App's private key, or a webhook's signing secret."""
    app_id: str = ""
    """Of a GitHub App."""


def encrypt(credentials: Credentials) -> str:
    return _cipher().encrypt(json.dumps(astuple(credentials)).encode()).decode()


def decrypt(encrypted: str) -> Credentials:
    try:
        return Credentials(*json.loads(_cipher().decrypt(encrypted)))
    except InvalidToken:
        raise Undeliverable(
            "Its secret cannot be decrypted, because the server's secret key has changed. "
            "Put the old key back, or set the destination again."
        ) from None


def _cipher() -> Fernet:
    key = salted_hmac("pacegate.outbox", "destinations", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
