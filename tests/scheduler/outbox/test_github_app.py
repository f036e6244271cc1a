"""A GitHub App, against a GitHub that checks its signatures, and the age of its tokens."""

from datetime import timedelta

import jwt
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from typer.testing import CliRunner

from analysis.errors import BadInput
from analysis.models import Project
from lab.commands.integration import group
from scheduler.models import Delivery, Destination
from scheduler.outbox.delivery import try_out
from tests.destinations import BOT, SOMEONE, TOKEN, GitHub, Reply
from tests.scheduler.outbox.test_pull_requests import MARKER, OLD, comparison, store
from web.models import AuditEntry

APP_ID = "12345"
KEY = rsa.generate_private_key(65537, 2048)


def as_pem(key):
    form = pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption()
    return key.private_bytes(*form).decode()


class GitHubWithApp(GitHub):
    def __init__(self, clock):
        super().__init__(clock)
        self.granted = {"statuses": "write", "pull_requests": "write"}
        self.issued, self.expires_at, self.key = [], clock(), KEY.public_key()
        self.pushes.append(OLD)

    def refusal(self, request):
        if not request.path.endswith(("/installation", "/access_tokens")):
            if self.clock() >= self.expires_at:
                return Reply(401, {"message": "Bad credentials"})
            return super().refusal(request)
        signed = request.headers["Authorization"].removeprefix("Bearer ")
        own_clock = {"verify_exp": False, "verify_iat": False}
        try:
            claims = jwt.decode(signed, self.key, ["RS256"], own_clock, issuer=APP_ID)
        except jwt.PyJWTError:
            return Reply(401, {"message": "A JSON web token could not be decoded"})
        now = self.clock().timestamp()
        return None if claims["iat"] <= now < claims["exp"] <= now + 600 else Reply(401, {})

    def routes(self):
        installation = Reply(200, {"id": 9, "app_slug": "perf"})
        bot = Reply(200, {"id": BOT, "login": "perf[bot]"})
        return super().routes() | {
            "GET /api/v3/user": lambda _: Reply(403, {"message": "Not accessible by integration"}),
            "GET /api/v3/users/perf%5Bbot%5D": lambda _: bot,
            "GET /api/v3/repos/acme/chat/installation": lambda _: installation,
            "POST /api/v3/app/installations/9/access_tokens": self.issue,
        }

    def issue(self, request):
        assert request.json["repositories"] == ["chat"]
        if not request.json["permissions"].items() <= self.granted.items():
            return Reply(422, {"message": "The permissions requested are not granted."})
        self.token, self.expires_at = f"ghs_{next(self.ids):036}", self.clock() + timedelta(hours=1)
        self.issued.append(self.token)
        return Reply(201, {"token": self.token, "expires_at": f"{self.expires_at:%FT%TZ}"})


def set_up(url, secret, *options, kind="github"):
    arguments = ["set", kind, "--project=chat", f"--repository={url}", *options]
    return CliRunner().invoke(group, arguments, input=secret, catch_exceptions=False)


@pytest.fixture
def github(start):
    Project.objects.create(name="chat")
    github = start(GitHubWithApp)
    set_up(github.url, as_pem(KEY).replace("\n", "\r\n"), f"--app-id={APP_ID}")
    return github


def test_a_token_is_reused_and_renewed_before_it_ends_or_once_it_is_revoked(github, deliver):
    copied = github.comment(MARKER, SOMEONE)
    for seconds, tokens in (0, 1), (50 * 60, 1), (6 * 60, 2):
        store(comparison(25 + tokens))
        deliver(seconds)
        assert len(github.issued) == tokens
    github.token = "revoked"
    store(comparison(40))
    deliver()
    assert len(github.issued) == 3
    assert set(Delivery.objects.values_list("state", flat=True)) == {"delivered"}
    assert (github.status(OLD)["state"], len(github.ours)) == (github.RED, 1)
    assert "40" in github.ours[0]["body"]
    assert copied["body"] == MARKER


def test_a_test_shows_a_missing_permission_and_a_deleted_key(github, clock):
    def outcome():
        return try_out(Destination.objects.get(), clock()).outcome

    assert "Signed in as perf[bot]" in outcome()
    github.granted["statuses"] = "read"
    assert "Give the app write access" in outcome()
    github.key = rsa.generate_private_key(65537, 2048).public_key()
    assert "the key is still one of that app's" in outcome()


def test_a_key_pasted_into_the_page_works_and_is_never_shown(github, admin_client, clock):
    page = "/projects/chat/settings/integrations/?kind=github"
    pasted = {"url": github.url, "secret": as_pem(KEY).replace("\n", "")}  # As a browser does.
    refused = admin_client.post(page, pasted).text
    saved = admin_client.post(page, pasted | {"app_id": APP_ID}, follow=True).text
    assert "Give the ID of its GitHub App" in refused
    assert "Saved github" in saved
    assert try_out(Destination.objects.get(), clock()).state == "delivered"
    rows = [list(it.objects.values()) for it in (Destination, Delivery, AuditEntry)]
    for secret in as_pem(KEY).splitlines()[3], *github.issued:
        assert secret not in f"{refused}{saved}{rows}"


@pytest.mark.parametrize(
    ("kind", "app_id", "secret", "words"),
    [
        ("github", APP_ID, TOKEN, "needs its private key"),
        ("github", APP_ID, as_pem(KEY)[:900], "needs its private key"),
        ("github", APP_ID, as_pem(ec.generate_private_key(ec.SECP256R1())), "its private key"),
        ("github", "perf", as_pem(KEY), "App ID or the Client ID"),
        ("gitlab", APP_ID, as_pem(KEY), "Only GitHub"),
    ],
    ids=["token", "cut short", "not RSA", "name", "GitLab"],
)
def test_a_wrong_key_or_id_is_refused_at_once(kind, app_id, secret, words):
    Project.objects.create(name="chat")
    with pytest.raises(BadInput, match=words):
        set_up("http://127.0.0.1:1/acme/chat", secret, f"--app-id={app_id}", kind=kind)
