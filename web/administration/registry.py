"""Adds projects and hosts to the lab, and finds a project that was added."""

import re

from django.db import transaction

from analysis.errors import BadInput
from analysis.models import Project
from devices.models import Host
from web.administration.audit import audit

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@transaction.atomic
def register_project(name: str, by: object) -> Project:
    """Returns the project of that name, which is created if it is new."""
    project, is_new = Project.objects.get_or_create(name=checked_name(name, "project"))
    if is_new:
        audit(by, "created the project", project)
    return project


@transaction.atomic
def register_host(name: str, by: object) -> Host:
    """Returns the host of that name, which is created if it is new."""
    host, is_new = Host.objects.get_or_create(name=checked_name(name, "host"))
    if is_new:
        audit(by, f"added host {host}")
    return host


def registered_project(name: str) -> Project:
    if project := Project.objects.filter(name=checked_name(name, "project")).first():
        return project
    raise BadInput(
        f"There is no project {name!r}. `pacegate token create --project NAME` creates one."
    )


def checked_name(name: str, kind: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name!r} cannot name a {kind}. Use up to 100 letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit."
        )
    return name
