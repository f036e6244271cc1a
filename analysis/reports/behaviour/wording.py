"""The words of a behaviour diff, shared by the terminal and the page."""

from collections import Counter

from pydantic import JsonValue

from analysis.behaviour.calls import Kind
from analysis.behaviour.diff import BehaviourDiff, BehaviourVerdict, FunctionDiff, Reason
from analysis.behaviour.documents import key_of
from analysis.reports.wording import ABSENT, one_line, printable
from analysis.stats.sentences import counted

_REASONS = {
    Reason.SELF_DISAGREEMENT: "It disagrees with itself within one build, so it is not blamed.",
    Reason.ARGUMENTS_CHANGED: "Its number of arguments changed.",
    Reason.NO_SHARED_INPUT: "The two builds were never given the same input.",
    Reason.ONLY_BEFORE: "Only before called it.",
    Reason.ONLY_AFTER: "Only after called it.",
}


def headline(diff: BehaviourDiff) -> str:
    if not diff.functions:
        return "Neither build recorded a call or sent a request body."
    counts = Counter(function.verdict for function in diff.functions)
    compared = len(diff.functions) - counts[BehaviourVerdict.INCOMPARABLE]
    if not compared:
        return "No function could be compared."
    found = (
        f"{counts[BehaviourVerdict.DEVIATES] or 'None'} of {counted(compared, 'function')} changed."
    )
    others = counts[BehaviourVerdict.INCOMPARABLE]
    return f"{found} {others} more could not be compared." if others else found


def explanation(function: FunctionDiff) -> str:
    sentences = [_REASONS[function.reason]] if function.reason else []
    if function.fields:
        more = f" and {function.fields_left_out} more" if function.fields_left_out else ""
        sentences.append(f"Fields that differ: {', '.join(function.fields)}{more}.")
    return one_line(" ".join(sentences))


def share(percent: float | None) -> str:
    """Words a percentage, never rounding a few to 0%, or nearly all to 100%."""
    if percent is None:
        return ABSENT
    return f"{percent if percent in (0, 100) else min(max(percent, 1), 99):.0f}%"


def input_of(function: FunctionDiff, given: JsonValue, max_chars: int) -> str:
    if function.kind is Kind.REQUEST:
        return "request body" + (f" in {value(given, max_chars)}" if given else "")
    return value(given, max_chars)


def value(document: JsonValue, max_chars: int) -> str:
    return _excerpt(key_of(document), 0, max_chars)


def contrast(before: JsonValue, after: JsonValue, max_chars: int) -> tuple[str, str]:
    """Returns two values as text. Long ones are cut around the first place where they differ."""
    old, new = key_of(before), key_of(after)
    pairs = enumerate(zip(old, new, strict=False))
    first = next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))
    start = first - max_chars // 3 if first > max_chars * 2 // 3 else 0
    start = start if max(len(old), len(new)) > max_chars else 0
    return _excerpt(old, start, max_chars), _excerpt(new, start, max_chars)


def _excerpt(text: str, start: int, max_chars: int) -> str:
    end = start + max_chars
    return printable(f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}")
