import base64
import gzip
import json
from contextlib import ExitStack

import pytest

from analysis.errors import BadInput
from devices.mock.bundle import pack_mocks, with_stubs
from devices.mock.har_writer import write_har
from devices.mock.recorder import Recorder, parse_backend
from devices.mock.threads import running, serving

TOKEN = "s3cret-t0ken"


@pytest.fixture
def record(connect):
    with ExitStack() as stack:

        def start(backend):
            url = parse_backend(str(backend))
            recorder = stack.enter_context(running(lambda port: Recorder(url, port, print), 0))
            return recorder, connect(recorder.port)

        yield start


def save(recorder, folder):
    path = folder / "app.har"
    write_har(recorder.exchanges, recorder.origin, path, overwrite=False)
    return path


def test_a_recording_holds_no_credentials_and_replays_for_any_token(
    serve_stubs, serve, record, tmp_path
):
    def login(user):
        form = {"user": user, "password": "hunter2"}
        response = {"jsonBody": {"access_token": TOKEN, "user": user}}
        response["headers"] = {"Set-Cookie": "sid=c00kie"}
        return {"request": {"bodyPatterns": [{"equalToJson": form}]}, "response": response}

    feed = {
        "request": {"headers": {"Authorization": {"equalTo": f"Bearer {TOKEN}"}}},
        "response": {"body": f"feed for {TOKEN}"},
    }
    recorder, app = record(serve_stubs(login("dev-1"), login("dev-2"), feed).base_url)
    for user in ("dev-1", "dev-2"):
        assert TOKEN in app.post("/login", json={"user": user, "password": "hunter2"}).text
    app.get(f"/feed/{TOKEN}?api_key=k3y&page=1", headers={"Authorization": f"Bearer {TOKEN}"})
    path = save(recorder, tmp_path)
    assert not any(secret in path.read_text() for secret in (TOKEN, "hunter2", "c00kie", "k3y"))

    replay = serve(pack_mocks([path]))
    reply = replay.post("/login", json={"user": "dev-2", "password": "new"})
    assert reply.json()["user"] == "dev-2"
    assert replay.get("/feed/other?page=1&api_key=real").text == "feed for REDACTED"
    assert replay.get("/feed/other?page=2&api_key=real").status_code == 404


def test_a_compressed_binary_response_is_stored_decoded(serve_stubs, serve, record, tmp_path):
    packed = base64.b64encode(gzip.compress(b"\xff\x00")).decode()
    response = {"base64Body": packed, "headers": {"Content-Encoding": "gzip"}}
    recorder, app = record(serve_stubs({"request": {}, "response": response}).base_url)
    assert app.get("/").content == b"\xff\x00"
    path = save(recorder, tmp_path)
    assert (
        json.loads(path.read_text())["log"]["entries"][0]["response"]["content"]["text"] == "/wA="
    )
    assert serve(pack_mocks([path])).get("/").content == b"\xff\x00"


def test_the_path_and_login_of_the_backend_are_used_but_not_saved(serve_stubs, record, tmp_path):
    request = {"url": "/v1/a", "headers": {"Authorization": {"equalTo": "Basic ZGV2LTE6cHc="}}}
    moved = {"status": 302, "headers": {"Location": "/v1/b"}}
    port = serve_stubs({"request": request, "response": moved}).base_url.port
    recorder, app = record(f"http://dev-1:pw@127.0.0.1:{port}/v1/")
    assert app.get("/a").headers["location"] == "/b"
    text = save(recorder, tmp_path).read_text()
    assert f'"http://127.0.0.1:{port}/a"' in text
    assert "ZGV2LTE6cHc=" not in text


def test_no_redirect_target_or_host_header_leads_to_another_server(serve_stubs, record):
    other = serve_stubs({"request": {}})
    elsewhere = f"127.0.0.1:{other.base_url.port}"
    moved = {"status": 302, "headers": {"Location": f"http://{elsewhere}/"}}
    _, app = record(serve_stubs({"request": {}, "response": moved}).base_url)
    targets = "/", f"http://{elsewhere}/", f"//{elsewhere}/", f"@{elsewhere}/"
    replies = [
        app.get("/", headers={"Host": elsewhere}, extensions={"target": target.encode()})
        for target in targets
    ]
    assert [reply.status_code for reply in replies] == [302, 302, 302, 400]
    assert other.post("/__pacegate__/drain").text == ""


def test_a_backend_that_is_down_gives_502_and_no_entry(record):
    with serving(with_stubs(None, [], "suite")) as port:
        recorder, app = record(f"http://127.0.0.1:{port}")
    assert app.get("/").status_code == 502
    assert recorder.exchanges == []


def test_a_file_that_appeared_meanwhile_is_kept_and_so_is_the_recording(tmp_path):
    (tmp_path / "app.har").write_text("mine")
    with pytest.raises(BadInput, match="the recording is in"):
        write_har([], "http://127.0.0.1", tmp_path / "app.har", overwrite=False)
    assert (tmp_path / "app.har").read_text() == "mine"
    assert len(list(tmp_path.glob("*.har"))) == 2


@pytest.mark.parametrize("text", ["example.com", "ftp://example.com", "http://", "http://a:b/"])
def test_a_backend_must_be_an_http_url(text):
    with pytest.raises(BadInput, match="not a base URL"):
        parse_backend(text)
