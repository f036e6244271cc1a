"""Who can see a project, and in which role."""

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import BadInput
from web.accounts.roles import project_named
from web.accounts.users import account_named
from web.administration.members import people_in, set_role
from web.models import Role
from web.pages.parts.pagination import page_of
from web.pages.settings.forms import RoleField, outcome_of, page_with_form, posted, show


class MemberForm(forms.Form):
    name = forms.CharField(label="Account", max_length=150)
    role = RoleField(initial=Role.DEVELOPER)


@page_with_form
def members(request: HttpRequest, name: str) -> HttpResponse:
    """One form adds a member, changes a role or, with `remove`, takes it away."""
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

    form = MemberForm(posted(request))
    if person := outcome_of(form, assign):
        may_have_stepped_down = person == request.user and not person.is_superuser
        return redirect("projects") if may_have_stepped_down else redirect("members", name)
    page = page_of(request, people_in(project))
    return show(
        request, "members", form, tab="members", project=project, page=page, roles=list(Role)
    )
