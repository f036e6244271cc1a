"""Speaks OpenID Connect to the provider. Import it only when the extra `oidc` is installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from authlib.integrations.base_client.errors import MismatchingStateError
from authlib.integrations.django_client import OAuth, OAuthError
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from pydantic import BaseModel, ValidationError
from requests import HTTPError, RequestException, Response, get

from analysis.errors import BadInput
from web.accounts.identities import create_account, find_account
from web.accounts.openid_settings import OpenIdSettings
from web.http.links import server_url
from web.models import Role

_TIMEOUT_S = 5
_CLOCK_SKEW_S = 60
_LONGEST_SUBJECT = 255
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class ProviderError(Exception):
    """The provider cannot be reached, or is not what the settings say."""


class Discovery(BaseModel):
    """https://openid.net/specs/openid-connect-discovery-1_0.html#ProviderMetadata"""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


def redirect_to_provider(request: HttpRequest) -> HttpResponse:
    request.session["oidc_login_next"] = request.GET.get("next", "")
    callback = server_url(request) + reverse("oidc-callback")
    return cast(HttpResponse, _client(_discover()).authorize_redirect(request, callback))


def authenticate_callback(request: HttpRequest) -> User:
    """Validates the provider's callback and returns its user, who is created if new."""
    if not request.GET.get("code") or request.GET.get("error"):
        why = request.GET.get("error_description") or request.GET.get("error", "no reason given")
        raise BadInput(f"The provider did not sign you in: {why[:200]}")
    client = _client(provider := _discover())
    with _calling_provider():
        token = client.authorize_access_token(request, leeway=_CLOCK_SKEW_S)
        subject = token.get("userinfo", {}).get("sub", "")
        if not (0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
            raise BadInput("The provider's ID token is not valid: its subject is malformed.")
        if not (user := find_account(provider.issuer, subject)):
            name = _name_in(token["userinfo"])
            if not name and provider.userinfo_endpoint:
                name = _name_in(client.userinfo(token=token))
            role = _configured().first_role
            user = create_account(
                provider.issuer, subject, name, Role[role.upper()] if role else None
            )
    if not user.is_active:
        raise BadInput(f"The account {user} is disabled. Ask a lab admin to enable it.")
    return user


def _client(provider: Discovery) -> Any:
    by_post = "client_secret_post" in provider.token_endpoint_auth_methods_supported
    return OAuth().register(
        "oidc",
        client_id=_configured().client_id,
        client_secret=_configured().client_secret,
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": f"client_secret_{'post' if by_post else 'basic'}",
            "default_timeout": _TIMEOUT_S,
        },
        # Authlib would drop the status of a refusal.
        compliance_fix=lambda it: it.register_compliance_hook("access_token_response", _checked),
        id_token_signing_alg_values_supported=_ALGORITHMS,
        **provider.model_dump(),
    )


def _checked(response: Response) -> Response:
    response.raise_for_status()
    return response


def _configured() -> OpenIdSettings:
    return cast(OpenIdSettings, settings.OIDC)


def _discover() -> Discovery:
    issuer = _configured().issuer.rstrip("/")
    url = f"{issuer}/.well-known/openid-configuration"
    with _calling_provider():
        response = _checked(get(url, timeout=_TIMEOUT_S))
    try:
        provider = Discovery.model_validate_json(response.content)
    except ValidationError as error:
        raise ProviderError(
            f"{url} does not describe an OpenID provider. Check PACEGATE_OIDC_ISSUER."
        ) from error
    if provider.issuer.rstrip("/") != issuer:
        raise ProviderError(
            f"The provider calls itself {provider.issuer}. Set PACEGATE_OIDC_ISSUER to that."
        )
    return provider


@contextmanager
def _calling_provider() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise BadInput(
            "This sign-in was not started in this browser, or is already over."
        ) from None
    except (OAuthError, JoseError) as error:
        raise BadInput(f"The provider's ID token is not valid: {error}") from error
    except HTTPError as error:
        status = cast(Response, error.response).status_code
        advice = "Try again later."
        if status < 500:
            advice = "Try again. If it lasts, check the server's PACEGATE_OIDC_ settings."
        raise ProviderError(f"The provider answered with status {status}. {advice}") from error
    except RequestException as error:
        raise ProviderError(
            f"The provider at {_configured().issuer} does not answer. Try again later."
        ) from error


def _name_in(claims: dict[str, Any]) -> str:
    return str(claims.get("preferred_username") or claims.get("email") or "")
