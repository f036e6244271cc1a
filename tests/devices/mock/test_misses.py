import pytest

from devices.mock.bundle import with_stubs
from devices.mock.misses import explain_miss, unmatched

PATTERNS = [
    {"method": "GET", "url": "/users?page=1&size=9"},
    {"method": "GET", "urlPathPattern": "/chats/[0-9]+"},
    {"method": "POST", "url": "/chats", "bodyPatterns": [{"equalToJson": {"to": "dev-1"}}]},
    {"urlPath": "/me", "headers": {"Authorization": {"equalTo": "Bearer right"}}},
]
LATER = {"request": {"url": "/cart"}, "scenarioName": "shop", "requiredScenarioState": "Filled"}
BUNDLE = with_stubs(None, [*({"request": pattern} for pattern in PATTERNS), LATER], "suite")


@pytest.fixture
def explain(serve):
    def send(method, url, **options):
        client = serve(BUNDLE)
        client.get("/chats/1")
        client.request(method, url, **options)
        [miss] = unmatched(client.post("/__pacegate__/drain").content)
        return explain_miss(miss, BUNDLE)

    return send


def test_the_message_shows_the_request_the_nearest_mock_and_each_difference(explain):
    assert explain("GET", "/user?page=2&size=9").splitlines() == [
        "No mock for GET /user?page=2&size=9",
        "Nearest mock: GET /users?page=1&size=9 (suite, stub 1)",
        "  the path is /user, but should be /users",
        "  query page is 2, but should be 1",
    ]


@pytest.mark.parametrize(
    ("method", "url", "difference"),
    [
        ("DELETE", "/chats/7", "the method is DELETE, but should be GET"),
        ("GET", "/chats/seven", "the path is /chats/seven, but should match /chats/[0-9]+"),
        ("GET", "/users?size=9&page=1", "another order"),
        ("POST", "/chats", 'the body is missing, but should be the JSON {"to": "dev-1"}'),
        ("GET", "/me", "header authorization is missing"),
        ("GET", "/cart", "the state of shop is Started, but should be Filled"),
    ],
)
def test_each_kind_of_difference_is_named(explain, method, url, difference):
    assert difference in explain(method, url)


def test_credentials_and_terminal_codes_are_kept_out_of_the_message(explain):
    message = explain("GET", "/me?token=hunter2", headers={"Authorization": "Bearer hunter2"})
    message += explain("GET", "/users?page=%1B[2J&size=9&api_key=hunter2")
    message += explain("POST", "/chats", json={"password": "hunter2"})
    assert not any(text in message for text in ("hunter2", "right", "\x1b"))
