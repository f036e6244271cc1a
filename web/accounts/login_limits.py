"""Limits the guessing of passwords.

Guesses count against the network that they come from, never against the account alone, so a
stranger cannot lock its owner out. Each is recorded before its password is checked, which keeps
the limit exact however many processes check at once.
"""

import ipaddress
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.utils.crypto import salted_hmac

from web.models import PasswordGuess

GUESSES_PER_ACCOUNT = 5
GUESSES_PER_NETWORK = 50
WINDOW = timedelta(minutes=15)


class Throttled(Exception):
    def __init__(self, wait: timedelta) -> None:
        self.wait_s = math.ceil(wait.total_seconds())


@contextmanager
def throttled_login(name: str, address: str, now: datetime) -> Iterator[None]:
    """Throttles a password check, which raises if it is wrong. Use it outside a transaction."""
    PasswordGuess.objects.filter(at__lte=now - WINDOW).delete()
    guess = PasswordGuess.objects.create(
        network=network_of(address), name_digest=_digest_of(name), at=now
    )
    others = PasswordGuess.objects.filter(network=guess.network).exclude(pk=guess.pk)
    on_account = others.filter(name_digest=guess.name_digest)
    # A limit holds until the guess that reached it, counting back from the newest, grows old.
    limiting = [
        *on_account.order_by("-at")[GUESSES_PER_ACCOUNT - 1 : GUESSES_PER_ACCOUNT],
        *others.order_by("-at")[GUESSES_PER_NETWORK - 1 : GUESSES_PER_NETWORK],
    ]
    if limiting:
        guess.delete()
        raise Throttled(max(it.at for it in limiting) + WINDOW - now)
    yield
    reset_failed_logins(name, address)


def reset_failed_logins(name: str, address: str) -> None:
    """Forgets this network's failed logins to one account."""
    # Guesses at other accounts still count, or one's own would be a way to reset the limit.
    guesses = PasswordGuess.objects.filter(network=network_of(address))
    guesses.filter(name_digest=_digest_of(name)).delete()


def network_of(address: str) -> str:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return "unknown"
    if isinstance(parsed, ipaddress.IPv4Address):
        return str(parsed)
    # One IPv6 subscriber has at least a /64 to pick addresses from.
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def _digest_of(name: str) -> str:
    return salted_hmac(__name__, name, algorithm="sha256").hexdigest()
