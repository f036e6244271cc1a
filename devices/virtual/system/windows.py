"""An app's window: it takes input, works, and draws frames, while the phone's clock runs on.

An input plans all that follows from it. Each part becomes visible when the clock reaches it.
"""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count

from devices.virtual.app import screens
from devices.virtual.app.process import AppProcess, Crashed, NotResponding, Thrown
from devices.virtual.app.screens import AppScreen, Reaction
from devices.virtual.app.script import LOGIN, Journey
from devices.virtual.system.app_surroundings import PhoneEnvironment
from devices.virtual.system.cpu import TICK_NS
from devices.virtual.system.files import Attribute
from devices.virtual.system.screen import VSYNC_NS, Widget

_MS = 1_000_000
_SYSTEM_SERVER = 1500
_RENDER_THREAD = 20_000  # Added to the pid.
_BLINK_NS = 500 * _MS
_SEARCH_PAUSE_NS = 1400 * _MS
_FLING_FRAMES = 150
_DUMP_NS = 40 * _MS
_TOUCHSCREEN, _KEYBOARD = 0x1002, 0x101


@dataclass(frozen=True)
class _InBackground(PhoneEnvironment):
    """The phone as a worker thread meets it: nobody waits for its work."""

    def spend(self, duration_ns: int) -> None:
        pass


