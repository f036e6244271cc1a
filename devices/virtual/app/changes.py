"""Changes to what a journey does, for the trace diff and the behaviour diff to find."""

from collections.abc import Callable

from devices.virtual.app.script import Journey, Recording, ScriptedCall


def with_duplicate_request(journey: Journey) -> Journey:
    """Returns the journey with its last request made twice in a row."""
    *_, last = (call for step in journey.steps.values() for call in step.walk() if call.request)

    def doubled(call: ScriptedCall) -> ScriptedCall:
        twin = (last,) if last in call.children else ()
        return call.model_copy(update={"children": (*twin, *call.children)})

    return _changed(journey, doubled)


def with_other_behaviour(journey: Journey) -> Journey:
    """Returns the journey with upper-case outputs, and one more field in its requests."""

    def other(call: ScriptedCall) -> ScriptedCall:
        if recording := call.recording:
            shouted = Recording(input=recording.input, output=str(recording.output).upper())
            return call.model_copy(update={"recording": shouted})
        if call.request and isinstance(call.request.body, dict):
            request = call.request.model_copy(update={"body": call.request.body | {"draft": True}})
            return call.model_copy(update={"request": request})
        return call

    return _changed(journey, other)


def _changed(journey: Journey, change: Callable[[ScriptedCall], ScriptedCall]) -> Journey:
    def throughout(call: ScriptedCall) -> ScriptedCall:
        return change(call.model_copy(update={"children": tuple(map(throughout, call.children))}))

    steps = {name: throughout(call) for name, call in journey.steps.items()}
    return journey.model_copy(update={"steps": steps})
