"""The lab's list of projects, and the general settings of one."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import BadInput
from analysis.models import Project
from web.accounts.roles import project_named, require_lab_admin
from web.administration.audit import audit
from web.administration.registry import checked_name, register_project
from web.models import Role
from web.pages.parts.pagination import page_of
from web.pages.settings.forms import outcome_of, page_with_form, posted, show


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


@page_with_form
def projects(request: HttpRequest) -> HttpResponse:
    def create(name: str) -> Project:
        if Project.objects.filter(name=checked_name(name, "project")).exists():
            raise BadInput(f"There is a project named {name} already. Choose another name.")
        return register_project(name, request.user)

    require_lab_admin(request)
    form = NewProjectForm(posted(request))
    if project := outcome_of(form, create):
        messages.success(request, f"Created {project}. Next, give its CI a token.")
        return redirect("project-tokens", project.name)
    rows = Project.objects.order_by("name")
    return show(request, "projects", form, tab="projects", page=page_of(request, rows))


@page_with_form
def general(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name, Role.ADMIN)
    form = GeneralForm(posted(request), initial={"no_verdict_blocks": project.no_verdict_blocks})
    if not form.is_valid():
        return show(request, "general", form, tab="general", project=project)
    if form.has_changed():
        project.no_verdict_blocks = form.cleaned_data["no_verdict_blocks"]
        project.save(update_fields=["no_verdict_blocks"])
        effect = "block" if project.no_verdict_blocks else "only warn"
        audit(request.user, f"made a job with no verdict {effect}", project)
    messages.success(request, "Saved.")
    return redirect("project-settings", name)
