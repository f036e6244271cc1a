"""What is wrong with a server's set-up, in terms of its variables. It migrates nothing."""

from collections.abc import Iterator

from django.conf import settings
from django.core import checks
from redis import RedisError

from lab.server.celery import broker
from lab.server.startup import check_what_is_shared, needs_migrating

_USE_HTTPS = "Put a TLS proxy in front, and set PACEGATE_PUBLIC_URL to its https:// address."
_FIXES = {
    "security.W004": "Browsers are not told to keep to HTTPS. Set PACEGATE_HSTS_S above 0.",
    "security.W008": "Plain HTTP is served. Name the TLS proxy in PACEGATE_TRUSTED_PROXIES.",
    "security.W009": "The secret is weak. Set PACEGATE_SECRET_KEY to 50 random characters or more.",
    "security.W012": f"Sessions travel in the clear. {_USE_HTTPS}",
    "security.W016": f"The CSRF cookie travels in the clear. {_USE_HTTPS}",
}


def problems(deploy: bool) -> Iterator[str]:
    if not needs_migrating():
        check_what_is_shared()
    if settings.REDIS_URL:
        try:
            broker().ping()
        except RedisError as error:
            yield f"Cannot use Redis: {error} Check REDIS_URL, and that Redis is running."
    for message in checks.run_checks(include_deployment_checks=deploy):
        if message.level >= checks.WARNING and not message.is_silenced():
            yield _FIXES.get(message.id or "", str(message))
