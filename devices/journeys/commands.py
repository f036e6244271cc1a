"""Reads each command that holds no others, with the keys and defaults that Maestro gives it."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from analysis.limits import MAX_FLOW_REPEATS
from devices.journeys import model
from devices.journeys.android_names import BACK, BACKSPACE, KEY_CODES, QUARTER_TURNS
from devices.journeys.documents import Unreadable, YamlNode
from devices.journeys.hierarchy import RELATIONS, TRAITS
from devices.journeys.model import ElementSelector, FlowAction, FlowCondition, Heading, Template
from devices.journeys.scripts.syntax import Expression, parse_template

T = TypeVar("T")

_STATES = ("enabled", "checked", "focused", "selected")
_TAP_KEYS = ("point", "repeat", "delay", "retryTapIfNoChange", "waitToSettleTimeoutMs")
# Maestro takes these in any selector, and they decide nothing about what it matches.
_INERT_KEYS = (*_TAP_KEYS, "waitUntilVisible", "start", "end", "label", "optional")
_HEADINGS: dict[str, Heading] = {"up": "UP", "down": "DOWN", "left": "LEFT", "right": "RIGHT"}
_OPPOSITES: dict[str, Heading] = {"up": "DOWN", "down": "UP", "left": "RIGHT", "right": "LEFT"}
_PLATFORMS = {"android": True, "ios": False, "web": False}
POINT = re.compile(r"\s*(\d{1,5}(?:\.\d+)?)\s*(%?)\s*,\s*(\d{1,5}(?:\.\d+)?)\s*(%?)\s*")
_LINK_HOST = re.compile(r"([A-Za-z][\w+.-]*://)(?:[^/?#]*@)?([\w.-]*)")
_LONGEST_SETTLE_MS = 30_000
_ERASED_BY_DEFAULT = 50


@dataclass
class CommandReading:
    """What is learned of a command while its keys are read."""

    app: Template
    optional: bool = False
    target: str = ""
    """What it acts on, to name its step."""
    scripts: list[tuple[Expression, bool]] = field(default_factory=list)
    """Each with whether its variables must be set."""


class CommandKeys:
    """A command's keys. Each is taken once, so that one which nothing took can be refused."""

    def __init__(self, node: YamlNode, name: str, reading: CommandReading) -> None:
        self.reading, self._name, self._line = reading, name, node.line
        self._short = None if isinstance(node.value, dict | None) else node
        self._left = {} if self._short else node.table(name)

    def shorthand(self, key: str) -> "CommandKeys":
        """Reads `command: VALUE` as this key."""
        if self._short:
            self._left, self._short = {key: self._short}, None
        return self

    def take(self, key: str) -> YamlNode | None:
        return self._left.pop(key, None)

    def need(self, key: str) -> YamlNode:
        if node := self.take(key):
            return node
        raise Unreadable(f"needs `{key}`.", self._line)

    def flag(self, key: str, default: bool = False) -> bool:
        return node.flag(key) if (node := self.take(key)) else default

    def whole(self, key: str) -> int | None:
        return node.whole(key) if (node := self.take(key)) else None

    def count(self, key: str, default: int) -> int:
        if (count := self.whole(key)) is not None and count > MAX_FLOW_REPEATS:
            raise Unreadable(f"has a `{key}` over {MAX_FLOW_REPEATS:,}, the limit.", self._line)
        return default if count is None else max(count, 0)

    def checked(self, node: YamlNode, key: str, *, must_be_set: bool = True) -> Template:
        try:
            parts = parse_template(text := node.text(key))
        except Unreadable as error:
            raise Unreadable(error.reason, node.line) from None
        self.reading.scripts += ((it, must_be_set) for it in parts if isinstance(it, Expression))
        return text

    def template(self, key: str, *, must_be_set: bool = True) -> Template | None:
        node = self.take(key)
        return self.checked(node, key, must_be_set=must_be_set) if node else None

    def needed_template(self, key: str, *, must_be_set: bool = True) -> Template:
        return self.checked(self.shorthand(key).need(key), key, must_be_set=must_be_set)

    def number(self, key: str) -> Template | None:
        if (node := self._left.get(key)) and "${" not in node.text(key):
            return str(self.whole(key))
        return self.template(key)

    def point(self, key: str) -> Template | None:
        if (text := self.template(key)) and "${" not in text and not POINT.fullmatch(text):
            raise Unreadable(f"needs a `{key}` such as 50%,50% or 100,200.", self._line)
        return text

    def choice(self, key: str, choices: Mapping[str, T], default: str | None = None) -> T:
        node = self.take(key) if default else self.need(key)
        name = node.text(key).lower() if node else default or ""
        for spelling in (name, name.replace("_", "")):
            if spelling in choices:
                self.reading.target = name
                return choices[spelling]
        raise Unreadable(f"needs one of these for `{key}`: {', '.join(choices)}.", self._line)

    def templates(self, key: str) -> dict[str, Template]:
        table = node.table(key) if (node := self.take(key)) else {}
        return {name: self.checked(it, name) for name, it in table.items()}

    def app(self) -> Template:
        return self.shorthand("appId").template("appId", must_be_set=False) or self.reading.app

    def settle_ms(self) -> int | None:
        given = self.whole("waitToSettleTimeoutMs")
        return given and min(max(given, 0), _LONGEST_SETTLE_MS)

    def has(self, *keys: str) -> bool:
        return any(key in self._left for key in keys)

    def element(self, key: str) -> ElementSelector:
        """Reads the selector under a key. As in Maestro, its `optional` is the command's."""
        keys = CommandKeys(self.need(key), key, self.reading)
        self.reading.optional |= keys.flag("optional")
        return keys.own_selector()

    def own_selector(self) -> ElementSelector:
        """Reads all the keys that are left as a selector."""
        self.shorthand("text")
        traits = tuple((self.template("traits") or "").lower().replace("_", "-").split())
        if not set(traits) <= TRAITS.keys():
            raise Unreadable(f"needs `traits` among {', '.join(TRAITS)}.", self._line)
        selector = ElementSelector(
            text=self.template("text"),
            id=self.template("id"),
            description=self.template("description"),
            index=self.number("index"),
            states={state: self.flag(state) for state in _STATES if self.has(state)},
            width=self.whole("width"),
            height=self.whole("height"),
            tolerance=self.whole("tolerance") or 0,
            traits=traits,
            relations=tuple(pair for key in RELATIONS for pair in self._related(key)),
        )
        self.finish(_INERT_KEYS)
        if selector == ElementSelector():
            raise Unreadable("names no element. Give it a `text` or an `id`.", self._line)
        self.reading.target = _describe(selector)
        return selector

    def _related(self, key: str) -> list[tuple[str, ElementSelector]]:
        node = self.take(key)
        nodes = [] if not node else node.items(key) if key == "containsDescendants" else [node]
        return [(key, CommandKeys(it, key, self.reading).own_selector()) for it in nodes]

    def condition(self, key: str) -> FlowCondition | bool:
        """Returns False if it never holds on Android, and True if it always does."""
        if not (node := self.take(key)):
            return True
        keys = CommandKeys(node, key, CommandReading(self.reading.app))
        if not keys.choice("platform", _PLATFORMS, "android"):
            return False
        found = FlowCondition(
            visible=keys.element("visible") if keys.has("visible") else None,
            not_visible=keys.element("notVisible") if keys.has("notVisible") else None,
            true=keys.template("true", must_be_set=False),
        )
        keys.finish(("label", "optional"))
        self.reading.scripts += keys.reading.scripts
        return True if found == FlowCondition() else found

    def finish(self, inert: Collection[str] = ()) -> None:
        if self._short:
            raise Unreadable(f"takes no single value for `{self._name}`.", self._line)
        for key, node in self._left.items():
            if key not in inert:
                raise Unreadable(f"has the key `{shown_key(key)}`, which is not known.", node.line)
        self._left = {}


