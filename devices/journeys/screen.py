"""Looks for elements and makes gestures, with Maestro's waits and geometry."""

from rapidfuzz import fuzz, process, utils

from devices.journeys.commands import POINT
from devices.journeys.driver import ActionFailed, FlowDriver
from devices.journeys.hierarchy import ScreenElement, parse_hierarchy, select
from devices.journeys.model import (
    ElementSelector,
    FlowCondition,
    Heading,
    ScrollUntilVisible,
    Swipe,
    Tap,
)
from devices.journeys.scripts.evaluation import FlowVariables
from devices.journeys.secrets import SecretRedactor

LOOKUP_S = 17.0
OPTIONAL_LOOKUP_S = 7.0
_GLANCE_S = 0.5
_POLL_S = 0.25
_SETTLE_S = 3.0
_LONG_PRESS_MS = 3000
_LONGEST_SWIPE_MS = 60_000
_CENTRING_SWIPES = 5
_NEAREST_TEXTS = 5
_NEAREST_TEXT_CHARS = 80
_SWIPE_STARTS = {"UP": (0.5, 0.5), "DOWN": (0.5, 0.2), "LEFT": (0.9, 0.5), "RIGHT": (0.1, 0.5)}


class OutOfTime(Exception):
    """The flow has run for too long, which neither `optional` nor `retry` forgives."""


