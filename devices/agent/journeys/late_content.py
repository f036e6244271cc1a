"""Finds the steps whose content arrives only after the app has been idle, as for a slow reply.

A flow that does not assert on such content moves on without it, and a slower app would measure
faster. So each side has one extra run, in which the driver lingers after those steps.
"""

from collections.abc import Callable
from itertools import zip_longest
from xml.etree import ElementTree

from devices.agent.journeys.stopwatch import Stopwatch
from devices.journeys.journey import JourneyPlan
from devices.journeys.model import AssertCondition, FlowStep
from devices.journeys.screen import LOOKUP_S

_LINGER_S = 4
_LEAST_NEW_TEXTS = 2
_LEAST_GROWTH = 1.25
"""A tip or a banner on a timer adds less. Waiting for it would dilute a slowdown of the step."""


def unasserted_steps(journey: JourneyPlan) -> set[str]:
    """Returns the names of the timed inputs after which the flow does not say what it awaits."""
    steps = [step for step in journey.flow.walk() if not step.body]
    return {
        step.name
        for step, following in zip_longest(steps, steps[1:])
        if step.is_input and step.name in journey.timed and not _awaits_element(following)
    }


class LateContent:
    """What is learned of one scenario. Both sides share it, so that they are watched alike."""

    def __init__(self) -> None:
        self.waits_s: dict[str, float] = {}
        """By step, how long after its input its content had come."""
        self._most_texts: dict[str, int] = {}
        self._before_last: dict[str, float] = {}

    def linger(self, step: str, watch: Stopwatch, hierarchy: Callable[[], str]) -> None:
        self._before_last = dict(self.waits_s)
        shown, waited_s = _count_texts(hierarchy(), watch.package), 0
        # It goes on for longer while the other side showed much more.
        while waited_s < (
            LOOKUP_S if _is_more(self._most_texts.get(step, 0), shown) else _LINGER_S
        ):
            watch.sleep(1)
            waited_s += 1
            if _is_more(texts := _count_texts(hierarchy(), watch.package), shown):
                after_s = (watch.now_ns - watch.inputs[-1].after_ns) / 1e9
                shown, self.waits_s[step] = texts, max(after_s, self.waits_s.get(step, 0))
        self._most_texts[step] = max(shown, self._most_texts.get(step, 0))

    def forget_last(self) -> None:
        """Drops the last wait, for a flow that then failed: what it needed may have gone."""
        self.waits_s = dict(self._before_last)


def _awaits_element(step: FlowStep | None) -> bool:
    action = step.action if step and not step.optional else None
    return isinstance(action, AssertCondition) and action.condition.visible is not None


def _is_more(texts: int, than: int) -> bool:
    return texts >= max(than + _LEAST_NEW_TEXTS, than * _LEAST_GROWTH)


def _count_texts(xml: str, package: str) -> int:
    views = ElementTree.fromstring(xml).iter("node")
    return sum(
        bool(it.get("text") or it.get("content-desc"))
        for it in views
        if it.get("package") == package
    )
