"""What a signed-in person may do. A lab admin is an admin of every project, and of the fleet."""

from django.core.exceptions import PermissionDenied
from django.db.models import Max, Q, QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from analysis.models import Project
from web.models import Membership, Role


def is_lab_admin(request: HttpRequest) -> bool:
    return request.user.is_authenticated and request.user.is_superuser


def visible_projects(request: HttpRequest) -> QuerySet[Project]:
    held = _memberships(request)
    if is_lab_admin(request) or held.filter(project=None).exists():
        return Project.objects.all()
    return Project.objects.filter(pk__in=held.values("project"))


def role_in(request: HttpRequest, project: Project) -> Role | None:
    if is_lab_admin(request):
        return Role.ADMIN
    held = _memberships(request).filter(Q(project=project) | Q(project=None))
    highest = held.aggregate(role=Max("role"))["role"]
    return Role(highest) if highest else None


def require_role(request: HttpRequest, project: Project, needed: Role = Role.VIEWER) -> Role:
    """Returns the role held. To someone with none, the project does not exist."""
    role = role_in(request, project)
    if role is None:
        raise Http404
    if role < needed:
        raise PermissionDenied(
            f"This needs the role {needed.label} in {project}, and yours is {role.label}. "
            "Ask one of the project's admins."
        )
    return role


def project_named(request: HttpRequest, name: str, needed: Role = Role.VIEWER) -> Project:
    project = get_object_or_404(Project, name=name)
    require_role(request, project, needed)
    return project


def require_lab_admin(request: HttpRequest) -> None:
    if not is_lab_admin(request):
        raise PermissionDenied("Only a lab admin can do this. Ask whoever runs the server.")


def _memberships(request: HttpRequest) -> QuerySet[Membership]:
    return Membership.objects.filter(user=request.user.pk or 0)
