"""Words the one sentence that says why a scenario got slower, from all the evidence.

Traces say what the main thread did, profiles say in which method, and the build says what is new.
Two of them are joined only where they must be about the same time. The rest is called unexplained.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from analysis.blame.call_stacks.profiles.frames import short_name
from analysis.blame.call_stacks.profiles.ranking import OUTSIDE_THE_APP
from analysis.blame.findings import Blame, Cause, Suspect
from analysis.blame.main_thread_sentences import VERBS, in_brackets, place
from analysis.builds.diff import ApkDiff, StartupKind
from analysis.explanations.explanation import ScenarioExplanation
from analysis.formats.telemetry import DURATION
from analysis.reports.wording import span_name
from analysis.stats.comparison import MetricComparison
from analysis.stats.sentences import counted
from analysis.stats.units import conversion_factor, is_time
from analysis.traces.diff.phrases import duration
from analysis.traces.threads.activities import WAITS, ThreadActivity

_WORTH_A_MENTION = 0.15
"""Of the slowdown. Samples and traces come from different iterations, and never agree exactly."""
_WHOLE_ITERATIONS = (DURATION, "test_duration", "timeTo")
"""How the metrics begin that time an iteration, as traces do, and not a frame or a step."""
_COMPONENTS: dict[StartupKind, str] = {"initializer": "initializer", "provider": "content provider"}
_NEEDS_COMPILED_CODE = (Cause.CLASS_LOADING, ThreadActivity.RUNNING)
_EXCLUSIVE = {ThreadActivity.RUNNING, ThreadActivity.IO, ThreadActivity.LOCK, ThreadActivity.BINDER}
"""No moment is two of these, though it can be one of them and also a class load, say."""
_OFF_CPU = (ThreadActivity.SLEEPING, ThreadActivity.CPU_WAIT, ThreadActivity.NOT_STARTED)
_MOST_OVERHEAD = 2
"""Recording slows an app, but by no more than this factor."""


class _Reason(NamedTuple):
    words: str
    added_ms: float
    blame: Blame
    others: tuple[float, ...] = ()
    """What the blame's further suspects add."""


def one_answer(metric: MetricComparison, entry: ScenarioExplanation, build: ApkDiff | None) -> str:
    """Returns the sentence for a red metric, or nothing if it is not a time that rose."""
    if not is_time(metric.unit) or not metric.change or metric.change < 0:
        return ""
    slower_ms = metric.change * (conversion_factor(metric.unit, "ms") or 1)
    subject = metric.scenario if metric.metric == DURATION else f"{metric.scenario} {metric.metric}"
    opening = f"{subject} is {duration(slower_ms)} slower"
    is_whole = metric.metric.startswith(_WHOLE_ITERATIONS)
    reason = _suspects_reason(entry, build, slower_ms if is_whole else math.inf) or _spread_reason(
        entry.threads, build
    )
    if reason is None:
        return f"{opening}, and all of that is unexplained: {_why_unexplained(entry)}."
    if is_whole and reason.added_ms <= _MOST_OVERHEAD * slower_ms:
        return f"{opening}: {reason.words}{''.join(_remainder(reason, slower_ms))}."
    remainder = "".join(_remainder(reason, reason.blame.regression_ms))
    return f"{opening}: over a whole iteration, {reason.words}{remainder}."


def _suspects_reason(
    entry: ScenarioExplanation, build: ApkDiff | None, most_ms: float
) -> _Reason | None:
    found = [
        (blame, blame.suspects[0])
        for blame in (entry.trace_blame, entry.methods)
        if blame and blame.suspects and blame.suspects[0].added_ms
    ]
    if not found:
        return None
    (blame, top), (methods, method) = found[0], found[-1]
    is_same_time = method is not top and _is_same_time(blame, top, methods, method)
    # A trace with scheduling accounts for all of a start, and a profile runs on beyond its end.
    if not is_same_time and not blame.main_thread and method.added_ms > 2 * top.added_ms:
        blame, top = methods, method
    # Recording slows an app, so a suspect keeps its share of the slowdown that was measured.
    scale = min(1, most_ms / max(blame.regression_ms, top.added_ms))
    if top.added_ms > _MOST_OVERHEAD * most_ms:
        scale = 1  # Most of it was not timed, and nothing says that the rest of it was.
    title = blame.paths[top.index].title if top.index < len(blame.paths) else top.path[-1]
    if is_same_time or blame.sampled:
        words, path = _about_method(top, method, span_name(title), scale), top.path + method.path
    else:
        words, path = _about_span(top, span_name(title), scale), top.path
    if build and not top.is_noise:
        words += _under_new_component(path, build) or _with_lost_profile(top.cause, build)
    others = tuple(it.added_ms * scale for it in blame.suspects[1:] if it.added_ms)
    return _Reason(words, top.added_ms * scale, blame, others)


