import base64
import gzip

import pytest

from analysis.errors import BadInput


def entry(url, text="", *, sent=None, status=200, headers=(), **content):
    request = {"method": "GET", "url": f"https://api.example.com{url}"}
    if sent is not None:
        request |= {"method": "POST", "postData": {"text": sent}}
    pairs = [{"name": name, "value": value} for name, value in headers]
    response = {"status": status, "headers": pairs, "content": {"text": text, **content}}
    return {"request": request, "response": response}


def test_repeats_come_in_recorded_order_until_a_reset(serve, pack_har):
    client = serve(pack_har(entry("/a", "1"), entry("/b"), entry("/a", "2")))
    assert [client.get("/a").text for _ in range(3)] == ["1", "2", "2"]
    client.post("/__pacegate__/reset")
    assert client.get("/a").text == "1"


def test_the_query_counts_but_not_its_order_or_escaping(serve, pack_har):
    client = serve(pack_har(entry("/é?x=a+b&y=2", "found")))
    assert client.get("/%C3%A9?y=2&x=a%20b").text == "found"
    assert client.get("/%C3%A9?y=3&x=a%20b").status_code == 404


def test_the_body_picks_a_response_and_a_new_body_takes_the_next_unused(serve, pack_har):
    client = serve(pack_har(*(entry("/", str(n), sent=f'{{"n": {n}, "m": 0}}') for n in range(3))))
    assert [client.post("/", json={"m": 0, "n": n}).text for n in (1, 8, 9)] == ["1", "0", "2"]


def test_a_graphql_operation_never_gets_the_answer_to_another(serve, pack_har):
    client = serve(pack_har(entry("/graphql", "feed", sent='{"operationName": "Feed"}')))
    assert client.post("/graphql", json={"operationName": "Feed", "variables": {}}).text == "feed"
    assert client.post("/graphql", json={"operationName": "User"}).status_code == 404


def test_headers_of_the_original_transfer_are_not_replayed(serve, pack_har):
    headers = [(":status", "200"), ("content-encoding", "br"), ("Content-Length", "3")]
    reply = serve(pack_har(entry("/", "decoded", headers=headers, mimeType="text/plain"))).get("/")
    assert reply.text == "decoded"
    assert dict(reply.headers) == {"content-type": "text/plain", "content-length": "7"}


def test_a_body_that_was_stored_compressed_keeps_its_encoding(serve, pack_har):
    text = base64.b64encode(gzip.compress(b"\xff\x00")).decode()
    bundle = pack_har(entry("/", text, headers=[("Content-Encoding", "gzip")], encoding="base64"))
    assert serve(bundle).get("/").content == b"\xff\x00"


def test_text_is_sent_in_the_charset_that_it_claims(serve, pack_har):
    bundle = pack_har(entry("/", "é", mimeType="text/plain; charset=iso-8859-1"))
    assert serve(bundle).get("/").content == b"\xe9"


def test_a_redirect_to_a_recorded_host_stays_on_the_mock_server(serve, pack_har):
    moved = entry("/old", status=302, headers=[("Location", "https://api.example.com/new")])
    assert serve(pack_har(moved)).get("/old").headers["location"] == "/new"


def test_failed_calls_and_lost_bodies_are_not_replayed(serve, pack_har):
    unusable = entry("/failed", status=0), entry("/lost", None, size=10)
    client = serve(pack_har(entry("/"), *unusable))
    assert [client.get(url).status_code for url in ("/", "/failed", "/lost")] == [200, 404, 404]
    with pytest.raises(BadInput, match="with its content"):
        pack_har(*unusable)


def test_a_file_of_nothing_but_damaged_entries_is_refused_for_the_first(pack_har):
    with pytest.raises(BadInput, match=r"app\.har, entry 1: response is missing"):
        pack_har({"request": entry("/")["request"]}, None)


@pytest.mark.parametrize(
    "odd",
    [
        None,
        {"request": entry("/odd")["request"]},
        entry("/odd", status=999),
        entry("/odd", size=float("nan")),
        entry("/odd", "a", encoding="base64"),
        entry("/odd", {"not": "text"}),
        entry("/odd", mimeType="text/plain\r\nX: y"),
    ],
)
def test_an_odd_entry_is_left_out_with_a_warning(serve, pack_har, odd):
    warnings = []
    client = serve(pack_har(entry("/"), odd, entry("/last"), warn=warnings.append))
    assert [client.get(url).status_code for url in ("/", "/odd", "/last")] == [200, 404, 200]
    assert [(it[:16], it[-16:]) for it in warnings] == [("app.har, entry 2", "It was left out.")]


def test_an_odd_header_costs_only_itself_and_many_cost_few_warnings(serve, pack_har):
    warnings = []
    headers = [("a=; path=/", "x"), ("X-List", [1]), ("X-Nul", "\0"), ("X-Kept", 7)]
    reply = serve(pack_har(*[entry("/", headers=headers)] * 5, warn=warnings.append)).get("/")
    assert [name for name in reply.headers if name.startswith("x-")] == ["x-kept"]
    assert (len(warnings), warnings[-1]) == (11, "app.har: 5 more were left out.")