class FlowScreen:
    def __init__(self, driver: FlowDriver, variables: FlowVariables, timeout_s: float) -> None:
        self._driver, self._variables, self._timeout_s = driver, variables, timeout_s
        self._started_s = self._last_input_s = driver.now_s()
        self._size = (0, 0)
        self._xml = ""
        self._seen: list[ScreenElement] = []
        self._sought = ""

    def check_time(self) -> float:
        """Returns the seconds that the flow has left."""
        if (left_s := self._started_s + self._timeout_s - self._driver.now_s()) <= 0:
            raise OutOfTime(f"the flow ran for over {self._timeout_s:g} s, its `timeout_s`")
        return left_s

    def note_input(self) -> None:
        self._last_input_s = self._driver.now_s()
        self._seen, self._sought = [], ""

    def settle(self, timeout_ms: int | None = None) -> None:
        timeout_s = _SETTLE_S if timeout_ms is None else max(timeout_ms, 0) / 1000
        self._driver.settle(min(timeout_s, self.check_time()))
        self.note_input()

    def holds(self, condition: FlowCondition, timeout_s: float) -> bool:
        """Waits for a condition. As in Maestro, the time counts from the last input."""
        if condition.true is not None and not self._variables.holds(condition.true):
            return False
        end_s = self._last_input_s + timeout_s
        if condition.visible and not self._find(condition.visible, end_s):
            return False
        while condition.not_visible and self._glance(condition.not_visible):
            if not self._pause_before(end_s):
                return False
        return True

    def element(self, selector: ElementSelector, optional: bool) -> ScreenElement:
        timeout_s = OPTIONAL_LOOKUP_S if optional else LOOKUP_S
        if found := self._find(selector, self._last_input_s + timeout_s):
            return found
        raise ActionFailed(f"no element matched within {timeout_s:g} s")

    def tap(self, tap: Tap, optional: bool) -> None:
        element = self._at_rest(tap.element, optional, tap.settle_ms) if tap.element else None
        x, y = element.centre if element and not tap.point else self._point(tap.point, element)
        if tap.retries_if_no_change and not element:
            self._look()
        before = self._xml
        self._press(tap, x, y)
        if tap.retries_if_no_change:
            self._look()
            if self._xml == before:
                self._press(tap, x, y)

    def swipe(self, swipe: Swipe, optional: bool) -> None:
        duration_ms = self._variables.number(swipe.duration_ms)
        if not swipe.heading:
            self._drag(self._point(swipe.start), self._point(swipe.end), duration_ms)
        elif swipe.element:
            element = self.element(swipe.element, optional)
            start = self._point(swipe.start, element) if swipe.start else element.centre
            self._fling(start, swipe.heading, duration_ms)
        else:
            (width, height), (x, y) = self._driver.screen_size(), _SWIPE_STARTS[swipe.heading]
            self._fling((int(width * x), int(height * y)), swipe.heading, duration_ms)
        self.settle(swipe.settle_ms)

    def scroll_until_visible(self, scroll: ScrollUntilVisible) -> None:
        timeout_s = self._variables.number(scroll.timeout_ms) / 1000
        end_s, swipes, centrings = self._driver.now_s() + timeout_s, 0, 0
        duration_ms = 10 * (100 - min(self._variables.number(scroll.speed), 100)) + 1
        while True:
            if found := self._glance(scroll.element):
                share = found.visible_share(*self._size)
                if scroll.centres and centrings < _CENTRING_SWIPES:
                    if self._is_near_centre(found, scroll.heading):
                        return
                    centrings += 1
                elif share * 100 >= scroll.visible_pct:
                    return
            if swipes and self._driver.now_s() >= end_s:
                raise ActionFailed(f"no element came into view in {timeout_s:g} s of scrolling")
            self._fling((self._size[0] // 2, self._size[1] // 2), scroll.heading, duration_ms)
            self.settle(scroll.settle_ms)
            swipes += 1

    def nearest_texts(self, redactor: SecretRedactor) -> list[str]:
        """Returns the texts last seen that are most like what was sought."""
        shown = (it for it in self._seen if not it.has("password"))
        texts = dict.fromkeys(" ".join(redactor.hide(t).split()) for it in shown for t in it.texts)
        ranked = process.extract(
            self._sought,
            [text[:_NEAREST_TEXT_CHARS] for text in texts if text],
            scorer=fuzz.WRatio,
            processor=utils.default_process,
            limit=_NEAREST_TEXTS,
        )
        return [text for text, _, _ in ranked]

    def _look(self) -> None:
        self._xml, self._size = self._driver.hierarchy(), self._driver.screen_size()
        self._seen = parse_hierarchy(self._xml, self._size)

    def _find(self, selector: ElementSelector, end_s: float) -> ScreenElement | None:
        self._sought = self._variables.text(
            selector.text or selector.id or selector.description or ""
        )
        while True:
            self._look()
            if found := select(selector, self._seen, self._variables):
                return found[0]
            if not self._pause_before(end_s):
                return None

    def _glance(self, selector: ElementSelector) -> ScreenElement | None:
        return self._find(selector, self._driver.now_s() + _GLANCE_S)

    def _pause_before(self, end_s: float) -> bool:
        """Waits a moment, unless the time is up."""
        self.check_time()
        if self._driver.now_s() >= end_s:
            return False
        self._driver.sleep(_POLL_S)
        return True

    def _at_rest(
        self, selector: ElementSelector, optional: bool, settle_ms: int | None
    ) -> ScreenElement:
        """Returns an element once it has stopped moving, as it may still be sliding in."""
        element = self.element(selector, optional)
        end_s = self._driver.now_s() + (_SETTLE_S if settle_ms is None else settle_ms / 1000)
        while (again := self._find(selector, 0)) and again.centre != element.centre:
            element = again
            if not self._pause_before(end_s):
                break
        return element

    def _point(self, template: str | None, within: ScreenElement | None = None) -> tuple[int, int]:
        if not (found := POINT.fullmatch(self._variables.text(template or ""))):
            raise ActionFailed("its point is not of the form 50%,50% or 100,200")
        x, y = float(found[1]), float(found[3])
        if found[2] or found[4]:
            if max(x, y) > 100:
                raise ActionFailed("its point is over 100%")
            width, height = (within.width, within.height) if within else self._driver.screen_size()
            x, y = width * x / 100, height * y / 100
        return (within.x + int(x), within.y + int(y)) if within else (int(x), int(y))

    def _press(self, tap: Tap, x: int, y: int) -> None:
        for count in range(tap.times):
            due_s = self._driver.now_s() + tap.delay_ms / 1000
            if tap.long:
                self._driver.swipe((x, y), (x, y), _LONG_PRESS_MS)
            else:
                self._driver.tap(x, y)
            if count + 1 < tap.times and (wait_s := due_s - self._driver.now_s()) > 0:
                self._driver.sleep(min(wait_s, self.check_time()))
        self.settle(tap.settle_ms)

    def _fling(self, start: tuple[int, int], heading: Heading, duration_ms: int) -> None:
        (x, y), (width, height) = start, self._driver.screen_size()
        ends = {
            "UP": (x, height // 10),
            "DOWN": (x, height * 9 // 10),
            "LEFT": (width // 10, y),
            "RIGHT": (width * 9 // 10, y),
        }
        self._drag(start, ends[heading], duration_ms)

    def _drag(self, start: tuple[int, int], end: tuple[int, int], duration_ms: int) -> None:
        if not 0 <= duration_ms <= _LONGEST_SWIPE_MS:
            raise ActionFailed(f"a swipe lasts from 0 to {_LONGEST_SWIPE_MS:,} ms")
        self._driver.swipe(start, end, duration_ms)

    def _is_near_centre(self, element: ScreenElement, heading: Heading) -> bool:
        axis = int(heading in ("UP", "DOWN"))
        share = element.centre[axis] / self._size[axis]
        return share < 0.7 if heading in ("UP", "LEFT") else share > 0.3
