"""Takes a request's scheme and sender from a trusted proxy, and sends plain HTTP to HTTPS."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponsePermanentRedirect
from django.http.request import split_domain_port
from django.http.response import HttpResponseBase

from web.http.healthz import HEALTH_PATH
from web.metrics.view import METRICS_PATH
from web.middleware.content_security import Handler

_WITH_PORT = re.compile(r"([\d.]+):\d+|\[(.+)\](?::\d+)?")


def middleware(handle: Handler) -> Handler:
    def handle_as_sent(request: HttpRequest) -> HttpResponseBase:
        forwarded = _apply_forwarding(request)
        if request.path in (HEALTH_PATH, METRICS_PATH):
            # A balancer and Prometheus call by address, which ALLOWED_HOSTS would refuse.
            request.META["HTTP_HOST"] = "localhost"
        elif settings.REDIRECT_TO_HTTPS and not request.is_secure():
            host, _ = split_domain_port(request.META.get("HTTP_HOST", ""))
            if forwarded or host not in settings.LOOPBACK_HOSTS:
                url = settings.PUBLIC_URL + request.get_full_path()
                return HttpResponsePermanentRedirect(url, preserve_request=True)
        return handle(request)

    return handle_as_sent


def _apply_forwarding(request: HttpRequest) -> bool:
    """Applies and removes X-Forwarded-*. Returns whether a trusted proxy named the scheme."""
    meta = request.META
    scheme = meta.pop("HTTP_X_FORWARDED_PROTO", "").rpartition(",")[2].strip().lower()
    senders = meta.pop("HTTP_X_FORWARDED_FOR", "").split(",")
    if not _is_trusted(meta.get("REMOTE_ADDR", "")):
        return False
    # Each proxy appends its own caller, so what stands before an untrusted one may be forged.
    for sender in reversed(senders):
        try:
            meta["REMOTE_ADDR"] = str(_address_in(sender.strip()))
        except ValueError:
            break
        if not _is_trusted(meta["REMOTE_ADDR"]):
            break
    if scheme == "https":
        meta["wsgi.url_scheme"] = scheme
    return bool(scheme)


def _is_trusted(text: str) -> bool:
    try:
        address = _address_in(text)
    except ValueError:
        return False
    return any(address in network for network in settings.TRUSTED_PROXIES)


def _address_in(text: str) -> IPv4Address | IPv6Address:
    """Parses an IP address, which may have a port or be IPv4-mapped."""
    # Azure's gateway adds the port, and a socket on `::` reports IPv4 as `::ffff:a.b.c.d`.
    found = _WITH_PORT.fullmatch(text)
    address = ip_address(found[1] or found[2] if found else text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
