"""A driver whose screens are given, for running flows without a phone."""

import random
from xml.sax.saxutils import quoteattr

from devices.journeys.files import files_in
from devices.journeys.interpreter import run_journey
from devices.journeys.journey import JourneyPlan, check_supported, timed_steps
from devices.journeys.reader import read_flow

APP = "com.example.chat"
HEADER = f"appId: {APP}\n---\n"


def node(text="", *children, at=(0, 0, 100, 100), **attributes):
    bounds = "[{},{}][{},{}]".format(*at)
    given = {"text": text, "bounds": bounds} | attributes
    written = " ".join(f"{key.replace('_', '-')}={quoteattr(it)}" for key, it in given.items())
    return f"<node {written}>{''.join(children)}</node>"


def rows(*texts):
    return "".join(node(it, at=(0, 100 * y, 1000, 100 * y + 100)) for y, it in enumerate(texts))


def hierarchy(nodes):
    return f"<?xml version='1.0' encoding='UTF-8' ?><hierarchy rotation='0'>{nodes}</hierarchy>"


class ScriptedDriver:
    """Records what it is asked. `screen` is XML, or a function of the driver that returns it."""

    def __init__(self, screen=""):
        self.screen, self.time_s, self.calls, self.steps = screen, 0.0, [], []

    def now_s(self):
        return self.time_s

    def sleep(self, seconds):
        self.time_s += seconds

    def settle(self, timeout_s):
        self.time_s += min(timeout_s, 0.5)

    def screen_size(self):
        return 1000, 2000

    def hierarchy(self):
        return hierarchy(self.screen(self) if callable(self.screen) else self.screen)

    def step_started(self, step, timed):
        pass

    def step_ended(self, step, timed, outcome):
        self.steps.append((step.name, timed, outcome))

    def __getattr__(self, name):
        return lambda *arguments: self.calls.append((name, *arguments))

    @property
    def typed(self):
        return [call[1] for call in self.calls if call[0] == "type_text"]


def flow_of(text, script="", **others):
    """Reads flow.yaml. Each keyword is the name of another file, less its suffix."""
    texts = {f"{name}.yaml": it for name, it in (others | {"flow": text}).items()}
    whole = {name: it if "---" in it else HEADER + it for name, it in texts.items()}
    return read_flow("flow.yaml", files_in(whole | {"script.js": script}))[0]


def run(text, screen="", *, secrets=None, env=None, timed=None, redactor=None, **others):
    flow = flow_of(text, **others)
    check_supported(flow)
    driver = screen if isinstance(screen, ScriptedDriver) else ScriptedDriver(screen)
    journey = JourneyPlan(flow, timed_steps(flow, *timed) if timed else frozenset(), env or {})
    run_journey(journey, driver, APP, secrets or {}, 600, redactor=redactor, rng=random.Random(1))
    return driver
