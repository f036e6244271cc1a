"""Issues, checks and revokes bearer tokens."""

import hashlib
import re
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Project
from devices.models import Host
from web.models import Token

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_SHOWN_CHARACTERS = 10
_USE_RECORDED_EVERY = timedelta(minutes=1)


def digest_of(secret: str) -> str:
    """The secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_project_token(name: str) -> str:
    """For a pipeline. Creates the project if it is new."""
    return _issue(project=Project.objects.get_or_create(name=_checked(name, "project"))[0])


@transaction.atomic
def issue_host_token(name: str) -> str:
    """For an agent. Creates the host if it is new."""
    return _issue(host=Host.objects.get_or_create(name=_checked(name, "host"))[0])


def _checked(name: str, kind: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name!r} cannot name a {kind}. Use up to 100 letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit."
        )
    return name


def _issue(project: Project | None = None, host: Host | None = None) -> str:
    secret = f"pg_{secrets.token_urlsafe(32)}"
    prefix = secret[:_SHOWN_CHARACTERS]
    Token.objects.create(digest=digest_of(secret), prefix=prefix, project=project, host=host)
    return secret


def use_token(secret: str) -> Token | None:
    valid = Token.objects.filter(digest=digest_of(secret), revoked_at=None)
    token = valid.select_related("project", "host").first()
    now = timezone.now()
    if token and (token.used_at is None or now - token.used_at > _USE_RECORDED_EVERY):
        valid.update(used_at=now)
    return token


def valid_tokens() -> list[Token]:
    return list(Token.objects.filter(revoked_at=None).select_related("project", "host"))


def revoke_token(token_id: int) -> None:
    if not Token.objects.filter(pk=token_id, revoked_at=None).update(revoked_at=timezone.now()):
        raise BadInput(f"No valid token has the id {token_id}. `pacegate token list` shows them.")
