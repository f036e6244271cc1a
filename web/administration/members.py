"""Gives and takes roles."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from analysis.models import Project
from web.administration.audit import COMMAND_LINE, audit
from web.models import Membership, Role


@transaction.atomic
def set_role(
    user: User, role: Role | None, project: Project | None, by: object = COMMAND_LINE
) -> None:
    """Sets a role, or with None removes it. No project means all, including future ones."""
    where = f"in {project or 'every project'}"
    held = Membership.objects.filter(user=user, project=project)
    if role is None:
        if held.delete()[0]:
            audit(by, f"took away the role of {user} {where}", project)
    elif not held.filter(role=role).exists():
        Membership.objects.update_or_create(user=user, project=project, defaults={"role": role})
        audit(by, f"gave {user} the role {role.label} {where}", project)


def role_everywhere(user: User) -> Role | None:
    held = user.memberships.filter(project=None).first()
    return Role(held.role) if held else None


def roles_in_projects(user: User) -> QuerySet[Membership]:
    held = user.memberships.exclude(project=None)
    return held.select_related("project").order_by("project__name")


def users_of(project: Project) -> QuerySet[User]:
    """Returns all who can see the project, annotated with `role_here` and `role_everywhere`."""
    roles = Membership.objects.filter(user=OuterRef("pk")).values("role")
    people = User.objects.annotate(
        role_here=Subquery(roles.filter(project=project)),
        role_everywhere=Subquery(roles.filter(project=None)),
    )
    has_access = (
        Q(is_superuser=True) | Q(role_here__isnull=False) | Q(role_everywhere__isnull=False)
    )
    return people.filter(has_access).order_by("username")
