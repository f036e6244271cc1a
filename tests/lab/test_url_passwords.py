import pytest

from analysis.errors import BadInput
from analysis.redaction import shown_url, without_url_passwords
from devices.protocol.connection import connect
from lab.server.environment import public_url
from web.accounts.openid_settings import openid_settings
from web.pages.settings.integrations import DestinationForm

WORD = "pw123456"
PARSED = [
    f"https://ci:{WORD}@lab.test",
    f"redis://:{WORD}@lab.test:6379/0",
    f"https://{WORD}@lab.test/app.git",
    f"https://ci:a/{WORD}@{WORD}#@lab.test",
    f"https://me@corp.test:{WORD}@lab.test",
    f"postgres://lab.test/db?sslmode=require&password={WORD}",
]
MISTYPED = [f"ci:{WORD}@lab.test", f"http://ci:12/{WORD}@lab.test", f"http:/ci:{WORD} x@lab.test"]


@pytest.mark.parametrize("url", PARSED)
def test_a_text_loses_the_password_and_keeps_the_host(url):
    shown = without_url_passwords(f"No answer from {url}. Ask a@b.test.")
    assert WORD not in shown
    assert "lab.test" in shown
    assert shown.endswith("Ask a@b.test.")


@pytest.mark.parametrize(
    "url", ["http://h:8000/logo@2x.png", "http://[::1]:80/@me", "http://h/?to=a@b"]
)
def test_a_url_without_a_password_stays(url):
    assert without_url_passwords(url) == url


@pytest.mark.parametrize("url", PARSED + MISTYPED)
def test_no_refusal_of_a_setting_repeats_its_password(monkeypatch, url):
    for name in ("PUBLIC_URL", "OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET"):
        monkeypatch.setenv(f"PACEGATE_{name}", url)
    for read in (public_url, openid_settings, lambda: connect(url, "token")):
        with pytest.raises(BadInput, match=r"lab\.test") as refusal:
            read()
        assert WORD not in str(refusal.value) + shown_url(url)


def test_a_mistyped_proxy_is_refused_without_its_password(monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://ci:{WORD}/x@proxy.test")
    with pytest.raises(BadInput, match="HTTPS_PROXY") as refusal:
        connect("https://lab.test", "token")
    assert WORD not in str(refusal.value)


def test_a_usage_error_does_not_repeat_a_password(pacegate):
    result = pacegate("changes", "history.csv", PARSED[0])
    assert "https://ci:[secret]@lab.test" in result.stderr
    assert WORD not in result.stderr


def test_a_form_with_an_error_does_not_give_a_clone_urls_token_back(rf):
    form = DestinationForm(rf.post("/", {"url": PARSED[2]}), "github", "")
    assert 'value="https://lab.test/app.git"' in str(form["url"])
