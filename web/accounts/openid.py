"""Speaks OpenID Connect to the provider. Import it only when the extra `oidc` is installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import quote

import jwt
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationRequestView
from pydantic import BaseModel, ValidationError
from requests import HTTPError, RequestException, Response, get

from analysis.errors import BadInput
from web.accounts.identities import account_of, enrol
from web.accounts.openid_settings import OpenIdSettings
from web.http.links import server_url
from web.models import Role

_TIMEOUT_S = 5
_CLOCK_SKEW_S = 60
_LONGEST_SUBJECT = 255
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class ProviderFault(Exception):
    """The provider cannot be reached, or is not what the settings say."""


class Discovery(BaseModel):
    """https://openid.net/specs/openid-connect-discovery-1_0.html#ProviderMetadata"""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


def send_to_provider(request: HttpRequest) -> HttpResponse:
    response: HttpResponse = _Departure(provider=_discover()).get(request)
    return response


def user_returning(request: HttpRequest) -> User:
    """Checks what the provider sent the browser back with."""
    begun = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    if begun is None:
        raise BadInput("This sign-in was not started in this browser, or is already over.")
    request.session.modified = True
    if not request.GET.get("code"):
        why = request.GET.get("error_description") or request.GET.get("error", "no reason given")
        raise BadInput(f"The provider did not sign you in: {why[:200]}")
    backend = _Arrival(_discover())
    try:
        with _calling_provider():
            user: User = backend.authenticate(
                request, nonce=begun["nonce"], code_verifier=begun["code_verifier"]
            )
    except (jwt.PyJWTError, SuspiciousOperation, KeyError) as error:
        raise BadInput(f"The provider's ID token is not valid: {error}") from error
    if not user.is_active:
        raise BadInput(f"The account {user} is disabled. Ask a lab admin to enable it.")
    return user


def _configured() -> OpenIdSettings:
    return cast(OpenIdSettings, settings.OIDC)


def _discover() -> Discovery:
    issuer = _configured().issuer.rstrip("/")
    url = f"{issuer}/.well-known/openid-configuration"
    with _calling_provider():
        response = get(url, timeout=_TIMEOUT_S)
        response.raise_for_status()
    try:
        provider = Discovery.model_validate_json(response.content)
    except ValidationError as error:
        raise ProviderFault(
            f"{url} does not describe an OpenID provider. Check PACEGATE_OIDC_ISSUER."
        ) from error
    if provider.issuer.rstrip("/") != issuer:
        raise ProviderFault(
            f"The provider calls itself {provider.issuer}. Set PACEGATE_OIDC_ISSUER to that."
        )
    return provider


@contextmanager
def _calling_provider() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        status = cast(Response, error.response).status_code
        advice = "Try again later."
        if status < 500:
            advice = "Try again. If it lasts, check the server's PACEGATE_OIDC_ settings."
        raise ProviderFault(f"The provider answered with status {status}. {advice}") from error
    except RequestException as error:
        raise ProviderFault(
            f"The provider at {_configured().issuer} does not answer. Try again later."
        ) from error


class _Discovered:
    """Gives the library what was discovered, in place of the Django settings that it reads."""

    def __init__(self, provider: Discovery) -> None:
        self.provider = provider
        super().__init__()

    def get_settings(self, name: str, default: object = None) -> object:
        provider = self.provider
        methods = provider.token_endpoint_auth_methods_supported
        return {
            "OIDC_AUTHENTICATION_CALLBACK_URL": "oidc-callback",
            "OIDC_OP_AUTHORIZATION_ENDPOINT": provider.authorization_endpoint,
            "OIDC_OP_JWKS_ENDPOINT": provider.jwks_uri,
            "OIDC_OP_TOKEN_ENDPOINT": provider.token_endpoint,
            "OIDC_OP_USER_ENDPOINT": provider.userinfo_endpoint,
            "OIDC_RP_CLIENT_ID": _configured().client_id,
            "OIDC_RP_CLIENT_SECRET": _configured().client_secret,
            "OIDC_RP_SCOPES": "openid profile email",
            "OIDC_RP_SIGN_ALGO": "RS256",  # Makes it look the key up; _ALGORITHMS are accepted.
            "OIDC_TIMEOUT": _TIMEOUT_S,
            "OIDC_TOKEN_USE_BASIC_AUTH": "client_secret_post" not in methods,
            "OIDC_USE_PKCE": True,
        }.get(name, default)


def _callback_of(request: HttpRequest) -> dict[str, str]:
    """The library would go by the request alone, which a proxy may have rewritten."""
    return {"redirect_uri": server_url(request) + reverse("oidc-callback")}


class _Departure(_Discovered, OIDCAuthenticationRequestView):  # type: ignore[misc]
    def get_extra_params(self, request: HttpRequest) -> dict[str, str]:
        return _callback_of(request)


class _Arrival(_Discovered, OIDCAuthenticationBackend):  # type: ignore[misc]
    def get_token(self, payload: dict[str, str]) -> Any:
        if self.get_settings("OIDC_TOKEN_USE_BASIC_AUTH"):  # RFC 6749, section 2.3.1
            payload["client_secret"] = quote(payload["client_secret"], safe="")
        return super().get_token(payload | _callback_of(self.request))

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> dict[str, Any]:
        """The library checks neither the issuer nor the audience."""
        client = _configured().client_id
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            {"require": ["exp", "iat", "sub"]},
            audience=client,
            issuer=self.provider.issuer,
            leeway=_CLOCK_SKEW_S,
        )
        if claims.get("azp", client) != client:
            raise jwt.InvalidAudienceError("It was issued to another client")
        if not (0 < len(claims["sub"]) <= _LONGEST_SUBJECT and claims["sub"].isprintable()):
            raise jwt.InvalidTokenError("Its subject is malformed")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, claims: dict[str, Any]) -> User:
        issuer, subject = self.provider.issuer, claims["sub"]
        if user := account_of(issuer, subject):
            return user
        name = _name_in(claims)
        if not name and self.provider.userinfo_endpoint:
            name = _name_in(self.get_userinfo(access_token, id_token, claims))
        role = _configured().first_role
        return enrol(issuer, subject, name, Role[role.upper()] if role else None)


def _name_in(claims: dict[str, Any]) -> str:
    return str(claims.get("preferred_username") or claims.get("email") or "")