class AppWindow:
    def __init__(self, phone: PhoneEnvironment, extras: Mapping[str, str]) -> None:
        self._phone, self._android, self._extras = phone, phone.android, extras
        self._package, self._script = phone.measured.name, phone.measured.app.script
        self._screens: list[tuple[int, AppScreen]] = []
        self._work: list[tuple[int, int]] = []
        self._event_ids = count(1)
        self._main_free_ns = self._next_blink_ns = 0
        self._android.files.mount(f"/proc/{phone.pid}/stat", Attribute(self._stat))

    @property
    def screen(self) -> AppScreen:
        return next(it for at_ns, it in reversed(self._screens) if at_ns <= self._now_ns)

    def launched(self, started_ns: int, link: str | None, *, is_new: bool) -> None:
        """Notes a start that has just drawn its first frame."""
        name = f"{_SYSTEM_SERVER}|launching: {self._package}|0"
        self._mark(started_ns, _SYSTEM_SERVER, f"S|{name}")
        self._mark(self._now_ns, _SYSTEM_SERVER, f"F|{name}")
        self._work.append((started_ns, self._now_ns))
        self._frame(max(started_ns, self._now_ns - 12 * _MS), 8 * _MS, lays_out=True)
        if self._script.needs_login and LOGIN not in self._phone.data:
            self._screens = [(0, screens.LOGIN_SCREEN)]
        elif is_new or not self._screens:
            self._screens = [(0, screens.chat("Lunch crew") if link else screens.CHATS)]

    def dump(self) -> list[Widget]:
        """Returns its widgets. As on a real phone, the app's own main thread gathers them."""
        self._work.append((self._now_ns, self._now_ns + _DUMP_NS))
        self._android.kernel.advance(_DUMP_NS)
        return self.screen.widgets()

    def touch(self) -> None:
        self._deliver(_TOUCHSCREEN)

    def tap(self, x: int, y: int) -> None:
        """Takes the finger's lift that ends a tap."""
        handled_ns, screen = self._deliver(_TOUCHSCREEN), self.screen
        widget = next((it for it in screen.widgets() if it.holds(x, y)), None)
        reaction = screens.on_tap(screen, widget) if widget else None
        if widget and reaction and widget.id == "sign_in":
            self._sign_in(screen, reaction)
        self._react(reaction, handled_ns)
        if widget and (widget.kind == "EditText" or widget.id == "search"):
            self._android.screen.keyboard_showing = True

    def fling(self, *, upwards: bool) -> None:
        self._react(screens.on_swipe(self.screen, upwards=upwards), self._deliver(_TOUCHSCREEN))

    def press(self, key: str, text: str = "") -> None:
        """Takes a key's two events. `text` is what the key adds to the focused field."""
        self._deliver(_KEYBOARD)
        self._android.kernel.advance(3 * _MS)
        handled_ns, screen = self._deliver(_KEYBOARD), self._screens[-1][1]
        typed = screen.text_of(screen.focus)
        if key == "BACK" and self._android.screen.keyboard_showing:
            self._android.screen.keyboard_showing = False
            self._react(Reaction(screen), handled_ns)
        elif key == "BACK" and screen.name in ("chats", "login"):
            # Since Android 12, Back leaves a launcher activity alive in the background.
            self._android.screen.front_package = ""
        elif key == "BACK":
            self._react(Reaction(screens.CHATS), handled_ns)
        elif key == "ENTER":
            self._react(screens.on_enter(screen), handled_ns)
        elif screen.focus and (text or key == "DEL"):
            self._react(
                Reaction(screen.with_text(typed + text if text else typed[:-1])), handled_ns
            )

    def blink(self) -> None:
        """Draws the frames with which a field's cursor has blinked up to now."""
        while self.screen.focus and self._next_blink_ns < self._now_ns:
            self._frame(_next_vsync(self._next_blink_ns), _MS // 2)
            self._next_blink_ns += _BLINK_NS

    @property
    def _now_ns(self) -> int:
        return self._android.kernel.now_ns

    def _sign_in(self, screen: AppScreen, reaction: Reaction) -> None:
        form = {name: screen.text_of(name) for name in ("email", "password")}
        self._phone.log("D", "OkHttp", f"--> POST /login {form}")
        with closing(self._process()) as process, suppress(Thrown):
            process.request("POST", "/login", dict(form))
        if reaction.screen is screens.CHATS:
            self._phone.data[LOGIN] = "done"

    def _process(self) -> AppProcess:
        package = self._phone.measured
        phone = _InBackground(self._android, self._phone.pid, package, package)
        return AppProcess(self._package, self._extras, phone)

    def _deliver(self, source: int) -> int:
        """Handles an input event on the main thread, and returns when that ends."""
        self.blink()
        pid, event = self._phone.pid, next(self._event_ids)
        start_ns = self._now_ns
        end_ns = start_ns + self._cost_ns(0.6)
        self._mark(start_ns, pid, f"S|{pid}|deliverInputEvent|{event}")
        if self._android.model.sdk >= 30:
            name = f"deliverInputEvent src={source:#x} eventTimeNano={start_ns} id={event:#x}"
            self._slice(pid, name, start_ns, end_ns)
        self._mark(end_ns, pid, f"F|{pid}|deliverInputEvent|{event}")
        self._work.append((start_ns, end_ns))
        return end_ns

    def _react(self, reaction: Reaction | None, at_ns: int) -> None:
        if reaction is None:
            return
        self._next_blink_ns = at_ns + _BLINK_NS
        journey = self._script.journeys.get(reaction.journey or "")
        if journey is None:
            self._show(reaction.screen, at_ns)
            return
        if (work_ns := self._play(journey)) is None:
            self._android.force_stop(self._package)
            return
        result = screens.ERROR if journey.defect == "fail" else reaction.screen
        if reaction.feedback == "fling":
            # Physics sets how long a fling lasts, so slower work shows only in its frames.
            self._screens.append((at_ns, result))
            for number in range(_FLING_FRAMES):
                self._frame(self._vsync(at_ns + number * VSYNC_NS), work_ns // _FLING_FRAMES)
            return
        if reaction.feedback == "pause":
            self._show(self.screen, at_ns)
            at_ns += _SEARCH_PAUSE_NS
        self._work.append((at_ns, at_ns + work_ns))
        if reaction.feedback == "spinner":
            self._screens.append((at_ns, screens.LOADING))
            for frame_ns in range(_next_vsync(at_ns), at_ns + work_ns, VSYNC_NS):
                self._frame(frame_ns, self._cost_ns(1))
            self._next_blink_ns = at_ns + work_ns + _BLINK_NS
        if reaction.feedback != "no frame":
            self._show(result, at_ns + work_ns)

    def _play(self, journey: Journey) -> int | None:
        """Returns how long the work takes, or None if it ends the app."""
        with closing(self._process()) as process:
            try:
                return process.play(journey).duration_ns
            except NotResponding as anr:
                process.log_anr(anr)
            except Crashed:
                pass
        return None

    def _show(self, screen: AppScreen, at_ns: int) -> None:
        """Lays the screen out in the next frame. What came earlier shares that frame."""
        self._screens.append((at_ns, screen))
        if self._main_free_ns < _next_vsync(at_ns):
            self._frame(_next_vsync(at_ns), self._cost_ns(6), lays_out=True)
        self._android.screen.keyboard_showing &= bool(screen.focus)

    def _vsync(self, at_ns: int) -> int:
        return _next_vsync(max(at_ns, self._main_free_ns))

    def _frame(self, start_ns: int, main_ns: int, *, lays_out: bool = False) -> None:
        pid, vsync_id = self._phone.pid, start_ns // VSYNC_NS
        end_ns = start_ns + main_ns
        drawn_ns = end_ns + main_ns // 2
        is_numbered = self._android.model.sdk >= 31
        self._mark(start_ns, pid, f"B|{pid}|Choreographer#doFrame{f' {vsync_id}' * is_numbered}")
        if lays_out:
            self._slice(pid, "layout", start_ns + main_ns // 4, start_ns + main_ns // 2)
        self._mark(end_ns, pid, f"E|{pid}")
        name = f"DrawFrames {vsync_id}" if is_numbered else "DrawFrame"
        self._slice(pid + _RENDER_THREAD, name, end_ns - main_ns // 10, drawn_ns)
        self._work.append((start_ns, drawn_ns))
        self._main_free_ns = max(self._main_free_ns, end_ns)

    def _cost_ns(self, nominal_ms: float) -> int:
        jitter = self._phone.random.lognormvariate(0, self._phone.noise())
        return round(nominal_ms * _MS * self._phone.slowness() * jitter)

    def _slice(self, tid: int, name: str, start_ns: int, end_ns: int) -> None:
        self._mark(start_ns, tid, f"B|{self._phone.pid}|{name}")
        self._mark(end_ns, tid, f"E|{self._phone.pid}")

    def _mark(self, at_ns: int, tid: int, text: str) -> None:
        if self._android.atrace is not None:
            self._android.atrace.append((at_ns, tid, text))

    def _stat(self) -> str:
        now_ns = self._now_ns
        cpu_ns = sum(min(end, now_ns) - start for start, end in self._work if start < now_ns)
        user, system = cpu_ns * 4 // 5 // TICK_NS, cpu_ns // 5 // TICK_NS
        fields = ["S", 800, 800, 0, 0, -1, 1077952832, 9000, 0, 0, 0, user, system, *[0] * 37]
        return f"{self._phone.pid} ({self._package[-15:]}) {' '.join(map(str, fields))}"


def _next_vsync(at_ns: int) -> int:
    return (at_ns // VSYNC_NS + 1) * VSYNC_NS