def shown_key(key: str) -> str:
    """Returns its first word. With a colon missing, the rest would be a value."""
    return found[0] if (found := re.match(r"[A-Za-z]\w{0,39}", key)) else "?"


def _describe(selector: ElementSelector) -> str:
    own = selector.text or selector.id or selector.description
    related = [f"{key} {_describe(it)}" for key, it in selector.relations]
    return " ".join(filter(None, [own, *related, selector.index and f"[{selector.index}]"]))


def _tap(keys: CommandKeys, *, long: bool = False, times: int | None = None) -> FlowAction:
    point, repeats = keys.point("point"), keys.count("repeat", 1)
    delay_ms, settle_ms = keys.whole("delay"), keys.settle_ms()
    retries = keys.flag("retryTapIfNoChange")
    # It asks for a second tap if the first changed nothing, as the element may have been covered.
    retries |= keys.flag("waitUntilVisible")
    has_element = not point or keys.has(
        "text", "id", "description", *RELATIONS, *_STATES, "traits", "index"
    )
    keys.reading.target = point or ""
    element = keys.own_selector() if has_element else None
    delay_ms = 100 if delay_ms is None or delay_ms < 0 else delay_ms
    return model.Tap(element, point, long, times or max(repeats, 1), delay_ms, retries, settle_ms)


