"""Runs a journey's steps through a driver, in the order and with the rules of Maestro."""

import random
import string
from collections.abc import Iterable, Mapping
from contextlib import suppress

from analysis.limits import MAX_FLOW_REPEATS, MAX_FLOW_STEPS_RUN
from devices.journeys import model
from devices.journeys.android_names import android_permissions
from devices.journeys.driver import ActionFailed, FlowDriver, FlowFailed
from devices.journeys.journey import JourneyPlan, app_named
from devices.journeys.model import FlowStep, RunFlow, Template
from devices.journeys.screen import LOOKUP_S, OPTIONAL_LOOKUP_S, FlowScreen, OutOfTime
from devices.journeys.secrets import SECRET_NAME, SecretRedactor

_MOST_RETRIES = 3
_BROWSER = "com.android.chrome"
_RANDOM_WORDS = {
    "CityName": ("Lisbon", "Nairobi", "Osaka", "Quito", "Toronto"),
    "CountryName": ("Brazil", "Canada", "Japan", "Kenya", "Portugal"),
    "ColorName": ("blue", "green", "orange", "purple", "red"),
}


class _FlowEnded(FlowFailed):
    """A failure that `optional` and `retry` do not forgive."""


def run_journey(
    journey: JourneyPlan,
    driver: FlowDriver,
    package: str,
    secrets: Mapping[str, str],
    timeout_s: float,
    *,
    redactor: SecretRedactor | None = None,
    rng: random.Random | None = None,
) -> None:
    """Runs it once, or raises FlowFailed. The redactor learns each secret and all that is typed."""
    rng, redactor = rng or random.Random(), redactor or SecretRedactor()
    _Interpreter(journey, driver, package, secrets, timeout_s, redactor, rng).run()


