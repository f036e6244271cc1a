"""Finds or creates the account of a user whom an OpenID provider has authenticated."""

import re
from itertools import count

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from analysis.errors import BadInput
from web.accounts.users import ADMIN, create_user
from web.models import Identity, Role

_BY = "single sign-on"
_LONGEST_NAME = 140


def find_account(issuer: str, subject: str) -> User | None:
    """Finds it by issuer and subject only: people can often pick their own name or e-mail."""
    return User.objects.filter(identity__issuer=issuer, identity__subject=subject).first()


def create_account(issuer: str, subject: str, wanted_name: str, role: Role | None) -> User:
    try:
        with transaction.atomic():
            user = create_user(_free_name(wanted_name), None, role, by=_BY)
            Identity.objects.create(user=user, issuer=issuer, subject=subject)
            return user
    except (IntegrityError, BadInput):
        # The same person may have got there first, in another tab.
        if known := find_account(issuer, subject):
            return known
        raise


def _free_name(wanted: str) -> str:
    # ASCII only, so that no newcomer's name merely looks like a member's.
    stem = re.sub(r"[^A-Za-z0-9@.+_-]+", "-", wanted).strip("-")[:_LONGEST_NAME] or "user"
    similar = User.objects.filter(username__istartswith=stem).values_list("username", flat=True)
    taken = {ADMIN, *map(str.lower, similar)}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.lower() not in taken)
