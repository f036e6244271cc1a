"""The lab's list of projects, and the general settings and the members of one."""

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import BadInput
from analysis.models import Project
from web.accounts.roles import project_named, require_lab_admin
from web.accounts.users import account_named
from web.administration.audit import audit
from web.administration.members import set_role, users_of
from web.administration.registry import checked_name, register_project
from web.models import Role
from web.pages.parts.pagination import paginate
from web.pages.settings.forms import RoleField, form_view, post_data, render_settings, submit_form


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="CI passes it as --project.")


class GeneralForm(forms.Form):
    no_verdict_blocks = forms.BooleanField(
        required=False,
        label="Block a change that has no verdict",
        help_text="A job can end without one, when it is too noisy or the lab cannot measure it. "
        "Turn this off to only warn of those. A regression, a missing scenario and a job that "
        "cannot run always block.",
    )
    allows_skips = forms.BooleanField(
        required=False,
        label="Let pipelines skip measuring",
        help_text="With submit --skip, a commit passes unmeasured, and its status says why. "
        "Whoever can edit the pipeline can use it. Identical builds always pass without a phone.",
    )


@form_view
def projects(request: HttpRequest) -> HttpResponse:
    def create(name: str) -> Project:
        if Project.objects.filter(name=checked_name(name, "project")).exists():
            raise BadInput(f"There is a project named {name} already. Choose another name.")
        return register_project(name, request.user)

    require_lab_admin(request)
    form = NewProjectForm(post_data(request))
    if project := submit_form(form, create):
        messages.success(request, f"Created {project}. Next, give its CI a token.")
        return redirect("project-tokens", project.name)
    rows = Project.objects.order_by("name")
    return render_settings(request, "projects", form, tab="projects", page=paginate(request, rows))


@form_view
def general(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name, Role.ADMIN)
    initial = {field: getattr(project, field) for field in GeneralForm.base_fields}
    form = GeneralForm(post_data(request), initial=initial)
    if not form.is_valid():
        return render_settings(request, "general", form, tab="general", project=project)
    for field in form.changed_data:
        setattr(project, field, form.cleaned_data[field])
    project.save(update_fields=form.changed_data)
    if "allows_skips" in form.changed_data:
        audit(request.user, f"{'allowed' if project.allows_skips else 'forbade'} skips", project)
    if "no_verdict_blocks" in form.changed_data:
        effect = "block" if project.no_verdict_blocks else "only warn"
        audit(request.user, f"made a job with no verdict {effect}", project)
    messages.success(request, "Saved.")
    return redirect("project-settings", name)


class MemberForm(forms.Form):
    name = forms.CharField(label="Account", max_length=150)
    role = RoleField(initial=Role.DEVELOPER)


@form_view
def members(request: HttpRequest, name: str) -> HttpResponse:
    """Lists the members. Its form adds one, changes a role or, with `remove`, takes it away."""
    project = project_named(request, name, Role.ADMIN)

    def assign(name: str, role: Role) -> User:
        try:
            person = account_named(name)
        except BadInput:
            raise BadInput(f"{name} has no account. A lab admin can make one.") from None
        if "remove" in request.POST:
            set_role(person, None, project, request.user)
            messages.success(request, f"{person} is no longer a member of {project}.")
        else:
            set_role(person, role, project, request.user)
            messages.success(request, f"{person} has the role {role.label} in {project}.")
        return person

    form = MemberForm(post_data(request))
    if person := submit_form(form, assign):
        may_have_stepped_down = person == request.user and not person.is_superuser
        return redirect("projects") if may_have_stepped_down else redirect("members", name)
    page = paginate(request, users_of(project))
    return render_settings(
        request, "members", form, tab="members", project=project, page=page, roles=list(Role)
    )
