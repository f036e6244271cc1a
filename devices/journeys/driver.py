"""What a flow asks of a phone, and how a flow fails."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from devices.journeys.model import Extra, FlowStep

StepOutcome = Literal["done", "skipped", "failed"]
"""An optional step that fails is `skipped`. After `failed`, a `retry` may still go on."""

NEAREST_TEXTS = "The nearest texts on the screen:"


class ActionFailed(Exception):
    """A step could not be done, which `optional` and `retry` may forgive. It says why."""


class FlowFailed(Exception):
    """The flow ended at this step. No part of it holds a secret, or anything that was typed."""

    def __init__(self, step: FlowStep, reason: str, nearest: Sequence[str] = ()) -> None:
        self.step, self.reason, self.nearest = step, reason, tuple(nearest)
        texts = ", ".join(f'"{text}"' for text in nearest)
        hint = f" {NEAREST_TEXTS} {texts}." if nearest else ""
        super().__init__(f"The step `{step.name}` ({step.source}) failed: {reason}.{hint}")


class FlowDriver(Protocol):
    """A phone's screen and apps. Any error but `ActionFailed` ends the flow at once, unchanged.

    A text, a link and an extra may be secret, so a driver neither logs nor quotes them.
    """

    def now_s(self) -> float:
        """Returns a monotonic time, which `sleep` and `settle` advance."""

    def sleep(self, seconds: float) -> None: ...

    def settle(self, timeout_s: float) -> None:
        """Waits until the screen is still, or the time is up. It follows every input."""

    def screen_size(self) -> tuple[int, int]:
        """Returns the width and height in pixels, as the screen is now turned."""

    def hierarchy(self) -> str:
        """Returns UI Automator's XML of the screen."""

    def tap(self, x: int, y: int) -> None: ...

    def swipe(self, start: tuple[int, int], end: tuple[int, int], duration_ms: int) -> None:
        """Drags a finger. A long press is a swipe that ends where it starts."""

    def type_text(self, text: str) -> None:
        """Adds the text to the focused field."""

    def press_key(self, code: int, times: int) -> None:
        """Presses the key that has this code in Android's `KeyEvent`."""

    def hide_keyboard(self) -> None:
        """Closes the keyboard if it is open."""

    def launch(self, app: str, extras: Mapping[str, Extra]) -> None:
        """Starts the launcher activity, without stopping the app first."""

    def stop(self, app: str) -> None:
        """Does `am force-stop`."""

    def kill(self, app: str) -> None:
        """Does `am kill`."""

    def clear(self, app: str) -> None:
        """Does `pm clear`. It is asked only for the app under test."""

    def set_permissions(self, app: str, granted: Mapping[str, bool]) -> None:
        """Grants or revokes in order, ignoring refusals. `all` is each one that the app requests.

        It is asked only for the app under test.
        """

    def open_link(self, link: str, app: str | None) -> None:
        """Sends a VIEW intent to that app, or to whichever one Android picks."""

    def rotate(self, quarter_turns: int) -> None:
        """Sets `user_rotation`, from 0 to 3."""

    def set_airplane_mode(self, on: bool | None) -> None:
        """Switches it on or off. None toggles it."""

    def step_started(self, step: FlowStep, timed: bool) -> None:
        """Comes before each run of a step that holds no others."""

    def step_ended(self, step: FlowStep, timed: bool, outcome: StepOutcome) -> None: ...
