"""Reads the OpenID provider's settings from the environment."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from analysis.errors import BadInput
from analysis.redaction import shown_url

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FIRST_ROLES = ("viewer", "developer")


@dataclass(frozen=True)
class OpenIdSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    """What the sign-in button calls the provider."""
    first_role: str
    """The role that a newcomer gets in every project. Empty for none."""


def openid_settings() -> OpenIdSettings | None:
    given = {name: _variable(name) for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
    if not any(given.values()):
        return None
    if missing := [f"PACEGATE_OIDC_{name}" for name, value in given.items() if not value]:
        raise BadInput(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer, client_id, client_secret = given.values()
    if not _is_safe_url(issuer):
        raise BadInput(
            f"PACEGATE_OIDC_ISSUER is {shown_url(issuer)!r}. Set it to the provider's issuer, "
            "with https and no user, such as https://login.example.com/realms/mobile."
        )
    role = _variable("ROLE")
    if role and role not in _FIRST_ROLES:
        raise BadInput(f"PACEGATE_OIDC_ROLE is {role!r}. Use viewer or developer, or unset it.")
    if not find_spec("authlib"):
        raise BadInput(
            "PACEGATE_OIDC_ISSUER is set, but single sign-on is not installed. "
            "Install Pacegate again with the extra: `pacegate[oidc]`."
        )
    name = _variable("NAME") or "single sign-on"
    return OpenIdSettings(issuer, client_id, client_secret, name, role)


def _variable(name: str) -> str:
    return os.environ.get(f"PACEGATE_OIDC_{name}", "").strip()


def _is_safe_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    schemes = ("https", "http") if parts.hostname in _LOOPBACK else ("https",)
    return bool(parts.hostname) and parts.scheme in schemes and "@" not in url
