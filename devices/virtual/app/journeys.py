"""The virtual app is a chat client. These are its scenarios, and the backend that they expect."""

from pydantic import JsonValue

from devices.virtual.app.script import Journey, Recording, ScriptedCall, ScriptedRequest

FRAME = "Choreographer#doFrame"


def _call(name: str, self_ms: float, *children: ScriptedCall) -> ScriptedCall:
    return ScriptedCall(name=name, self_ms=self_ms, children=children)


def _parallel(name: str, self_ms: float, *children: ScriptedCall) -> ScriptedCall:
    return ScriptedCall(name=name, self_ms=self_ms, children=children, parallel=True)


def _recorded(name: str, self_ms: float, given: JsonValue, returned: JsonValue) -> ScriptedCall:
    return ScriptedCall(
        name=name, self_ms=self_ms, recording=Recording(input=given, output=returned)
    )


def http_call(method: str, path: str, self_ms: float, body: JsonValue = None) -> ScriptedCall:
    request = ScriptedRequest(method=method, path=path, body=body)
    return ScriptedCall(name=f"{method} {path}", self_ms=self_ms, request=request)


def _api(name: str, request: ScriptedCall, parse_ms: float) -> ScriptedCall:
    return _call(name, 2, request, _call("Json.parse", parse_ms))


COLD_START = Journey(
    name="cold_start",
    hot_spot="ChatList.bind",
    steps={
        "application": _call(
            "ChatApplication.onCreate",
            40,
            _call("Injector.build", 85),
            _parallel(
                "Startup.initialize",
                5,
                _call("Database.open", 20, _call("Database.query", 60)),
                _api("ConfigApi.fetch", http_call("GET", "/config", 30), 6),
            ),
        ),
        "activity": _call("MainActivity.onCreate", 25, _call("Layout.inflate", 105)),
        "first_frame": _call(
            "MainActivity.onResume", 8, _call("ChatList.bind", 45), _call("View.draw", 27)
        ),
    },
)

OPEN_CHAT = Journey(
    name="open_chat",
    hot_spot="MessageList.bind",
    counts={"messages_shown": 50},
    steps={
        "navigate": _call("Router.open", 10, _call("Layout.inflate", 38)),
        "load": _parallel(
            "ChatRepository.load",
            6,
            _api("MessageApi.list", http_call("GET", "/chats/{id}/messages", 70), 24),
            _api("UserApi.get", http_call("GET", "/users/{id}", 34), 5),
            _call("DraftStore.read", 4, _call("Database.query", 18)),
        ),
        "render": _call(
            "ChatScreen.render",
            12,
            _recorded("Timestamps.format", 6, [3600, "en-GB"], "1 hour ago"),
            _call("MessageList.bind", 92),
            _call("View.draw", 40),
        ),
    },
)

SEND_MESSAGE = Journey(
    name="send_message",
    hot_spot="Crypto.encrypt",
    steps={
        "compose": _call(
            "Composer.submit",
            6,
            _recorded("Markdown.render", 14, ["*hello*"], "<em>hello</em>"),
            _call("Crypto.encrypt", 52),
        ),
        "send": _call(
            "Outbox.flush",
            5,
            _call("Database.insert", 16),
            _api(
                "MessageApi.send",
                http_call("POST", "/chats/{id}/messages", 55, {"text": "hello"}),
                4,
            ),
        ),
        "render": _call("ChatScreen.render", 8, _call("View.draw", 18)),
    },
)

SEARCH = Journey(
    name="search",
    hot_spot="Ranker.score",
    steps={
        "query": _call(
            "SearchScreen.submit",
            5,
            _recorded("Query.normalize", 4, ["  Lunch "], "lunch"),
            _parallel(
                "SearchRepository.find",
                4,
                _call("SearchIndex.lookup", 12, _call("Database.query", 48)),
                _api("SearchApi.find", http_call("GET", "/search?q=lunch", 80), 15),
            ),
        ),
        "rank": _call("Results.merge", 10, _call("Ranker.score", 85)),
        "render": _call("SearchScreen.render", 10, _call("View.draw", 35)),
    },
)

SCROLL_FEED = Journey(
    name="scroll_feed",
    hot_spot="Image.decode",
    steps={
        "load": _call(
            "FeedRepository.page",
            6,
            _api("FeedApi.page", http_call("GET", "/feed?page=1", 75), 28),
            ScriptedCall(name="ImageCache.evict", self_ms=1, chance=0.5),
            _call("Image.decode", 168),
        ),
        "scroll": _call(
            "FeedScreen.fling",
            20,
            *[_call(FRAME, 2, _call("FeedRow.bind", 5), _call("View.draw", 3))] * 12,
        ),
    },
)

JOURNEYS = {
    journey.name: journey for journey in (COLD_START, OPEN_CHAT, SEND_MESSAGE, SEARCH, SCROLL_FEED)
}

# Method, pattern of the path, and the answer.
BACKEND: tuple[tuple[str, str, JsonValue], ...] = (
    ("GET", "/config", {"page_size": 50}),
    ("GET", "/chats/[0-9]+/messages", {"messages": ["Lunch?", "At noon."]}),
    ("POST", "/chats/[0-9]+/messages", {"delivered": True}),
    ("GET", "/users/[0-9]+", {"name": "Test User"}),
    ("GET", "/search", {"results": ["Lunch?"]}),
    ("GET", "/feed", {"posts": ["Welcome"]}),
)
