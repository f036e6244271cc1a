"""People's accounts, and the one-time links that sign them in."""

import secrets
from datetime import timedelta
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from analysis.errors import BadInput
from web.addresses import server_url
from web.models import SignInLink
from web.tokens import digest_of

ADMIN = "admin"
LINK_LIFETIME_MINUTES = 30


def create_user(name: str, password: str | None) -> User:
    """With no password, the user signs in by link."""
    if User.objects.filter(username=name).exists():
        raise BadInput(f"{name} already has an account. `pacegate user link {name}` signs it in.")
    user = User(username=name)
    user.set_password(password)
    try:
        user.full_clean()
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise BadInput(f"Cannot create {name!r}. {' '.join(error.messages)}") from None
    user.save()
    return user


def nobody_has_signed_in() -> bool:
    return not User.objects.exclude(last_login=None).exists()


def sign_in_link(next_path: str = "/", name: str = ADMIN) -> str:
    """A whole URL that signs in once, and leads to `next_path`."""
    now = timezone.now()
    secret = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(
        digest=digest_of(secret),
        user=_find_user(name),
        expires_at=now + timedelta(minutes=LINK_LIFETIME_MINUTES),
    )
    query = "" if next_path == "/" else "?" + urlencode({"next": next_path}, safe="/")
    return f"{server_url()}{reverse('sign-in', args=[secret])}{query}"


def _find_user(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    if name == ADMIN:
        return User.objects.create_superuser(ADMIN)
    raise BadInput(f"{name} has no account. Make one with `pacegate user create {name}`.")


def redeem_link(secret: str) -> User | None:
    links = SignInLink.objects.filter(
        digest=digest_of(secret), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests at once, only one deletes the row.
    return link.user if link and link.delete()[0] else None
