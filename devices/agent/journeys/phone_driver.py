"""Does on a phone what a flow asks, through uiautomator2 and the shell."""

import io
import re
from collections.abc import Callable, Mapping
from shlex import join, quote
from typing import TYPE_CHECKING

from devices.agent.journeys.screenshots import masked_screenshot
from devices.agent.journeys.stopwatch import Stopwatch
from devices.agent.measurement.block import Block
from devices.android.apps import launch, packages, permissions
from devices.android.apps.uiautomator import DEEPEST_VIEW, NO_INJECTION
from devices.android.controls import screen
from devices.android.controls.airplane_mode import AirplaneMode
from devices.android.journal import Journal
from devices.android.phone import SCRATCH, Phone
from devices.journeys.driver import ActionFailed, StepOutcome
from devices.journeys.model import Extra, FlowStep
from devices.protocol.faults import LabFault, Stopped

if TYPE_CHECKING:
    from uiautomator2 import Device

_TEXT = f"{SCRATCH}/text"
_BACK = 4
_LAUNCHER = "cmd package resolve-activity --brief -c android.intent.category.LAUNCHER"


class PhoneDriver:
    """A `FlowDriver` for one run of a flow."""

    def __init__(
        self,
        phone: Phone,
        journal: Journal,
        device: "Device",
        block: Block,
        watch: Stopwatch,
    ) -> None:
        self._phone, self._journal, self._device = phone, journal, device
        self._block, self._app, self.watch = block, block.builds.app, watch
        self._step, self._is_timed = "", False
        self._size: tuple[int, int] | None = None
        self._is_turned = self._has_left_app = False
        self._airplane_mode: AirplaneMode | None = None
        self._capture_switches: list[tuple[bool, Callable[[], object]]] = [
            (True, block.capture.start),
            (False, block.capture.stop),
        ]
        """What to do at the first timed input, and at the first untimed one after it."""
        self.after_step: Callable[[str], None] = lambda name: None
        self.missed_steps = 0
        """Timed steps that failed, though the flow went on."""
        self.memory_kb: dict[str, int] = {}
        self.screens: set[str] = set()
        """Each hierarchy that it has seen."""
        self._has_typed = False
        self._screenshots: dict[str, bytes | None] = {}

    @property
    def typed_by_password(self) -> bool:
        """Whether it has both typed and met a password field."""
        return self._has_typed and any('password="true"' in it for it in self.screens)

    def now_s(self) -> float:
        return self.watch.now_ns / 1e9

    def sleep(self, seconds: float) -> None:
        self.watch.sleep(seconds)

    def settle(self, timeout_s: float) -> None:
        self.watch.settle(timeout_s)

    def screen_size(self) -> tuple[int, int]:
        if self._size is None:
            self.watch.before_look()
            info = self._device.info
            self._size = info["displayWidth"], info["displayHeight"]
        return self._size

    def hierarchy(self) -> str:
        if self._phone.stop.is_set():
            raise Stopped
        self.watch.before_look()
        xml = str(self._device.dump_hierarchy(max_depth=DEEPEST_VIEW))
        self.screens.add(xml)
        # An app may turn the screen itself.
        turns = re.search(r'<hierarchy rotation="(\d)"', xml)
        if self._size and turns and (self._size[0] > self._size[1]) != bool(int(turns[1]) % 2):
            self._size = None
        return xml

    def tap(self, x: int, y: int) -> None:
        self._before_input()
        # The client's own `click` would take a coordinate of 0 for a share of the screen.
        self._device.jsonrpc.click(x, y)

    def swipe(self, start: tuple[int, int], end: tuple[int, int], duration_ms: int) -> None:
        self._before_input(is_held=start == end, is_swipe=start != end)
        # The server's swipe counts steps, each of which waits for the app. This keeps its speed.
        self._inject(join(map(str, ("input", "swipe", *start, *end, duration_ms))), duration_ms)

    def type_text(self, text: str) -> None:
        self._before_input()
        self._has_typed = True
        if not text.isascii() or "%s" in text:  # `input` would turn the latter into a space.
            self._paste(text)
        elif text:
            # A command line can be logged, and a file is not.
            self._phone.adb.push(io.BytesIO(f"{text}.".encode()), _TEXT)
            # The full stop keeps the shell from dropping a final line break.
            self._inject(f'text="$(cat {_TEXT})"; rm -f {_TEXT}; input text "${{text%.}}"')

    def press_key(self, code: int, times: int) -> None:
        self._before_input()
        if times == 1:
            self._device.press(code)
        elif times:
            self._inject(f"input keyevent{f' {code}' * times}")

    def hide_keyboard(self) -> None:
        if "mInputShown=true" in self._phone.run("dumpsys input_method | grep mInputShown").text:
            self.press_key(_BACK, 1)

    def launch(self, app: str, extras: Mapping[str, Extra]) -> None:
        activity, ours = self._app.launcher, self._block.arguments
        if app != self._app.package:
            found = re.search(
                r"^\S+/(\S+)$", self._phone.run(f"{_LAUNCHER} {quote(app)}").text, re.M
            )
            activity, ours = found[1] if found else None, {}
        if activity is None:
            raise ActionFailed(f"{app} is not installed, or has no launcher activity")
        self._start(launch.intent(app, activity, None, {**extras, **ours}), "the app did not start")

    def open_link(self, link: str, app: str | None) -> None:
        ours = self._block.arguments if app in (None, self._app.package) else {}
        self._start(launch.intent(app, None, link, ours), "no app opens the link")

    def stop(self, app: str) -> None:
        self._end(app, packages.force_stop(app))

    def kill(self, app: str) -> None:
        self._end(app, f"am kill {quote(app)}")

    def clear(self, app: str) -> None:
        if "Success" not in (said := self._end(app, f"pm clear {quote(app)}")):
            raise LabFault(f"{self._phone.serial} does not let adb clear an app's data: {said}")

    def set_permissions(self, app: str, granted: Mapping[str, bool]) -> None:
        permissions.set_permissions(self._phone, app, granted)

    def rotate(self, quarter_turns: int) -> None:
        self._before_input()
        screen.rotate(self._phone, self._journal, quarter_turns)
        self._size, self._is_turned = None, True

    def set_airplane_mode(self, on: bool | None) -> None:
        self._airplane_mode = mode = self._airplane_mode or AirplaneMode(self._phone, self._journal)
        # How long a radio takes is not the app's time, nor the last step's.
        self.watch.before_input(self._step, is_timed=False)
        mode.set(on=not mode.is_on if on is None else on)

    def step_started(self, step: FlowStep, timed: bool) -> None:
        self._step, self._is_timed = step.name, timed

    def step_ended(self, step: FlowStep, timed: bool, outcome: StepOutcome) -> None:
        self.missed_steps += timed and outcome != "done"
        if outcome == "failed":  # Before `onFlowComplete` changes the screen.
            self._screenshots[step.name] = self._screenshot()
        elif outcome == "done":
            self.after_step(step.name)

    def screenshot_of(self, step: FlowStep) -> bytes | None:
        """Returns the screen as it was when this step failed."""
        return self._screenshots.get(step.name) or self._screenshot()

    def read_memory(self) -> None:
        """Notes the app's memory, once it has been timed. That disturbs it as a look does."""
        if any(it.is_timed for it in self.watch.inputs):
            self.watch.before_look()
            self.memory_kb = launch.memory_kb(self._phone, self._app.package, 0) or self.memory_kb

    def put_back(self) -> None:
        """Leaves the screen as the next run expects to find it."""
        if self._is_turned:
            screen.rotate(self._phone, self._journal, 0)
        if self._airplane_mode:
            self._airplane_mode.put_back()
        if self._has_left_app:
            self._phone.run("input keyevent KEYCODE_HOME")

    def _screenshot(self) -> bytes | None:
        self.watch.before_look()
        return masked_screenshot(self._phone, self._device, self._block.hide)

    def _before_input(self, *, is_held: bool = False, is_swipe: bool = False) -> None:
        if self._capture_switches and self._capture_switches[0][0] == self._is_timed:
            self._capture_switches.pop(0)[1]()
        self.watch.before_input(
            self._step, is_timed=self._is_timed, is_held=is_held, is_swipe=is_swipe
        )

    def _inject(self, script: str, duration_ms: int = 0) -> None:
        timeout_s = self._phone.adb.deadlines.command_s + duration_ms / 1000
        output = self._phone.wait_for(script, timeout_s)
        if "INJECT_EVENTS" in output.everything:
            raise LabFault(f"{self._phone.serial} {NO_INJECTION}")
        if output.exit_code != 0:
            raise ActionFailed("Android refused the input")

    def _paste(self, text: str) -> None:
        """Types what no key has. The client's `send_keys` would install and switch a keyboard."""
        found = self._device.clipboard
        self._device.set_clipboard(text)
        try:
            self._device.jsonrpc.pasteClipboard()
            self.watch.settle(0)  # The app reads the clipboard in its own time.
        finally:
            self._device.set_clipboard(found or "")

    def _start(self, intent: list[str], failure: str) -> None:
        self._before_input()
        self._size = None
        started = launch.start(self._phone, intent, self._block.scenario.timeout_s, "cold")
        if started.error:  # It quotes the intent, which may hold a secret.
            raise ActionFailed(failure)
        self._has_left_app |= started.ended_outside(self._app.package)

    def _end(self, app: str, script: str) -> str:
        if app == self._app.package and self.watch.is_timing:
            self.read_memory()
        return self._phone.run(script).everything
