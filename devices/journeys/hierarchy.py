"""Finds elements in UI Automator's XML, by the rules of Maestro's `Filters`."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import regex

from analysis.limits import MAX_FLOW_TEXT_CHARS, MAX_MATCH_S
from devices.journeys.driver import ActionFailed
from devices.journeys.model import ElementSelector
from devices.journeys.scripts.evaluation import FlowVariables

_TEXTS = ("text", "hint", "hintText", "content-desc")
_LEAST_VISIBLE = 0.1
_LONG_TEXT_CHARS = 200
_SQUARE_WITHIN = 0.03
_JAVA_QUOTE = re.compile(r"\\Q(.*?)(?:\\E|\Z)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class ScreenElement:
    attributes: Mapping[str, str]
    x: int
    y: int
    width: int
    height: int
    children: tuple["ScreenElement", ...]

    @property
    def centre(self) -> tuple[int, int]:
        return self.x + self.width // 2, self.y + self.height // 2

    @property
    def texts(self) -> list[str]:
        return [self.attributes[name] for name in _TEXTS if self.attributes.get(name)]

    def has(self, state: str) -> bool:
        return self.attributes.get(state) == "true"

    def visible_share(self, width: int, height: int) -> float:
        across = max(0, min(self.x + self.width, width) - max(self.x, 0))
        down = max(0, min(self.y + self.height, height) - max(self.y, 0))
        if (across, down) == (width, height):
            return 1.0
        return across * down / (self.width * self.height) if across and down else 0.0

    def descendants(self) -> Iterator["ScreenElement"]:
        pending = list(reversed(self.children))
        while pending:
            yield (element := pending.pop())
            pending += reversed(element.children)


def parse_hierarchy(xml: str, size: tuple[int, int]) -> list[ScreenElement]:
    """Returns the elements that are on the screen, in the order of the XML."""
    try:
        root = ElementTree.fromstring(xml.encode(errors="replace"))
    except ElementTree.ParseError:
        raise ActionFailed("the phone described its screen in broken XML") from None
    kept: dict[ElementTree.Element, ScreenElement] = {}
    for node in reversed(list(root.iter())):
        edges = [int(it) for it in re.findall(r"-?\d+", node.get("bounds", ""))]
        left, top, right, bottom = edges if len(edges) == 4 else (0, 0, 0, 0)
        children = tuple(kept[child] for child in node if child in kept)
        element = ScreenElement(node.attrib, left, top, right - left, bottom - top, children)
        is_toast = node.get("class") == "android.widget.Toast"
        if children or is_toast or element.visible_share(*size) >= _LEAST_VISIBLE:
            kept[node] = element
    return list(kept[root].descendants()) if root in kept else []


_IS_BESIDE: dict[str, Callable[[ScreenElement, ScreenElement], bool]] = {
    "below": lambda it, other: it.y > other.y,
    "above": lambda it, other: it.y < other.y,
    "leftOf": lambda it, other: it.x < other.x,
    "rightOf": lambda it, other: it.x > other.x,
}
TRAITS: dict[str, Callable[[ScreenElement], bool]] = {
    "text": lambda it: bool(it.attributes.get("text")),
    "long-text": lambda it: len(it.attributes.get("text", "")) > _LONG_TEXT_CHARS,
    "square": lambda it: abs(it.width - it.height) < _SQUARE_WITHIN * it.height,
}
RELATIONS = (*_IS_BESIDE, "containsChild", "containsDescendants", "childOf")


def select(
    selector: ElementSelector, screen: Sequence[ScreenElement], variables: FlowVariables
) -> list[ScreenElement]:
    """Returns the elements that match, with the one that Maestro would take first."""
    if parent := dict(selector.relations).get("childOf"):
        parents = select(parent, screen, variables)
        screen = [parents[0], *parents[0].descendants()] if parents else []
    found, *others = list(_candidates(selector, screen, variables)) or [list(screen)]
    allowed = [set(it) for it in others]
    found = [it for it in found if all(it in each for each in allowed) and _fits(selector, it)]
    if selector.index is None:
        return sorted(found, key=lambda it: not it.has("clickable"))
    index = variables.number(selector.index)
    in_reading_order = sorted(found, key=lambda it: (it.y, it.x))
    return [in_reading_order[index]] if -len(found) <= index < len(found) else []


def _candidates(
    selector: ElementSelector, screen: Sequence[ScreenElement], variables: FlowVariables
) -> Iterator[list[ScreenElement]]:
    """Yields what each part of the selector allows. The first sets the order."""
    if selector.text is not None:
        matches = _text_matcher(variables.text(selector.text))
        yield _deepest([it for name in _TEXTS for it in screen if matches(it.attributes.get(name))])
    if selector.id is not None:
        matches = _text_matcher(variables.text(selector.id))
        ids = [(it, it.attributes.get("resource-id", "")) for it in screen]
        whole = [it for it, name in ids if matches(name)]
        yield _deepest(whole + [it for it, name in ids if matches(name.rpartition("/")[2])])
    if selector.description is not None:
        matches = _text_matcher(variables.text(selector.description))
        yield _deepest([it for it in screen if matches(it.attributes.get("content-desc"))])
    for relation, other in selector.relations:
        if relation != "childOf":
            yield _related(relation, set(select(other, screen, variables)), screen)


def _related(
    relation: str, others: set[ScreenElement], screen: Sequence[ScreenElement]
) -> list[ScreenElement]:
    if relation == "containsChild":
        return [it for it in screen if not others.isdisjoint(it.children)]
    if relation == "containsDescendants":
        return [it for it in screen if not others.isdisjoint(it.descendants())]
    distances = {}
    for element in screen:
        if beside := [other for other in others if _IS_BESIDE[relation](element, other)]:
            distances[element] = min(math.dist(element.centre, it.centre) for it in beside)
    return sorted(distances, key=distances.__getitem__)


def _fits(selector: ElementSelector, element: ScreenElement) -> bool:
    sizes = (selector.width, element.width), (selector.height, element.height)
    return (
        all(wanted is None or abs(wanted - it) <= selector.tolerance for wanted, it in sizes)
        and all(element.has(state) == wanted for state, wanted in selector.states.items())
        and all(TRAITS[trait](element) for trait in selector.traits)
    )


def _deepest(found: list[ScreenElement]) -> list[ScreenElement]:
    """Replaces each element with its last child that matches too."""
    matching, deepest = set(found), []
    for element in found:
        while children := [it for it in element.children if it in matching]:
            element = children[-1]
        deepest.append(element)
    return list(dict.fromkeys(deepest))


def _text_matcher(pattern: str) -> Callable[[str | None], bool]:
    """Returns a test for a whole text. What is no regular expression is taken as it is."""
    # The compiler unrolls counted repeats, and has no time limit.
    counts = [max(int(it), 1) for it in re.findall(r"\{(\d{1,12})", pattern)]
    if (math.prod(counts) if ")" in pattern else sum(counts)) > MAX_FLOW_TEXT_CHARS:
        raise ActionFailed("its regular expression repeats too many times")
    flags = regex.IGNORECASE | regex.DOTALL | regex.MULTILINE
    try:
        compiled = regex.compile(_JAVA_QUOTE.sub(lambda it: regex.escape(it[1]), pattern), flags)
    except (regex.error, RecursionError, ValueError):
        compiled = regex.compile(regex.escape(pattern), flags)

    def matches(text: str | None) -> bool:
        spellings = () if text is None else {text, text.replace("\n", " ")}
        try:
            return any(
                it == pattern or compiled.fullmatch(it, timeout=MAX_MATCH_S) for it in spellings
            )
        except TimeoutError:
            raise ActionFailed(f"its regular expression took over {MAX_MATCH_S} s") from None

    return matches
