"""Which addresses the outbox may connect to. Private ones are fine: forges are self-hosted too."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

import httpx

from scheduler.outbox.errors import Undeliverable

# AWS over IPv6, Google Cloud over IPv6 and Alibaba Cloud serve an instance's credentials from
# addresses that are not link-local.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200")))


def allowed_addresses(url: httpx.URL) -> list[str]:
    """Returns what its host resolves to now, if anything. Connect to no other address."""
    try:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for address in addresses:
        check_address(ip_address(address), url)
    return addresses


def check_address(address: IPv4Address | IPv6Address, url: httpx.URL) -> None:
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if address.is_link_local or address in _METADATA:
        raise Undeliverable(
            f"{url.host} is a link-local or metadata address, where a cloud keeps this server's "
            "own credentials. Give the service's usual address."
        )
    if address.is_unspecified or address.is_multicast:
        raise Undeliverable(
            f"{url.host} is not the address of one machine. Give the service's own."
        )
    if url.scheme == "http" and address.is_global:
        raise Undeliverable(
            f"{url.host} is on the internet, where http:// would give the secret away. Use https://."
        )
