"""Changes to what a journey does, for the trace diff and the behaviour diff to find."""

from collections.abc import Callable

from devices.virtual.app.script import Call, Journey, Recording


def with_duplicate_request(journey: Journey) -> Journey:
    """Its last request is made twice, one after the other."""
    *_, last = (call for step in journey.steps.values() for call in step.walk() if call.request)

    def doubled(call: Call) -> Call:
        twin = (last,) if last in call.children else ()
        return call.model_copy(update={"children": (*twin, *call.children)})

    return _changed(journey, doubled)


def with_other_behaviour(journey: Journey) -> Journey:
    """Its recorded functions return capitals, and its requests carry a field more."""

    def other(call: Call) -> Call:
        if recording := call.recording:
            shouted = Recording(input=recording.input, output=str(recording.output).upper())
            return call.model_copy(update={"recording": shouted})
        if call.request and isinstance(call.request.body, dict):
            request = call.request.model_copy(update={"body": call.request.body | {"draft": True}})
            return call.model_copy(update={"request": request})
        return call

    return _changed(journey, other)


def _changed(journey: Journey, change: Callable[[Call], Call]) -> Journey:
    def throughout(call: Call) -> Call:
        return change(call.model_copy(update={"children": tuple(map(throughout, call.children))}))

    steps = {name: throughout(call) for name, call in journey.steps.items()}
    return journey.model_copy(update={"steps": steps})
