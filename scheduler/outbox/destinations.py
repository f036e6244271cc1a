"""Sets a destination. Its URL is never changed without its secret being given anew."""

import re
from datetime import datetime

import httpx
from django.db import transaction
from django.db.models import QuerySet

from analysis.errors import BadInput
from analysis.models import Project
from devices.suite.schema import CHANNEL_NAME
from scheduler.models import Destination
from scheduler.outbox.allowed_addresses import allowed_addresses
from scheduler.outbox.delivery import retry
from scheduler.outbox.encryption import Credentials, encrypt
from scheduler.outbox.errors import Undeliverable
from scheduler.outbox.forges.github_app import check_app
from scheduler.outbox.sender import FORGES
from scheduler.outbox.webhooks import new_signing_secret, signing_key

Kind = Destination.Kind

_NAME = re.compile(CHANNEL_NAME)
_ONE_WORD = re.compile(r"[!-~]{8,4000}")
_PORTS = range(1, 2**16)


def destinations_of(project: Project | None) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project).order_by("name")


def kinds_for(project: Project | None) -> list[Destination.Kind]:
    return [kind for kind in Kind if project or kind not in Destination.FORGES]


def check_kind(project: Project | None, kind: str) -> None:
    if kind not in kinds_for(project):
        kinds = ", ".join(kinds_for(project))
        raise BadInput(f"Choose a kind that {project or 'the lab'} can have: {kinds}.")


def set_destination(
    project: Project | None, kind: str, name: str, given: Credentials, now: datetime
) -> tuple[Destination, str | None]:
    """Replaces the one of the same name. Also returns a signing secret, if it made one."""
    check_kind(project, kind)
    name = name.strip() or kind
    if not _NAME.fullmatch(name):
        raise BadInput("A name is up to 50 letters, digits, dots and dashes, such as perf-alerts.")
    url, secret = _parsed(given.url.strip()), given.secret.strip()
    if (app_id := given.app_id.strip()) and kind != Kind.GITHUB:
        raise BadInput("Only GitHub takes an app's ID. Leave it out.")
    made = new_signing_secret() if kind == Kind.WEBHOOK and not secret else None
    if kind in FORGES:
        url = _checked_repository(kind, url, secret, app_id)
        address = str(url)
    else:
        _check_hook(kind, url, made or secret)
        address = url.netloc.decode()
    facts = {
        "kind": kind,
        "address": address,
        "encrypted": encrypt(Credentials(str(url), made or secret, app_id)),
        "paused_until": None,
    }
    with transaction.atomic():
        _check_no_clash(destinations_of(project), kind, name, address)
        destination, _ = Destination.objects.update_or_create(facts, project=project, name=name)
        retry(destination.deliveries.all(), now)
    return destination, made


def describe(destination: Destination) -> str:
    return f"the {destination.get_kind_display()} destination {destination} ({destination.address})"


def _parsed(text: str) -> httpx.URL:
    """Parses a URL. No error quotes it, since it may be a secret."""
    try:
        url = httpx.URL(text if _ONE_WORD.fullmatch(text) else "")
        is_sound = url.scheme in ("http", "https") and url.host and (url.port or 1) in _PORTS
    except (httpx.InvalidURL, ValueError):
        is_sound = False
    if not is_sound:
        raise BadInput("That is not a URL. Paste the whole of it, starting with https://.")
    return url.copy_with(fragment=None)


def _checked_repository(kind: str, url: httpx.URL, secret: str, app_id: str) -> httpx.URL:
    forge = FORGES[kind]
    # A clone URL may hold a user or a token, and this one is shown.
    path = url.raw_path.partition(b"?")[0].rstrip(b"/").removesuffix(b".git")
    url = url.copy_with(userinfo=b"", raw_path=path or b"/")
    repository = forge.locate(url)
    if repository is None:
        raise BadInput(f"That is not the URL of a repository. Give one like {forge.EXAMPLE}.")
    if app_id:
        check_app(app_id, secret)
    elif kind == Kind.GITHUB and secret.startswith("-----BEGIN"):
        raise BadInput("That is a private key, not a token. Give the ID of its GitHub App too.")
    elif not _ONE_WORD.fullmatch(secret):
        raise BadInput(f"{forge.NAME} needs a whole token, with no spaces, and {forge.ACCESS}.")
    _check_reach(repository.api)
    return url


def _check_hook(kind: str, url: httpx.URL, secret: str) -> None:
    if url.userinfo:
        raise BadInput("A user and password in the URL would not be sent. Take them out.")
    if kind == Kind.WEBHOOK:
        signing_key(secret)
    elif secret:
        raise BadInput(f"For {Kind(kind).label}, the URL is the secret. Leave the other one out.")
    _check_reach(url)


def _check_reach(url: httpx.URL) -> None:
    try:
        allowed_addresses(url)
    except Undeliverable as refusal:
        raise BadInput(str(refusal)) from None


def _check_no_clash(known: QuerySet[Destination], kind: str, name: str, address: str) -> None:
    if other := known.filter(name=name).exclude(kind=kind).first():
        raise BadInput(f"That is the name of {describe(other)}. Choose another.")
    same_repository = known.filter(kind__in=Destination.FORGES, address__iexact=address)
    if other := same_repository.exclude(name=name).first():
        raise BadInput(f"That repository is {describe(other)}. Use that name to replace its token.")
