"""Who may call what: a project's token reaches its project, and a host's the agent's routes."""

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from analysis.models import Project
from devices.models import Host
from web.accounts.tokens import FIELD_KEY_PREFIX, authenticate_token
from web.models import Token


def bearer_secret(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def authenticated_token(authorization: str) -> Token:
    if not (secret := bearer_secret(authorization)):
        raise AuthenticationFailed(
            "The request has no token. Send the header `Authorization: Bearer TOKEN`, with "
            "a token from `pacegate token create`."
        )
    if secret.startswith(FIELD_KEY_PREFIX):
        raise PermissionDenied(
            "This is a field key, which can only send spans. Use a token from "
            "`pacegate token create`."
        )
    if (token := authenticate_token(secret)) is None:
        raise AuthenticationFailed(
            "The server does not know this token, or it was revoked. Make a new one there "
            "with `pacegate token create`."
        )
    return token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Token]:
        return None, authenticated_token(request.headers.get("Authorization", ""))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def authenticated_field_key(authorization: str) -> Token:
    """Refuses a pipeline's token too, so that nobody ships one inside an app."""
    secret = bearer_secret(authorization)
    if key := authenticate_token(secret, as_field_key=True):
        return key
    raise (PermissionDenied if authenticate_token(secret) else AuthenticationFailed)(
        "The request has no valid field key. Send the header `Authorization: Bearer KEY`, with a "
        "key from `pacegate token create --project NAME --field`."
    )


class FieldKeyAuthentication(BearerAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Token]:
        return None, authenticated_field_key(request.headers.get("Authorization", ""))


def project_of(request: Request) -> Project:
    if isinstance(request.auth, Token) and request.auth.project:
        return request.auth.project
    raise PermissionDenied(
        "This is an agent's token. Use one from `pacegate token create --project NAME`."
    )


def host_of(request: Request) -> Host:
    if isinstance(request.auth, Token) and request.auth.host:
        return request.auth.host
    raise PermissionDenied(
        "This is a project's token. An agent needs one from `pacegate token create --host NAME`."
    )


def named_project(request: Request, name: str | None) -> Project:
    project = project_of(request)
    if name and name != project.name:
        raise PermissionDenied(
            f"This token is for the project {project}, not {name}. "
            f"Check the name, or use a token from `pacegate token create --project {name}`."
        )
    return project


class HasProjectToken(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return bool(project_of(request))


class HasHostToken(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return bool(host_of(request))