def _swipe(keys: CommandKeys) -> FlowAction:
    duration_ms, settle_ms = keys.number("duration") or "400", keys.settle_ms()
    if keys.has("start", "end"):
        start, end = keys.point("start"), keys.point("end")
        if not (start and end) or keys.has("direction"):
            raise Unreadable("needs either `direction`, or both `start` and `end`.")
        keys.reading.target = f"{start} to {end}"
        return model.Swipe(None, None, start, end, duration_ms, settle_ms)
    element, start = None, None
    if node := keys.take("from"):
        within = CommandKeys(node, "from", keys.reading)
        keys.reading.optional |= within.flag("optional")
        start, element = within.point("point"), within.own_selector()
    heading = keys.choice("direction", _HEADINGS)
    return model.Swipe(heading, element, start, None, duration_ms, settle_ms)


def _scroll_until_visible(keys: CommandKeys) -> FlowAction:
    return model.ScrollUntilVisible(
        heading=keys.choice("direction", _OPPOSITES, "down"),
        element=keys.element("element"),
        timeout_ms=keys.number("timeout") or "20000",
        speed=keys.number("speed") or "40",
        visible_pct=min(keys.count("visibilityPercentage", 100), 100),
        centres=keys.flag("centerElement"),
        settle_ms=keys.settle_ms(),
    )


def _wait_until(keys: CommandKeys) -> FlowAction:
    if not keys.has("visible", "notVisible"):
        raise Unreadable("needs `visible` or `notVisible`.")
    not_visible = keys.element("notVisible") if keys.has("notVisible") else None
    visible = keys.element("visible") if keys.has("visible") else None
    return model.AssertCondition(FlowCondition(visible, not_visible), keys.number("timeout"))


def _launch(keys: CommandKeys) -> FlowAction:
    app = keys.app()
    keys.flag("clearKeychain")  # Android has none.
    table = node.table("arguments") if (node := keys.take("arguments")) else {}
    for name, value in table.items():
        keys.checked(value, name)
    return model.LaunchApp(
        app,
        clears=keys.flag("clearState"),
        stops=keys.flag("stopApp", default=True),
        permissions=keys.templates("permissions") or {"all": "allow"},
        extras={name: value.typed(name) for name, value in table.items()},
    )


def _open_link(keys: CommandKeys) -> FlowAction:
    link = keys.needed_template("link")
    # A path or a query may hold a token.
    keys.reading.target = "".join(found.groups()) if (found := _LINK_HOST.match(link)) else ""
    return model.OpenLink(link, in_app=keys.flag("autoVerify"), in_browser=keys.flag("browser"))


def _input_text(keys: CommandKeys) -> FlowAction:
    keys.take("id")  # Maestro reads past it, and types into the focused field.
    return model.InputText(keys.needed_template("text"))


