import sys
import time
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client

from analysis.errors import BadInput
from tests.web.accounts.provider import CLIENT_ID, CLIENT_SECRET, running_provider
from web.accounts.openid_settings import OpenIdSettings, openid_settings
from web.accounts.users import account_named, create_user, reset_password, set_enabled
from web.administration.members import role_everywhere
from web.models import Identity, Membership, Role

WEB = httpx.Client(trust_env=False)


@pytest.fixture
def provider(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings.PUBLIC_URL = "https://testserver"
    with running_provider("https://testserver/oidc/callback/") as provider:
        settings.OIDC = OpenIdSettings(provider.issuer, CLIENT_ID, CLIENT_SECRET, "Acme ID", "")
        yield provider


def way_back(client, wanted="/devices/"):
    answer = WEB.get(client.get("/oidc/start/", {"next": wanted}).url)
    assert answer.status_code == 302, answer.text
    return answer.headers["Location"]


def sign_in(client=None):
    client = client or Client()
    client.get(way_back(client))
    return get_user(client)


def refusal(client, address, status=403):
    page = client.get(address)
    assert (page.status_code, get_user(client).is_authenticated) == (status, False)
    return page.context["problem"]


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_newcomer_gets_an_account_with_no_role(provider, client, chat, audited, method):
    provider.metadata = {"token_endpoint_auth_methods_supported": [method]}
    login = client.get("/login/?next=/account/").text
    assert 'href="/oidc/start/?next=/account/">Sign in with Acme ID' in login
    assert client.get(way_back(client, "/account/")).url == "/account/"
    assert "You have no role yet" in client.get("/account/").text
    assert client.get("/projects/chat/").status_code == 404
    assert not Membership.objects.exists()
    assert audited()[-1] == "dev-1 signed in by single sign-on, from 127.0.0.1"


def test_the_first_role_is_given_only_once(provider, settings):
    settings.OIDC = replace(settings.OIDC, first_role="viewer")
    assert role_everywhere(sign_in()) is Role.VIEWER
    Membership.objects.all().delete()
    assert role_everywhere(sign_in()) is None


def test_the_subject_finds_the_account_and_a_name_never_does(provider):
    User.objects.create_superuser("root", "root@example.com")
    first = sign_in()
    provider.claims |= {"preferred_username": "root", "email": "root@example.com"}
    assert sign_in() == first
    provider.claims["sub"] = "1002"
    assert sign_in().username == "root-2"
    provider.claims = {"sub": "1003", "preferred_username": "admin"}
    assert sign_in().username == "admin-2"


def test_the_same_subject_at_another_issuer_is_someone_else(provider):
    other = create_user("dev-1", None)
    Identity.objects.create(user=other, issuer="https://old.example.com", subject="1001")
    assert sign_in().username == "dev-1-2"


def test_a_token_without_a_name_is_completed_from_userinfo(provider):
    provider.claims, provider.userinfo = {"sub": "7"}, {"email": "<dev 7>@example.com"}
    assert sign_in().username == "dev-7-@example.com"


def test_a_provider_whose_clock_is_a_little_ahead_works(provider):
    provider.claims["iat"] = int(time.time()) + 30
    assert sign_in().is_authenticated


@pytest.mark.parametrize(
    "claims",
    [
        {"aud": "another-app"},
        {"aud": [CLIENT_ID, "another-app"], "azp": "another-app"},
        {"iss": "https://elsewhere.example.com"},
        {"exp": 1},
        {"exp": None},
        {"nonce": "replayed"},
        {"nonce": None},
        {"sub": None},
        {"sub": "a\0"},
    ],
    ids=str,
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(provider, client, claims):
    provider.claims |= claims
    assert "not valid" in refusal(client, way_back(client))
    assert not User.objects.exists()


def test_only_the_providers_own_key_signs(provider, client):
    stray = rsa.generate_private_key(65537, 2048)
    for provider.signing in (stray, "RS256"), (CLIENT_SECRET * 2, "HS256"), (None, "none"):
        assert "not valid" in refusal(client, way_back(client))


def test_the_way_back_works_once_and_only_in_the_browser_that_left(provider, client):
    address = way_back(client)
    assert "not started in this browser" in refusal(Client(), address)
    assert client.get(address).status_code == 302
    assert client.get(address).status_code == 403


def test_a_code_is_of_no_use_with_another_sign_ins_state(provider, client):
    code = parse_qs(urlsplit(way_back(Client())).query)["code"][0]
    state = parse_qs(urlsplit(way_back(client)).query)["state"][0]
    assert "status 400" in refusal(client, f"/oidc/callback/?code={code}&state={state}", 502)


def test_it_never_leads_to_another_site(provider, client):
    assert client.get(way_back(client, "//example.com/")).url == "/"


def test_a_refusal_by_the_provider_is_shown(provider, client):
    address = way_back(client).replace("code=", "error=access_denied&unused=")
    assert "access_denied" in refusal(client, address)


def test_a_disabled_account_stays_out(provider, client):
    set_enabled(sign_in(), False)
    assert "disabled" in refusal(client, way_back(client))


def test_the_account_cannot_get_a_password(provider, client):
    sign_in(client)
    new = {"new_password1": "seven green phones", "new_password2": "seven green phones"}
    assert client.post("/account/", new).status_code == 403
    with pytest.raises(BadInput, match="at the provider"):
        reset_password(account_named("dev-1"))


def test_a_provider_that_is_down_or_misconfigured_is_named(provider, client, settings):
    settings.OIDC = replace(settings.OIDC, client_secret="outdated")
    assert "PACEGATE_OIDC_" in refusal(client, way_back(client), 502)
    address = way_back(client)
    provider.metadata = {"issuer": "https://elsewhere.example.com"}
    assert "calls itself https://elsewhere" in refusal(client, "/oidc/start/", 502)
    provider.metadata = {"jwks_uri": None}
    assert "does not describe" in refusal(client, "/oidc/start/", 502)
    provider.shutdown()
    provider.server_close()
    assert "does not answer" in refusal(client, address, 502)
    assert "does not answer" in refusal(client, "/oidc/start/", 502)
    assert client.get("/login/").status_code == 200


def test_it_is_off_until_configured(client):
    assert client.get("/oidc/start/").status_code == 404
    assert "/oidc/" not in client.get("/login/").text


@pytest.fixture
def configure(monkeypatch):
    def read(**changes):
        sound = {"ISSUER": "https://id.example.com", "CLIENT_ID": "a", "CLIENT_SECRET": "hush"}
        for name, value in (sound | changes).items():
            monkeypatch.setenv(f"PACEGATE_OIDC_{name}", value)
        return openid_settings()

    return read


def test_a_bad_setting_is_named(configure):
    assert "hush" not in repr(configure())
    for name, value in ("CLIENT_ID", ""), ("ISSUER", "http://id.example.com"), ("ROLE", "owner"):
        with pytest.raises(BadInput, match=f"PACEGATE_OIDC_{name}"):
            configure(**{name: value})


def test_without_the_extra_the_error_names_it(configure, monkeypatch):
    monkeypatch.setitem(sys.modules, "authlib", None)
    with pytest.raises(BadInput, match=r"pacegate\[oidc\]"):
        configure()
