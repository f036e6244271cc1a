"""The virtual app's screens: what each shows, and what a tap, a key or a swipe does on it."""

from dataclasses import dataclass, replace
from typing import Literal

from devices.virtual.system.screen import WIDTH_PX, Widget

ScreenName = Literal["login", "chats", "chat", "search", "feed", "loading", "error"]
Feedback = Literal["spinner", "pause", "fling", "no frame"]

PASSWORD = "correct-horse-7"
_TOP_PX, _ROW_PX = 200, 200
_POSTS_IN_VIEW = 8


@dataclass(frozen=True)
class AppScreen:
    name: ScreenName
    title: str = ""
    lines: tuple[str, ...] = ()
    typed: tuple[tuple[str, str], ...] = ()
    """The text of each field, by its id."""
    focus: str = ""
    first_post: int = 1

    def text_of(self, field: str) -> str:
        return dict(self.typed).get(field, "")

    def with_text(self, text: str) -> "AppScreen":
        return replace(self, typed=tuple((dict(self.typed) | {self.focus: text}).items()))

    def widgets(self) -> list[Widget]:
        return [
            replace(row, bounds=(0, _TOP_PX + n * _ROW_PX, WIDTH_PX, _TOP_PX + (n + 1) * _ROW_PX))
            for n, row in enumerate(self._rows())
        ]

    def _rows(self) -> list[Widget]:
        title, lines = _label("title", self.title), [_label("line", it) for it in self.lines]
        match self.name:
            case "login":
                fields = [self._field("email", "Email"), self._field("password", "Password")]
                return [title, *fields, _button("sign_in", "Sign in"), *lines]
            case "chats":
                chats = [_button("chat", name) for name in ("Book club", "Lunch crew")]
                tools = [_button(name.lower(), name) for name in ("Search", "Feed", "Sync")]
                return [title, *chats, *tools]
            case "chat":
                return [title, self._field("draft", "Message"), _button("send", "Send"), *lines]
            case "search":
                return [title, self._field("query", "Find a message"), *lines]
            case "feed":
                posts = range(self.first_post, self.first_post + _POSTS_IN_VIEW)
                return [title, *(_label("post", f"Post {number}") for number in posts)]
            case "loading":
                return [Widget("ProgressBar", id="spinner")]
            case "error":
                return [title, _button("retry", "Try again")]

    def _field(self, name: str, hint: str) -> Widget:
        text, is_password = self.text_of(name), name == "password"
        # An empty field reports its hint as its text.
        shown = ("•" * len(text) if is_password else text) or hint
        return Widget("EditText", shown, name, hint, self.focus == name, is_password)


@dataclass(frozen=True)
class Reaction:
    """The screen that an input leads to, and the scenario whose work comes first."""

    screen: AppScreen
    journey: str | None = None
    feedback: Feedback = "spinner"


LOGIN_SCREEN = AppScreen("login", "Welcome")
CHATS = AppScreen("chats", "Chats")
LOADING = AppScreen("loading")
ERROR = AppScreen("error", "Something went wrong")


def chat(title: str) -> AppScreen:
    return AppScreen("chat", title, ("Lunch?", "At noon."))


def on_tap(screen: AppScreen, widget: Widget) -> Reaction | None:
    if widget.kind == "EditText":
        return Reaction(replace(screen, focus=widget.id))
    match widget.id:
        case "sign_in" if screen.text_of("password") == PASSWORD:
            return Reaction(CHATS)
        case "sign_in":
            wrong = f"No account for {screen.text_of('email')} has that password"
            return Reaction(replace(screen, lines=(wrong,), focus=""))
        case "chat":
            return Reaction(chat(widget.text), "open_chat")
        case "send":
            lines = (*screen.lines, screen.text_of("draft"), "Delivered")
            return Reaction(replace(screen, lines=lines, typed=()), "send_message")
        case "search":
            return Reaction(AppScreen("search", "Search", focus="query"))
        case "feed":
            return Reaction(AppScreen("feed", "Feed"))
        case "sync":
            return Reaction(screen, "send_message", "no frame")
    return None


def on_enter(screen: AppScreen) -> Reaction | None:
    if screen.name != "search":
        return None
    return Reaction(replace(screen, lines=("1 result", "Lunch?")), "search", "pause")


def on_swipe(screen: AppScreen, *, upwards: bool) -> Reaction | None:
    first_post = screen.first_post + (_POSTS_IN_VIEW if upwards else -_POSTS_IN_VIEW)
    if screen.name != "feed" or first_post < 1:
        return None
    return Reaction(replace(screen, first_post=first_post), "scroll_feed", "fling")


def _label(name: str, text: str) -> Widget:
    return Widget("TextView", text, name)


def _button(name: str, text: str) -> Widget:
    return Widget("Button", text, name)
