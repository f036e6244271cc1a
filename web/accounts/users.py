"""People's accounts, and the one-time links that sign them in."""

import secrets
from datetime import timedelta
from urllib.parse import urlencode

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Project
from web.accounts.tokens import digest_of
from web.administration.audit import COMMAND_LINE, audit
from web.administration.members import set_role
from web.http.links import server_url
from web.models import Identity, Role, SignInLink

ADMIN = "admin"
LINK_LIFETIME_MINUTES = 30


@transaction.atomic
def create_user(
    name: str,
    password: str | None,
    role: Role | None = Role.DEVELOPER,
    project: Project | None = None,
    by: object = COMMAND_LINE,
) -> User:
    """Creates an account, with a role in one project or, if none is given, in all."""
    # With no password, the user signs in by link.
    user = User(username=User.normalize_username(name))
    user.set_password(password)
    try:
        user.clean_fields()
        if password is not None:
            validate_password(password, user)
        user.save()
    except ValidationError as error:
        raise BadInput(f"Cannot create {name!r}. {' '.join(error.messages)}") from None
    except IntegrityError:
        raise BadInput(
            f"{name} already has an account. `pacegate user link {name}` signs it in."
        ) from None
    audit(by, f"created the account {user}")
    set_role(user, role, project, by)
    return user


def account_named(name: str) -> User:
    if user := User.objects.filter(username=User.normalize_username(name)).first():
        return user
    raise BadInput(f"{name} has no account. Make one with `pacegate user create {name}`.")


def all_accounts() -> QuerySet[User]:
    users = User.objects.select_related("identity").prefetch_related("memberships__project")
    return users.order_by("username")


def uses_single_sign_on(user: User) -> bool:
    return Identity.objects.filter(user=user).exists()


@transaction.atomic
def set_lab_admin(user: User, wanted: bool, by: object = COMMAND_LINE) -> None:
    if not wanted:
        _require_another_lab_admin(user)
    if User.objects.filter(pk=user.pk, is_superuser=not wanted).update(is_superuser=wanted):
        audit(by, f"made {user} a lab admin" if wanted else f"removed {user} from the lab admins")


@transaction.atomic
def set_enabled(user: User, wanted: bool, by: object = COMMAND_LINE) -> None:
    if not wanted:
        _require_another_lab_admin(user)
        _sign_out_everywhere(user)
    if User.objects.filter(pk=user.pk, is_active=not wanted).update(is_active=wanted):
        audit(by, f"{'enabled' if wanted else 'disabled'} the account {user}")


@transaction.atomic
def remove_user(user: User, by: object = COMMAND_LINE) -> None:
    _require_another_lab_admin(user)
    audit(by, f"removed the account {user}")
    User.objects.filter(pk=user.pk).delete()


@transaction.atomic
def reset_password(user: User, by: object = COMMAND_LINE) -> str:
    """Voids the password. Returns the path of a link by which its owner chooses another."""
    if uses_single_sign_on(user):
        raise BadInput(f"{user} uses single sign-on. Reset the password at the provider.")
    _require_enabled(user)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    _sign_out_everywhere(user)
    audit(by, f"reset the password of {user}")
    return _new_link(user, reverse("account"))


def _require_another_lab_admin(user: User) -> None:
    # The lock stops two admins from demoting each other at the same moment.
    admins = User.objects.select_for_update().filter(is_superuser=True, is_active=True)
    if list(admins.order_by("pk")) == [user]:
        raise BadInput(f"{user} is the last lab admin. Make someone else a lab admin first.")


def _sign_out_everywhere(user: User) -> None:
    SignInLink.objects.filter(user=user).delete()
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


def nobody_has_signed_in() -> bool:
    return not User.objects.exclude(last_login=None).exists()


def sign_in_link(next_path: str = "/", name: str = ADMIN) -> str:
    """Returns an absolute URL that signs in once, and leads to `next_path`."""
    return server_url() + _new_link(account_for_link(name), next_path)


def account_for_link(name: str) -> User:
    """Returns the named account. Creates `admin` on demand, so the operator can always get in."""
    if name != ADMIN:
        return account_named(name)
    user, is_new = User.objects.get_or_create(
        username=ADMIN, defaults={"is_superuser": True, "password": make_password(None)}
    )
    if is_new:
        audit(COMMAND_LINE, f"created the account {ADMIN}, as a lab admin")
    return user


def issue_sign_in_link(user: User, by: object = COMMAND_LINE) -> str:
    """Returns the path of a new one-time sign-in link."""
    _require_enabled(user)
    audit(by, f"made a sign-in link for {user}")
    return _new_link(user, "/")


def _require_enabled(user: User) -> None:
    if not user.is_active:
        raise BadInput(f"{user} is disabled. Enable it first: `pacegate user enable {user}`.")


def _new_link(user: User, next_path: str) -> str:
    now = timezone.now()
    secret = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(
        digest=digest_of(secret),
        user=user,
        expires_at=now + timedelta(minutes=LINK_LIFETIME_MINUTES),
    )
    query = "" if next_path == "/" else "?" + urlencode({"next": next_path}, safe="/")
    return reverse("sign-in", args=[secret]) + query


def redeem_link(secret: str) -> User | None:
    links = SignInLink.objects.filter(
        digest=digest_of(secret), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests at once, only one deletes the row.
    return link.user if link and link.delete()[0] else None
