from ipaddress import ip_network

import pytest

PROXY, STRANGER = "10.0.0.2", "192.0.2.9"
HOST = "pacegate.example.com"


@pytest.fixture
def get(client, settings):
    settings.PUBLIC_URL = f"https://{HOST}"
    settings.ALLOWED_HOSTS = [HOST, *settings.LOOPBACK_HOSTS]
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/24")]
    settings.REDIRECT_TO_HTTPS = True

    def get(path, peer, host=HOST, **forwarded):
        headers = {f"X-Forwarded-{name}": value for name, value in forwarded.items()}
        return client.get(path, REMOTE_ADDR=peer, headers=headers | {"Host": host})

    return get


def test_a_trusted_proxy_names_the_scheme_and_the_sender(get):
    reply = get("/api/v1/jobs/", PROXY, Proto="https", For=f"127.0.0.1, {STRANGER}, 10.0.0.3")
    assert (reply.status_code, reply["Strict-Transport-Security"]) == (401, "max-age=31536000")
    assert reply.wsgi_request.META["REMOTE_ADDR"] == STRANGER


@pytest.mark.parametrize(("peer", "scheme"), [(STRANGER, "https"), (PROXY, "http")])
def test_plain_http_is_redirected_whatever_a_stranger_claims(get, peer, scheme):
    reply = get("/api/v1/jobs/?state=queued", peer, Proto=scheme, For="unknown")
    assert (reply.status_code, reply.url) == (308, f"https://{HOST}/api/v1/jobs/?state=queued")


@pytest.mark.parametrize(
    ("peer", "sender", "address"),
    [
        (f"::ffff:{PROXY}", STRANGER, STRANGER),
        (PROXY, f"{STRANGER}:51000", STRANGER),
        (PROXY, "[2001:db8::1]:51000", "2001:db8::1"),
        (PROXY, "2001:db8::1:80", "2001:db8::1:80"),
    ],
)
def test_an_address_is_read_however_it_is_written(get, peer, sender, address):
    reply = get("/api/v1/jobs/", peer, Proto="https", For=sender)
    assert (reply.status_code, reply.wsgi_request.META["REMOTE_ADDR"]) == (401, address)


def test_a_stranger_cannot_name_another_sender(get):
    assert get("/", STRANGER, For=PROXY).wsgi_request.META["REMOTE_ADDR"] == STRANGER


def test_probes_and_loopback_are_not_redirected(get):
    assert get("/healthz", STRANGER, host="10.0.0.7:8000").status_code == 200
    assert get("/api/v1/jobs/", "127.0.0.1", host="127.0.0.1:8000").status_code == 401
