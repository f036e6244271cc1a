"""Infers how often each stack is called, where a table has no iterations to say so."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

from analysis.blame.call_stacks.stacks import Names, Stack

_MIN_SHARE_OF_CALLER = 0.1
"""Calls that take less than this could match their caller's growth by chance."""


def with_calls(stacks: Sequence[Stack]) -> list[Stack]:
    """Infers repeats: rows that are a whole multiple of their caller's, and fit in its time."""
    by_path = _by_path(stacks)
    repeats: dict[Names, int] = {}
    for stack in sorted(stacks, key=lambda stack: len(stack.path)):
        repeats[stack.path] = repeats.get(stack.path[:-1], 1)
        if caller := by_path.get(stack.path[:-1]):
            each, rest = divmod(len(stack.durations_ms), len(caller.durations_ms))
            if each and not rest and sum(stack.durations_ms) <= sum(caller.durations_ms):
                repeats[stack.path] *= each
    return [stack if stack.calls else _called(stack, repeats[stack.path]) for stack in stacks]


def alike(contract: Sequence[Stack], measured: Sequence[Stack]) -> tuple[list[Stack], list[Stack]]:
    """Gives both sides the measured call counts, since a model may have any number of rows.

    Its rows do count where the calls beyond them are just what the caller has grown by.
    """
    old, new = _by_path(with_calls(contract)), _by_path(with_calls(measured))
    uncounted = {stack.path for stack in contract if not stack.calls}
    repeats: dict[Names, float] = {}
    for path in sorted(uncounted & new.keys(), key=len):
        caller = path[:-1]
        calls = _calls(new[path])
        repeats[path] = repeats.get(caller, 1)
        if caller in old and caller in new:
            listed, made = (_calls(side[path]) / _calls(side[caller]) for side in (old, new))
            if _has_grown_by((made - listed) * _each_ms(new[path]), old[caller], new[caller]):
                repeats[path] *= made / listed
        old[path], new[path] = _called(old[path], calls / repeats[path]), _called(new[path], calls)
    return list(old.values()), list(new.values())


def new_calls(contract: Sequence[Stack], measured: Sequence[Stack]) -> set[Names]:
    """Returns each caller's only unlisted callee, where that is what the caller has grown by."""
    old, new = _by_path(contract), _by_path(measured)
    detailed = {path[:-1] for path in old} & old.keys() & new.keys()
    unlisted = [path for path in new if path not in old and path[:-1] in detailed]
    callers = Counter(path[:-1] for path in unlisted)

    def is_new(path: Names) -> bool:
        caller = path[:-1]
        extra_ms = _each_ms(new[path]) * _calls(new[path]) / _calls(new[caller])
        return callers[caller] == 1 and _has_grown_by(extra_ms, old[caller], new[caller])

    return set(filter(is_new, unlisted))


def _has_grown_by(extra_ms: float, before: Stack, after: Stack) -> bool:
    is_telling = extra_ms > _MIN_SHARE_OF_CALLER * _each_ms(before)
    return is_telling and abs(_each_ms(after) - _each_ms(before) - extra_ms) < extra_ms / 2


def _called(stack: Stack, calls: float) -> Stack:
    """Returns the stack as if each duration were that of so many calls, in its own iteration."""
    ran = stack.calls or (1,) * len(stack.durations_ms)
    return stack.model_copy(update={"calls": tuple(calls if count else 0 for count in ran)})


def _calls(stack: Stack) -> float:
    return fmean(filter(None, stack.calls))


def _each_ms(stack: Stack) -> float:
    return median(ms for ms, calls in zip(stack.durations_ms, stack.calls, strict=True) if calls)


def _by_path(stacks: Sequence[Stack]) -> dict[Names, Stack]:
    return {stack.path: stack for stack in stacks}
