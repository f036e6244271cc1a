"""A person's own roles and password."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters

from web.accounts.login_limits import Throttled, throttled_login
from web.accounts.users import uses_single_sign_on
from web.administration.audit import audit
from web.administration.members import role_everywhere, roles_in_projects
from web.pages.parts.pagination import paginate
from web.pages.settings.forms import form_view, post_data, render_settings
from web.pages.settings.sign_in import address_of, throttled_response


class ThrottledChangeForm(PasswordChangeForm):
    """Throttles guesses of the old password, from a browser that was left signed in."""

    address = ""

    def clean_old_password(self) -> str:
        with throttled_login(self.user.get_username(), self.address, timezone.now()):
            return super().clean_old_password()


@sensitive_post_parameters()
@form_view
def own_account(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = _password_form(request, user)
    try:
        if form and form.is_valid():
            # Only this field, so that an admin's change to the account meanwhile is not undone.
            form.save(commit=False).save(update_fields=["password"])
            update_session_auth_hash(request, user)
            audit(user, "changed their password")
            messages.success(request, "Your password is saved. Other browsers are signed out.")
            return redirect("account")
    except Throttled as refusal:
        return throttled_response(request, refusal)
    page = paginate(request, roles_in_projects(user))
    return render_settings(
        request, "own_account", form, page=page, everywhere=role_everywhere(user)
    )


def _password_form(request: HttpRequest, user: User) -> "SetPasswordForm[User] | None":
    if uses_single_sign_on(user):
        if request.method == "POST":
            # With one, the account would outlive its owner's removal at the provider.
            raise PermissionDenied("An account that uses single sign-on has no password here.")
        return None
    form: SetPasswordForm[User] = SetPasswordForm(user, post_data(request))
    if user.has_usable_password():
        form = change = ThrottledChangeForm(user, post_data(request))
        change.address = address_of(request)
        change.fields["old_password"].widget.attrs.pop("autofocus")
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common one."
    form.fields["new_password2"].label = "New password, again"
    form.fields["new_password2"].help_text = ""
    return form
