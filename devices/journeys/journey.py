"""A flow as a scenario runs it: with its variables, and the steps that are timed."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rapidfuzz import process

from analysis.errors import BadInput
from devices.journeys import model
from devices.journeys.driver import ActionFailed
from devices.journeys.model import FlowStep, MaestroFlow, Template
from devices.journeys.reader import BUILT_IN_VARIABLES
from devices.journeys.scripts.evaluation import FlowVariables
from devices.journeys.scripts.syntax import sole_variable
from devices.journeys.secrets import SECRET_PREFIX, SECRETS_FILE

_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class JourneyPlan:
    flow: MaestroFlow
    timed: frozenset[str] = frozenset()
    """The names of the steps that are timed."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def timed_inputs(self) -> list[FlowStep]:
        return [step for step in self.flow.walk() if step.is_input and step.name in self.timed]

    @property
    def host_variables(self) -> dict[str, model.SourceLine]:
        """Returns those that the host has to supply, each with the `MAESTRO_` prefix."""
        return {
            SECRET_PREFIX + name.removeprefix(SECRET_PREFIX): source
            for name, source in self.flow.variables.items()
            if name not in self.env
        }

    def check_variables(self, secrets: Mapping[str, str]) -> None:
        for name, source in self.host_variables.items():
            if name not in secrets:
                raise BadInput(
                    f"{source}: a variable is not set. Set {name} in the environment of "
                    f"`pacegate run`, or in the project's table of the agent's {SECRETS_FILE}. If "
                    "it is no secret, give it under the suite's [env] as the flow names it."
                )

    def check_app(self, package: str) -> None:
        """Refuses a flow that would time another app, or change another app's data."""
        variables = self.variables(package, lambda _: None, random.Random(0))
        try:
            with variables.scope(self.flow.body.env):
                app = app_named(self.flow.app, variables, package)
        except ActionFailed:
            app = package  # It takes a secret.
        if app != package:
            raise BadInput(
                f"{self.flow.file} is a flow of {app}, but the build is {package}. Give that app, "
                "or write `appId: ${APP_ID}`, which stands for whichever build is measured."
            )
        for step in self.flow.walk():
            # An `appId` with a variable is checked as its step runs.
            if (app := _changed_app(step.action) or package) != package and "${" not in app:
                raise BadInput(
                    f"{step.source}: `{step.command}` would change {app}, and only the app under "
                    f"test, {package}, may be changed. Correct its `appId`, or remove the step."
                )

    def variables(
        self, package: str, secret: Callable[[str], str | None], rng: random.Random
    ) -> FlowVariables:
        given = {
            **BUILT_IN_VARIABLES,
            "MAESTRO_FILENAME": PurePosixPath(self.flow.file).stem,
            sole_variable(self.flow.app) or "": package,
            **self.env,
        }
        return FlowVariables(lambda name: given[name] if name in given else secret(name), rng)


def _changed_app(action: model.FlowAction) -> Template | None:
    match action:
        case model.EndApp(app, "clear") | model.SetPermissions(app) | model.LaunchApp(app, True):
            return app
    return None


def app_named(template: Template, variables: FlowVariables, package: str) -> str:
    """Returns an `appId`. One that is an unset variable is the app under test."""
    app = variables.lenient_text(template).strip()
    return package if app == "undefined" else app


def check_supported(flow: MaestroFlow) -> None:
    if problems := [str(it) for it in flow.unsupported]:
        rest = len(problems) - _PROBLEMS_SHOWN
        more = [f"`pacegate inspect {flow.file}` lists {rest} more."] if rest > 0 else []
        raise BadInput(
            "\n".join([f"{flow.file} cannot be run.", *problems[:_PROBLEMS_SHOWN], *more])
        )


def timed_steps(flow: MaestroFlow, first: str | None, last: str | None) -> frozenset[str]:
    """Returns the names from one step to another, inclusive. The flow's own hooks are set-up."""
    steps = list(_leaves(flow.body.steps))
    start = steps.index(_leaves_of(flow, "timed_from", first)[0]) if first else 0
    end = steps.index(_leaves_of(flow, "timed_to", last)[-1]) + 1 if last else len(steps)
    if not any(step.is_input for step in steps[start:end]):
        fix = "Check `timed_from` and `timed_to`." if first or last else "Add one to its commands."
        raise BadInput(
            f"The timed part of {flow.file} has no launch, tap, swipe or other input, so nothing "
            f"would be measured. {fix}"
        )
    return frozenset(step.name for step in steps[start:end])


def _leaves(steps: tuple[FlowStep, ...]) -> Iterator[FlowStep]:
    return (it for step in steps for it in step.walk() if not it.body)


def _leaves_of(flow: MaestroFlow, key: str, name: str) -> list[FlowStep]:
    named = {it.name: it for step in flow.body.steps for it in step.walk()}
    if name in named and (found := list(_leaves((named[name],)))):
        return found
    nearest = process.extractOne(name, [it for it in named if it != name])
    raise BadInput(
        f"`{key}` is `{name}`, but {flow.file} runs no step of that name outside its hooks. "
        + (f"Did you mean `{nearest[0]}`? " if nearest else "")
        + f"`pacegate inspect {flow.file}` lists the names."
    )
