"""A Maestro flow as typed values. A `Template` is text in which `${…}` is still to be evaluated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

Template = str
Heading = Literal["UP", "DOWN", "LEFT", "RIGHT"]
Extra = str | bool | int | float


@dataclass(frozen=True)
class SourceLine:
    file: str
    """Relative to the suite's folder."""
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass(frozen=True)
class ElementSelector:
    text: Template | None = None
    id: Template | None = None
    description: Template | None = None
    """The content description alone, which `text` matches too."""
    index: Template | None = None
    states: Mapping[str, bool] = field(default_factory=dict)
    """Of `enabled`, `checked`, `focused` and `selected`."""
    width: int | None = None
    height: int | None = None
    tolerance: int = 0
    traits: tuple[str, ...] = ()
    relations: tuple[tuple[str, "ElementSelector"], ...] = ()
    """Each under its key in a flow, such as `below` or `childOf`."""


@dataclass(frozen=True)
class FlowCondition:
    """Holds when all of its parts do."""

    visible: ElementSelector | None = None
    not_visible: ElementSelector | None = None
    true: Template | None = None


@dataclass(frozen=True)
class Tap:
    element: ElementSelector | None
    point: Template | None = None
    """Within the element if there is one, and otherwise on the screen."""
    long: bool = False
    times: int = 1
    delay_ms: int = 100
    retries_if_no_change: bool = False
    settle_ms: int | None = None


@dataclass(frozen=True)
class Swipe:
    heading: Heading | None = None
    element: ElementSelector | None = None
    start: Template | None = None
    """Within the element if there is one."""
    end: Template | None = None
    duration_ms: Template = "400"
    settle_ms: int | None = None


@dataclass(frozen=True)
class ScrollUntilVisible:
    element: ElementSelector
    heading: Heading
    """Of the finger, which is the opposite of the flow's `direction`."""
    timeout_ms: Template
    speed: Template
    visible_pct: int
    centres: bool
    settle_ms: int | None


@dataclass(frozen=True)
class InputText:
    text: Template = field(repr=False)


@dataclass(frozen=True)
class InputRandom:
    kind: str
    """What follows `inputRandom` in the command's name."""
    length: int


@dataclass(frozen=True)
class PasteText:
    pass


@dataclass(frozen=True)
class PressKey:
    code: int
    times: int = 1


@dataclass(frozen=True)
class HideKeyboard:
    pass


@dataclass(frozen=True)
class LaunchApp:
    app: Template
    clears: bool
    stops: bool
    permissions: Mapping[str, Template]
    extras: Mapping[str, Extra] = field(repr=False)


@dataclass(frozen=True)
class OpenLink:
    link: Template = field(repr=False)
    in_app: bool
    in_browser: bool


@dataclass(frozen=True)
class SetOrientation:
    quarter_turns: int


@dataclass(frozen=True)
class EndApp:
    app: Template
    how: Literal["stop", "kill", "clear"]


@dataclass(frozen=True)
class SetPermissions:
    app: Template
    permissions: Mapping[str, Template]


@dataclass(frozen=True)
class SetAirplaneMode:
    on: bool | None
    """None toggles it."""


@dataclass(frozen=True)
class AssertCondition:
    condition: FlowCondition
    timeout_ms: Template | None = None


@dataclass(frozen=True)
class WaitForAnimation:
    timeout_ms: Template


@dataclass(frozen=True)
class CopyText:
    source: ElementSelector | Template = field(repr=False)


@dataclass(frozen=True)
class EvalScript:
    script: Template = field(repr=False)


@dataclass(frozen=True)
class RunScript:
    text: str = field(repr=False)
    env: tuple[tuple[str, Template], ...] = field(repr=False)
    when: FlowCondition | None


@dataclass(frozen=True)
class NoEffect:
    """A command that does nothing to an Android app, such as `takeScreenshot`."""


@dataclass(frozen=True)
class RunFlow:
    """The commands of a file, or those written within `runFlow`, `repeat` or `retry`."""

    steps: tuple["FlowStep", ...]
    env: tuple[tuple[str, Template], ...] = field(default=(), repr=False)
    on_start: tuple["FlowStep", ...] = ()
    on_complete: tuple["FlowStep", ...] = ()
    when: FlowCondition | None = None


@dataclass(frozen=True)
class Repeat:
    body: RunFlow
    times: Template | None
    condition: FlowCondition | None


@dataclass(frozen=True)
class RetryFlow:
    body: RunFlow
    max_retries: Template


UserInput = (
    Tap
    | Swipe
    | ScrollUntilVisible
    | InputText
    | InputRandom
    | PasteText
    | PressKey
    | HideKeyboard
    | LaunchApp
    | OpenLink
    | SetOrientation
)
FlowAction = (
    UserInput
    | EndApp
    | SetPermissions
    | SetAirplaneMode
    | AssertCondition
    | WaitForAnimation
    | CopyText
    | EvalScript
    | RunScript
    | NoEffect
    | RunFlow
    | Repeat
    | RetryFlow
)


@dataclass(frozen=True)
class FlowStep:
    name: str
    """Its label, or else its command and target, as in `tapOn Chats`. It is unique in the flow,
    stays the same when lines move, and holds nothing that is typed and no variable's value."""
    command: str
    action: FlowAction
    optional: bool
    source: SourceLine = field(repr=False, compare=False)

    @property
    def is_input(self) -> bool:
        """Whether it gives the app something to do, as opposed to waiting, checking or ending."""
        return isinstance(self.action, UserInput)

    @property
    def body(self) -> RunFlow | None:
        if isinstance(self.action, Repeat | RetryFlow):
            return self.action.body
        return self.action if isinstance(self.action, RunFlow) else None

    def walk(self) -> Iterator["FlowStep"]:
        """Yields it, and then every step within it."""
        yield self
        if body := self.body:
            for step in (*body.on_start, *body.steps, *body.on_complete):
                yield from step.walk()


@dataclass(frozen=True)
class Unsupported:
    command: str
    source: SourceLine
    reason: str

    def __str__(self) -> str:
        return f"{self.source}: `{self.command}` {self.reason}"


@dataclass(frozen=True)
class MaestroFlow:
    """A flow with its sub-flows in place."""

    file: str
    app: Template
    body: RunFlow
    unsupported: tuple[Unsupported, ...] = ()
    variables: Mapping[str, SourceLine] = field(default_factory=dict)
    """Those that it needs and does not set, each with its first use."""

    def walk(self) -> Iterator[FlowStep]:
        for step in (*self.body.on_start, *self.body.steps, *self.body.on_complete):
            yield from step.walk()
