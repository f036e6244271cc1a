"""Nothing here connects: the guard is asked directly, or the transport is a list."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
import pytest

from scheduler.outbox.allowed_addresses import check_address
from scheduler.outbox.backoff import LONGEST_WAIT, asked_wait
from scheduler.outbox.errors import TryLater, Undeliverable
from scheduler.outbox.forges.azure import Azure
from scheduler.outbox.forges.github import GitHub
from scheduler.outbox.forges.gitlab import GitLab
from scheduler.outbox.http_client import HttpSession
from scheduler.outbox.webhooks import signed_headers

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def send(url, sent, within_s=10):
    def take(request):
        sent.append(request)
        return httpx.Response(200, stream=httpx.ByteStream(b"ok"))

    url = httpx.URL(url)
    return HttpSession(url, httpx.MockTransport(take), lambda: NOW, within_s).send("POST", url, {})


@pytest.mark.parametrize("host", ["169.254.10.20", "2851998228", "[fe80::1]", "[::ffff:a9fe:a14]"])
def test_nothing_is_sent_to_a_link_local_address_however_it_is_spelt(host):
    sent = []
    with pytest.raises(Undeliverable, match="link-local"):
        send(f"https://{host}/hook", sent)
    assert sent == []


def test_a_request_goes_to_the_address_that_was_checked_under_its_own_name():
    sent = []
    send("https://localhost:8443/hook", sent)
    assert ip_address(sent[0].url.host).is_loopback
    assert sent[0].headers["host"] == "localhost:8443"
    assert sent[0].extensions["sni_hostname"] == "localhost"


def test_nothing_is_sent_past_the_deadline():
    sent = []
    with pytest.raises(TryLater, match="in time"):
        send("https://localhost/hook", sent, within_s=0)
    assert sent == []


def test_plain_http_is_for_private_networks_only():
    url = httpx.URL("http://forge.example/")
    check_address(ip_address("10.1.2.3"), url)
    with pytest.raises(Undeliverable, match="Use https"):
        check_address(ip_address("2600::1"), url)


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"retry-after": "30"}, 30),
        ({"retry-after": "Tue, 01 Jan 2030 00:02:00 GMT"}, 120),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, 1),
        ({"retry-after": "9" * 400}, LONGEST_WAIT.total_seconds()),
        ({"retry-after": "soon"}, None),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1893456090"}, 90),
        ({"x-ratelimit-remaining": "1", "x-ratelimit-reset": "1893456090"}, None),
        ({"ratelimit-remaining": "0", "ratelimit-reset": "45"}, 45),
    ],
)
def test_headers_say_how_long_to_wait(headers, wait_s):
    assert asked_wait(headers, NOW) == (wait_s and timedelta(seconds=wait_s))


@pytest.mark.parametrize(
    ("forge", "page", "api"),
    [
        (GitHub, "github.com/a/b", "api.github.com/repos/a/b"),
        (GitHub, "a.ghe.com/a/b", "api.a.ghe.com/repos/a/b"),
        (GitHub, "git.example/a/b/", "git.example/api/v3/repos/a/b"),
        (GitLab, "git.example/a/b/c.git", "git.example/api/v4/projects/a%2Fb%2Fc"),
        (GitLab, "git.example/lab/api/v4/a/b", "git.example/lab/api/v4/projects/a%2Fb"),
        (Azure, "dev.azure.com/o/p/_git/r", "dev.azure.com/o/p/_apis/git/repositories/r"),
        (Azure, "dev.azure.com/o/_git/r", "dev.azure.com/o/r/_apis/git/repositories/r"),
        (Azure, "git.example/tfs/c/p/_git/r", "git.example/tfs/c/p/_apis/git/repositories/r"),
    ],
)
def test_a_repositorys_page_gives_its_api(forge, page, api):
    repository = forge.locate(httpx.URL(f"https://{page}"))
    assert f"{repository.api}{repository.path}" == f"https://{api}"


def test_a_signature_matches_the_example_of_standard_webhooks():
    headers = signed_headers(
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        "msg_p5jXN8AQM9LWM0D4loKWxJek",
        b'{"test": 2432232314}',
        datetime.fromtimestamp(1614265330, UTC),
    )
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