class _Interpreter:
    def __init__(
        self,
        journey: JourneyPlan,
        driver: FlowDriver,
        package: str,
        secrets: Mapping[str, str],
        timeout_s: float,
        redactor: SecretRedactor,
        rng: random.Random,
    ) -> None:
        self._journey, self._driver, self._package = journey, driver, package
        self._secrets, self._redactor, self._rng = secrets, redactor, rng
        self._variables = journey.variables(package, self._secret, rng)
        self._screen = FlowScreen(driver, self._variables, timeout_s)
        self._steps_run = 0

    def run(self) -> None:
        flow = self._journey.flow
        self._keep_secret(self._journey.env)
        self._step(FlowStep("env", "runFlow", flow.body, False, model.SourceLine(flow.file, 1)))

    def _secret(self, name: str) -> str | None:
        if (value := self._secrets.get(name)) and value != self._package:
            self._redactor.add(value)
        return value

    def _keep_secret(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            if SECRET_NAME.search(name) and isinstance(value, str):
                self._redactor.add(value)

    def _step(self, step: FlowStep) -> None:
        is_leaf, timed = not step.body, step.name in self._journey.timed
        if is_leaf:
            self._driver.step_started(step, timed)
        try:
            self._attempt(step)
        except FlowFailed as failure:
            is_forgiven = step.optional and not isinstance(failure, _FlowEnded)
            if is_leaf:
                self._driver.step_ended(step, timed, "skipped" if is_forgiven else "failed")
            if not is_forgiven:
                raise
        else:
            if is_leaf:
                self._driver.step_ended(step, timed, "done")

    def _attempt(self, step: FlowStep) -> None:
        try:
            self._count_step()
            if isinstance(step.action, model.UserInput):
                self._input(step.action, step.optional)
            elif isinstance(step.action, RunFlow | model.Repeat | model.RetryFlow):
                self._group(step.action)
            else:
                self._other(step.action, step.optional)
        except (ActionFailed, OutOfTime) as error:
            kind = _FlowEnded if isinstance(error, OutOfTime) else FlowFailed
            reason = self._redactor.hide(str(error).rstrip("."))
            raise kind(step, reason, self._screen.nearest_texts(self._redactor)) from None

    def _count_step(self) -> None:
        self._screen.check_time()
        self._steps_run += 1
        if self._steps_run > MAX_FLOW_STEPS_RUN:
            raise OutOfTime(f"the flow ran over {MAX_FLOW_STEPS_RUN:,} steps, the limit")

    def _group(self, action: RunFlow | model.Repeat | model.RetryFlow) -> None:
        if isinstance(action, model.Repeat):
            times = self._variables.number(action.times) if action.times else MAX_FLOW_STEPS_RUN
            for _ in range(times):
                if action.condition and not self._screen.holds(action.condition, OPTIONAL_LOOKUP_S):
                    break
                self._count_step()
                self._body(action.body)
        elif isinstance(action, model.RetryFlow):
            self._retry(action.body, min(self._variables.number(action.max_retries), _MOST_RETRIES))
        elif not action.when or self._screen.holds(action.when, OPTIONAL_LOOKUP_S):
            self._body(action)

    def _retry(self, body: RunFlow, retries: int) -> None:
        for _ in range(retries):
            try:
                self._body(body)
            except _FlowEnded:
                raise
            except FlowFailed:
                continue
            return
        self._body(body)

    def _body(self, body: RunFlow) -> None:
        with self._variables.scope(body.env) as own:
            self._keep_secret(own)
            try:
                self._steps((*body.on_start, *body.steps))
            except _FlowEnded:
                raise
            except FlowFailed:
                with suppress(FlowFailed):  # The first failure is the one to tell.
                    self._steps(body.on_complete)
                raise
            self._steps(body.on_complete)

    def _steps(self, steps: Iterable[FlowStep]) -> None:
        for step in steps:
            self._step(step)

    def _input(self, action: model.UserInput, optional: bool) -> None:
        if isinstance(action, model.Tap):
            self._screen.tap(action, optional)
        elif isinstance(action, model.Swipe):
            self._screen.swipe(action, optional)
        elif isinstance(action, model.ScrollUntilVisible):
            self._screen.scroll_until_visible(action)
        else:
            self._send(action)
            self._screen.settle()

    def _send(self, action: model.UserInput) -> None:
        match action:
            case model.InputText(text):
                self._type(self._variables.text(text))
            case model.InputRandom(kind, length):
                self._driver.type_text(_random_text(kind, length, self._rng))
            case model.PasteText():
                self._type(str(self._variables.maestro.get("copiedText", "")))
            case model.PressKey(code, times) if times:
                self._driver.press_key(code, times)
            case model.HideKeyboard():
                self._driver.hide_keyboard()
            case model.LaunchApp():
                self._launch(action)
            case model.OpenLink(template, in_app, in_browser):
                self._redactor.add_input(link := self._variables.text(template))
                app = _BROWSER if in_browser else self._package if in_app else None
                self._driver.open_link(link, app)
            case model.SetOrientation(quarter_turns):
                self._driver.rotate(quarter_turns)

    def _type(self, text: str) -> None:
        if len(text) > MAX_FLOW_REPEATS:
            raise ActionFailed(f"its text has over {MAX_FLOW_REPEATS:,} characters, the limit")
        if text:
            self._redactor.add_input(text)
            self._driver.type_text(text)

    def _launch(self, launch: model.LaunchApp) -> None:
        app = self._app(launch.app)
        extras = {
            name: self._variables.text(it) if isinstance(it, str) else it
            for name, it in launch.extras.items()
        }
        self._keep_secret(extras)
        if launch.clears:
            self._driver.clear(self._own(app))
        if app == self._package or launch.permissions != {"all": "allow"}:
            self._set_permissions(app, launch.permissions)
        if launch.stops:
            self._driver.stop(app)
        self._driver.launch(app, extras)

    def _set_permissions(self, app: str, permissions: Mapping[str, Template]) -> None:
        granted = {
            permission: self._variables.text(permissions[name]) == "allow"
            for name in sorted(permissions, key=lambda it: it != "all")
            for permission in android_permissions(name)
        }
        self._driver.set_permissions(self._own(app), granted)

    def _app(self, template: Template) -> str:
        app = app_named(template, self._variables, self._package)
        if not (app.isascii() and app.replace(".", "_").isidentifier()):
            raise ActionFailed("its `appId` is not the name of a package")
        return app

    def _own(self, app: str) -> str:
        if app != self._package:
            raise ActionFailed(f"it would change {app}, and the app under test is {self._package}")
        return app

    def _other(self, action: model.FlowAction, optional: bool) -> None:
        match action:
            case model.AssertCondition():
                self._assert(action)
            case model.WaitForAnimation(timeout_ms):
                self._screen.settle(self._variables.number(timeout_ms))
            case model.NoEffect():
                pass
            case _:
                self._change(action, optional)
                self._screen.note_input()

    def _change(self, action: model.FlowAction, optional: bool) -> None:
        match action:
            case model.EndApp(app, "clear"):
                self._driver.clear(self._own(self._app(app)))
            case model.EndApp(app, how):
                (self._driver.stop if how == "stop" else self._driver.kill)(self._app(app))
            case model.SetPermissions(app, permissions):
                self._set_permissions(self._app(app), permissions)
            case model.SetAirplaneMode(on):
                self._driver.set_airplane_mode(on)
                self._screen.settle()
            case model.CopyText(str(text)):
                self._variables.maestro["copiedText"] = self._variables.text(text)
            case model.CopyText(model.ElementSelector() as selector):
                texts = self._screen.element(selector, optional).texts
                self._variables.maestro["copiedText"] = texts[0] if texts else ""
            case model.EvalScript(script):
                self._variables.lenient_text(script)
            case model.RunScript(text, env, when):
                if not when or self._screen.holds(when, OPTIONAL_LOOKUP_S):
                    with self._variables.scope(env) as own:
                        self._keep_secret(own)
                        self._variables.run_script(text)

    def _assert(self, action: model.AssertCondition) -> None:
        condition, given = action.condition, action.timeout_ms
        timeout_s = self._variables.number(given) / 1000 if given else LOOKUP_S
        if self._screen.holds(condition, timeout_s):
            return
        if condition.true is not None:
            raise ActionFailed("its condition is false")
        what = (
            "no element matched within"
            if condition.visible
            else "the element was still there after"
        )
        if condition.visible and condition.not_visible:
            what = "its condition did not hold within"
        raise ActionFailed(f"{what} {timeout_s:g} s")


def _random_text(kind: str, length: int, rng: random.Random) -> str:
    def letters(count: int) -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=count))

    if kind in _RANDOM_WORDS:
        return rng.choice(_RANDOM_WORDS[kind])
    if kind == "Number":
        return rng.choice("123456789") + "".join(rng.choices(string.digits, k=length - 1))
    if kind == "Email":
        return f"{letters(12)}@example.com"
    return f"{letters(6)} {letters(8)}".title() if kind == "PersonName" else letters(length)
