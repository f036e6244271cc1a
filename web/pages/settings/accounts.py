"""The lab's accounts, for its admins."""

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from analysis.errors import BadInput
from web.accounts import users as lab_accounts
from web.accounts.roles import require_lab_admin
from web.administration.members import role_everywhere, roles_in_projects, set_role
from web.http.links import server_url
from web.models import Role
from web.pages.parts.pagination import paginate
from web.pages.settings.forms import (
    RoleField,
    form_view,
    post_data,
    render_settings,
    search_in,
    submit_form,
)


class NewAccountForm(forms.Form):
    name = forms.CharField(max_length=150)
    role = RoleField(none="None", label="Role in every project")


class AccessForm(forms.Form):
    role = RoleField(
        none="None",
        label="Role in every project",
        help_text="It covers new projects too. Where a project gives a higher one, that counts.",
    )
    lab_admin = forms.BooleanField(
        required=False, help_text="Manages phones, hosts and accounts, and every project."
    )


@form_view
def accounts(request: HttpRequest) -> HttpResponse:
    def create(name: str, role: Role | None) -> User:
        return lab_accounts.create_user(name, None, role, by=request.user)

    require_lab_admin(request)
    form = NewAccountForm(post_data(request))
    if person := submit_form(form, create):
        return _show_account(request, person, lab_accounts.issue_sign_in_link(person, request.user))
    search = search_in(request)
    page = paginate(request, lab_accounts.all_accounts().filter(username__icontains=search))
    return render_settings(request, "accounts", form, tab="accounts", page=page, search=search)


@form_view
def account(request: HttpRequest, pk: int) -> HttpResponse:
    require_lab_admin(request)
    person = get_object_or_404(User, pk=pk)
    if request.method != "POST":
        return _show_account(request, person)
    try:
        if link := _apply_action(request, person):
            return _show_account(request, person, link)
    except BadInput as refusal:
        return _show_account(request, person, problem=str(refusal))
    lab_admins = User.objects.filter(is_superuser=True, is_active=True)
    if person == request.user and not lab_admins.contains(person):
        return redirect("projects")
    if request.POST["action"] == "remove":
        messages.success(request, f"Removed {person}.")
        return redirect("accounts")
    messages.success(request, "Saved.")
    return redirect("lab-account", pk)


def _apply_action(request: HttpRequest, person: User) -> str | None:
    """Carries out the posted action. Returns the path of a sign-in link, if it makes one."""
    by, access = request.user, AccessForm(request.POST)
    match request.POST.get("action"):
        case "link":
            return lab_accounts.issue_sign_in_link(person, by)
        case "reset":
            return lab_accounts.reset_password(person, by)
        case "enable" | "disable" as action:
            lab_accounts.set_enabled(person, action == "enable", by)
        case "remove":
            lab_accounts.remove_user(person, by)
        case "save" if access.is_valid():
            lab_accounts.set_lab_admin(person, access.cleaned_data["lab_admin"], by)
            set_role(person, access.cleaned_data["role"], None, by)
        case _:
            raise BadInput("The form was incomplete. Reload the page, and try again.")
    return None


def _show_account(
    request: HttpRequest, person: User, link: str = "", problem: str = ""
) -> HttpResponse:
    access = {"role": role_everywhere(person), "lab_admin": person.is_superuser}
    return render_settings(
        request,
        "account",
        AccessForm(initial=access),
        problem,
        tab="accounts",
        person=person,
        single_sign_on=lab_accounts.uses_single_sign_on(person),
        page=paginate(request, roles_in_projects(person)),
        link=link and server_url(request) + link,
        link_minutes=lab_accounts.LINK_LIFETIME_MINUTES,
    )
