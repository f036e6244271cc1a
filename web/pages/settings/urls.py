"""The routes for signing in, and of the settings."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from web.pages.settings import (
    accounts,
    audit_log,
    integrations,
    own_account,
    projects,
    sign_in,
    tokens,
)

urlpatterns = [
    path("login/", sign_in.by_password, name="login"),
    path("login/<str:secret>/", sign_in.by_link, name="sign-in"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("oidc/start/", sign_in.oidc_start, name="oidc-start"),
    path("oidc/callback/", sign_in.oidc_callback, name="oidc-callback"),
    path("account/", own_account.own_account, name="account"),
    path("settings/", projects.projects, name="settings"),
    path("settings/accounts/", accounts.accounts, name="accounts"),
    path("settings/accounts/<int:pk>/", accounts.account, name="lab-account"),
    path("settings/hosts/", tokens.hosts, name="hosts"),
    path("settings/audit/", audit_log.lab_log, name="lab-audit"),
    path("projects/<str:name>/settings/", projects.general, name="project-settings"),
    path("projects/<str:name>/settings/members/", projects.members, name="members"),
    path("projects/<str:name>/settings/tokens/", tokens.project_tokens, name="project-tokens"),
    path("projects/<str:name>/settings/audit/", audit_log.project_log, name="project-audit"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke-token"),
    path("settings/integrations/", integrations.integrations, name="lab-integrations"),
    path(
        "projects/<str:name>/settings/integrations/", integrations.integrations, name="integrations"
    ),
    path("destinations/<int:pk>/test/", integrations.test, name="test-destination"),
    path("destinations/<int:pk>/remove/", integrations.remove, name="remove-destination"),
    path("deliveries/<int:pk>/retry/", integrations.retry, name="retry-delivery"),
]