def _erase(keys: CommandKeys) -> FlowAction:
    key = "charactersToErase"
    return model.PressKey(BACKSPACE, keys.shorthand(key).count(key, _ERASED_BY_DEFAULT))


def _random(keys: CommandKeys, kind: str) -> FlowAction:
    return model.InputRandom(kind, keys.shorthand("length").count("length", 8) or 8)


def _no_effect(keys: CommandKeys) -> FlowAction:
    keys.shorthand("path").finish(("path", "cropOn"))
    return model.NoEffect()


def _assert_true(keys: CommandKeys) -> FlowAction:
    script = keys.needed_template("condition", must_be_set=False)
    return model.AssertCondition(FlowCondition(true=script))


RANDOM_KINDS = ("Text", "Number", "Email", "PersonName", "CityName", "CountryName", "ColorName")
COMMANDS: dict[str, Callable[[CommandKeys], FlowAction]] = {
    "assertNotVisible": lambda it: model.AssertCondition(FlowCondition(None, it.own_selector())),
    "assertTrue": _assert_true,
    "assertVisible": lambda it: model.AssertCondition(FlowCondition(it.own_selector())),
    "back": lambda _: model.PressKey(BACK),
    "clearKeychain": lambda _: model.NoEffect(),
    "clearState": lambda it: model.EndApp(it.app(), "clear"),
    "copyTextFrom": lambda it: model.CopyText(it.own_selector()),
    "doubleTapOn": partial(_tap, times=2),
    "eraseText": _erase,
    "evalScript": lambda it: model.EvalScript(it.needed_template("script")),
    "extendedWaitUntil": _wait_until,
    "hideKeyboard": lambda _: model.HideKeyboard(),
    "inputText": _input_text,
    "killApp": lambda it: model.EndApp(it.app(), "kill"),
    "launchApp": _launch,
    "longPressOn": partial(_tap, long=True, times=1),
    "openBrowser": lambda it: model.OpenLink(it.needed_template("link"), False, True),
    "openLink": _open_link,
    "pasteText": lambda _: model.PasteText(),
    "pressKey": lambda it: model.PressKey(it.shorthand("key").choice("key", KEY_CODES)),
    "scroll": lambda _: model.Swipe("UP"),
    "scrollUntilVisible": _scroll_until_visible,
    "setAirplaneMode": lambda it: model.SetAirplaneMode(
        it.shorthand("value").choice("value", {"enabled": True, "disabled": False})
    ),
    "setClipboard": lambda it: model.CopyText(it.needed_template("text")),
    "setOrientation": lambda it: model.SetOrientation(
        it.shorthand("orientation").choice("orientation", QUARTER_TURNS)
    ),
    "setPermissions": lambda it: model.SetPermissions(it.app(), it.templates("permissions")),
    "startRecording": _no_effect,
    "stopApp": lambda it: model.EndApp(it.app(), "stop"),
    "stopRecording": _no_effect,
    "swipe": _swipe,
    "takeScreenshot": _no_effect,
    "tapOn": _tap,
    "toggleAirplaneMode": lambda _: model.SetAirplaneMode(None),
    "waitForAnimationToEnd": lambda it: model.WaitForAnimation(
        it.shorthand("timeout").number("timeout") or "15000"
    ),
    **{f"inputRandom{kind}": partial(_random, kind=kind) for kind in RANDOM_KINDS},
}
_NEEDS_AI = "needs Maestro's AI service."
_CHANGES_THE_PHONE = "would change the phone beyond the app."
REFUSED_COMMANDS = {
    "assertScreenshot": "compares pictures, which is not supported.",
    **dict.fromkeys(("assertWithAI", "assertNoDefectsWithAI", "extractTextWithAI"), _NEEDS_AI),
    **dict.fromkeys(("addMedia", "setLocation", "travel"), _CHANGES_THE_PHONE),
    **dict.fromkeys(
        ("setDarkMode", "toggleDarkMode", "assertDarkMode", "assertLightMode"),
        "is not supported. Measure in the theme that the phone has.",
    ),
}
