"""How people sign in."""

from web.accounts.openid_settings import openid_settings

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "projects"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
CSRF_FAILURE_VIEW = "web.http.errors.csrf_failure"
OIDC = openid_settings()
"""`PACEGATE_OIDC_ISSUER`: Turns single sign-on on, with an issuer such as
`https://login.example.com/realms/mobile`. Pacegate discovers the endpoints and keys from it, asks
for `openid profile email`, and reads no groups. ID tokens must be signed with an RSA or EC key.
Accounts are found by issuer and subject, so under a new issuer everyone is a newcomer.

`PACEGATE_OIDC_CLIENT_ID`: The id of a confidential client for the authorization code flow.

`PACEGATE_OIDC_CLIENT_SECRET`: That client's secret.

`PACEGATE_OIDC_NAME`: What the sign-in button calls the provider.

`PACEGATE_OIDC_ROLE`: `viewer` or `developer`: the role that a newcomer gets in every project.
Without it, a newcomer has no role until an admin gives one.
"""
