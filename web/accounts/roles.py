"""What a signed-in person may do. A lab admin is an admin of every project, and of the fleet."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from analysis.models import Project
from web.models import Membership, Role

_EVERYWHERE = None


def is_lab_admin(request: HttpRequest) -> bool:
    return request.user.is_authenticated and request.user.is_superuser


def visible_projects(request: HttpRequest) -> QuerySet[Project]:
    if is_lab_admin(request) or _EVERYWHERE in roles_by_project(request):
        return Project.objects.all()
    return Project.objects.filter(pk__in=list(roles_by_project(request)))


def role_in(request: HttpRequest, project: Project) -> Role | None:
    if is_lab_admin(request):
        return Role.ADMIN
    held = roles_by_project(request)
    return max((held[scope] for scope in (project.pk, _EVERYWHERE) if scope in held), default=None)


def require_role(request: HttpRequest, project: Project, needed: Role = Role.VIEWER) -> Role:
    """Returns the user's role. Raises 403 if it is too low, and 404 if they have none."""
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
    if "\0" in name:  # PostgreSQL refuses to look for it.
        raise Http404
    project = get_object_or_404(Project, name=name)
    require_role(request, project, needed)
    return project


def require_lab_admin(request: HttpRequest) -> None:
    if not is_lab_admin(request):
        raise PermissionDenied("Only a lab admin can do this. Ask whoever runs the server.")


def require_admin_of(request: HttpRequest, project: Project | None) -> None:
    """Requires an admin of the project or, with no project, a lab admin."""
    if project:
        require_role(request, project, Role.ADMIN)
    else:
        require_lab_admin(request)


def roles_by_project(request: HttpRequest) -> dict[int | None, Role]:
    """Returns the user's roles by project id, where None is every project. Cached per request."""
    cache = vars(request)
    if "roles_by_project" not in cache:
        rows = Membership.objects.filter(user=request.user.pk or 0).values_list("project", "role")
        cache["roles_by_project"] = {project: Role(role) for project, role in rows}
    held: dict[int | None, Role] = cache["roles_by_project"]
    return held