def _is_same_time(spans: Blame, span: Suspect, methods: Blame, method: Suspect) -> bool:
    """Whether both hold most of the slowdown, so that they cannot be two separate things."""
    is_most = all(
        2 * suspect.added_ms > blame.regression_ms > 0
        for blame, suspect in ((spans, span), (methods, method))
    )
    is_alike = span.added_ms < 2 * method.added_ms < 4 * span.added_ms
    # More calls, or calls in turn, say more than the method in which they show.
    needs_a_place = span.activity is not None or span.cause is Cause.SELF_TIME
    is_alike &= not _contradict(span.activity, method.activity)
    return is_most and is_alike and needs_a_place and not span.is_noise and len(method.path) > 1


def _contradict(traced: ThreadActivity | None, sampled: ThreadActivity | None) -> bool:
    if sampled is ThreadActivity.RUNNING and traced in _OFF_CPU:
        return True
    return traced is not sampled and {traced, sampled} <= _EXCLUSIVE


def _about_method(top: Suspect, method: Suspect, title: str, scale: float) -> str:
    """Words a profile's suspect. `top` is that one too, or the trace's for the same time."""
    waits = (wait for it in (top, method) for wait in WAITS if wait.value == it.cause.value)
    activity = next(waits, None if top is method else top.activity)
    amount = duration(top.added_ms * scale)
    doing = f"{VERBS[activity]} for {amount}" if activity else f"spends {amount}"
    name = short_name(method.path[-1])
    where = f" in {name}" if method.path[1:] else ""
    if OUTSIDE_THE_APP in method.sentence:
        where += f", {OUTSIDE_THE_APP}"
    # The app's own spans, which carry no scheduling, are names that its team knows.
    if top is not method and top.activity is None and top.path[1:] and title != name:
        where += f", within {title}"
    return f"the main thread {doing} more{where}{in_brackets(top.detail)}"


def _about_span(top: Suspect, title: str, scale: float) -> str:
    if top.activity is None or top.cause in (Cause.CALLS, Cause.NEW, Cause.COMPOSITION):
        return f"{top.sentence}, which adds {duration(top.added_ms)}"
    is_anywhere = top.is_spread or top.is_noise or top.activity is ThreadActivity.NOT_STARTED
    where = "" if is_anywhere else place(title, top.activity)
    doing = f"{VERBS[top.activity]} for {duration(top.added_ms * scale)} more"
    return f"the main thread {doing}{where}{in_brackets(top.detail)}"


def _spread_reason(blame: Blame | None, build: ApkDiff | None) -> _Reason | None:
    """Says which part of the main thread's time grew, where no one span or method did."""
    grown = [it for it in blame.main_thread if it.grew] if blame else []
    if not blame or not grown:
        return None
    top = max(grown, key=lambda it: it.after_ms - it.before_ms)
    added_ms = top.after_ms - top.before_ms
    words = f"the main thread {VERBS[top.activity]} for {duration(added_ms)} more, in no one place"
    return _Reason(
        words + (_with_lost_profile(top.activity, build) if build else ""), added_ms, blame
    )


def _under_new_component(path: tuple[str, ...], build: ApkDiff) -> str:
    for kind, noun in _COMPONENTS.items():
        for full_name in build.added(kind):
            name = full_name.rpartition(".")[2]
            # App Startup traces each initializer under the simple name of its class.
            members = f"{full_name}.", f"{full_name}$"
            if any(it == name or it.startswith(members) for it in path):
                return f", under the new {noun} {name}"
    return ""


def _with_lost_profile(cause: Cause | ThreadActivity, build: ApkDiff) -> str:
    is_lost = any(it.kind == "baseline_profile" and it.after is None for it in build.changes)
    is_relevant = is_lost and cause in _NEEDS_COMPILED_CODE
    return ", and the build has lost its baseline profile" if is_relevant else ""


def _remainder(reason: _Reason, slower_ms: float) -> Iterator[str]:
    least_ms, others_ms = _WORTH_A_MENTION * slower_ms, sum(reason.others)
    if others_ms > max(least_ms, 0):
        verb = "adds" if len(reason.others) == 1 else "add"
        yield f"; {counted(len(reason.others), 'more suspect')} {verb} {duration(others_ms)}"
    if (left_ms := slower_ms - reason.added_ms - others_ms) > max(least_ms, 0):
        yield f"; {duration(left_ms)} is unexplained"


def _why_unexplained(entry: ScenarioExplanation) -> str:
    compared = [it for it in (entry.trace_blame, entry.methods) if it and it.compared]
    if not compared:
        return "there are no spans or profiles of both builds"
    evidence = " and ".join("profiles" if blame.sampled else "traces" for blame in compared)
    if all(blame.explained_pct is None for blame in compared):
        return f"the {evidence} do not clearly show it"
    if any(blame.drift_pct for blame in compared):
        return f"in the {evidence}, everything slowed alike"
    return f"the {evidence} single out nothing that it waits for"
