"""A comparison as Markdown, short enough for a pull request comment or a job summary."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from analysis.reports import wording
from analysis.reports.comparison import outline
from analysis.stats.comparison import Comparison, Failure, MetricComparison, Verdict, Why
from analysis.stats.gate.caveats import DISPUTED, UNCONFIRMED, UNDECIDED
from analysis.stats.sentences import counted

MAX_ROWS = 25
MAX_FAILURES = 10
MAX_NOTES = 15
MAX_PROSE_CHARS = 600
MAX_DETAIL_CHARS = 1500
BRIEF_FINDINGS = 3

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so open_chat stays as it is.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# At the start of a line these open a heading, a list or a GitLab quick action.
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#/]|[+-](?: |$)|--))(.)")
# Forges turn these into mentions, references, links and emoji, whatever is escaped.
_AUTOLINK = re.compile(r"@(?=[\w\\.])|(?:[#!%]|&amp;|\bGH-)(?=\d)|:(?=//|\w+:)|(?<=www)\.")
_ZERO_WIDTH_SPACE = "&#8203;"


def render_markdown(comparison: Comparison) -> str:
    shown, hidden = outline.worth_a_row(comparison, MAX_ROWS)
    blocks = [
        f"### Pacegate: {comparison.verdict}",
        *map(escape, outline.opening(comparison)),
        *(block for failure in comparison.failures[:MAX_FAILURES] for block in _failure(failure)),
        _more(len(comparison.failures) - MAX_FAILURES, "failure"),
        _gate_notes(comparison),
        *_why(outline.reasons(comparison)),
        "\n".join(_table(comparison, shown)),
        wording.left_out(hidden) if hidden else "",
        *_notes(comparison, shown),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_brief(comparison: Comparison, rows: int) -> str:
    """The gist, for a pull request: no stacks, and only the worst of each kind of finding."""
    shown, hidden = outline.worth_a_row(comparison, rows)
    failures = comparison.failures[: min(rows, BRIEF_FINDINGS)]
    parts = comparison.parts
    briefer = comparison.model_copy(update={"why": tuple(_top_reasons(comparison))})
    blocks = [
        *map(escape, outline.opening(comparison)),
        *map(_failure_line, failures),
        _more(len(comparison.failures) - len(failures), "failure"),
        _gate_notes(comparison, 2 * min(rows, BRIEF_FINDINGS)),
        "\n".join(_table(comparison, shown)),
        wording.left_out(hidden) if hidden else "",
        "\n".join(f"- {escape(doubt)}" for doubt in _doubts(comparison, shown)),
        *_why(outline.reasons(briefer, with_suspect=bool(parts.answer) or not parts.suspect)),
    ]
    return "\n\n".join(filter(None, blocks))


def _gate_notes(comparison: Comparison, most: int = MAX_FAILURES) -> str:
    return "\n".join(f"- {escape(note)}" for note in outline.gate_notes(comparison, most))


def _doubts(comparison: Comparison, shown: Sequence[MetricComparison]) -> Iterator[str]:
    """Yields the warnings that a red rests on one phone. Others are left to the full report."""
    if comparison.disputed:
        yield DISPUTED
    if comparison.unconfirmed_because:
        yield UNCONFIRMED.format(comparison.unconfirmed_because)
    labels = outline.labels(comparison)
    for metric in [it for it in shown if it.second_phone_unsure][:BRIEF_FINDINGS]:
        yield f"{labels[metric.scenario]}, {metric.metric}: {UNDECIDED}"


def _top_reasons(comparison: Comparison) -> Iterator[Why]:
    seen: Counter[str] = Counter()
    for reason in comparison.why:
        seen[reason.kind] += 1
        if seen[reason.kind] <= (BRIEF_FINDINGS if reason.kind == "trace" else 1):
            yield reason


def escape(text: str) -> str:
    """Returns any text as one line of prose that renders as itself."""
    line = wording.one_line(text)
    if len(line) > MAX_PROSE_CHARS:
        line = line[:MAX_PROSE_CHARS] + "…"
    line = re.sub("[&<>]", lambda match: _ENTITIES[match[0]], line)
    line = _BLOCK_START.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    return _AUTOLINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", line)


def _failure_line(failure: Failure) -> str:
    return f"**{escape(wording.failure_title(failure))}**: {escape(failure.message)}"


def _failure(failure: Failure) -> Iterator[str]:
    yield _failure_line(failure)
    if detail := wording.printable(failure.detail).strip():
        longest_run = max(map(len, re.findall("`+", detail[:MAX_DETAIL_CHARS])), default=0)
        fence = "`" * max(3, longest_run + 1)
        cut = "\n…" if len(detail) > MAX_DETAIL_CHARS else ""
        yield "<details><summary>Detail</summary>"
        yield f"{fence}text\n{detail[:MAX_DETAIL_CHARS]}{cut}\n{fence}"
        yield "</details>"


def _why(reasons: list[tuple[str, str]]) -> Iterator[str]:
    if reasons:
        yield f"**{wording.WHY}**"
        # Any other sentence begins with its scenario and a colon.
        yield "\n".join(
            f"- {label}{':' if label == outline.BUILD else ','} {escape(sentence)}"
            for label, sentence in reasons
        )


def _table(comparison: Comparison, shown: Sequence[MetricComparison]) -> Iterator[str]:
    if not shown:
        return
    labels = outline.labels(comparison)
    yield (
        "| Verdict | Scenario | Metric | Before | After | Change | Interval | Threshold "
        "| Rules out |"
    )
    yield "|---|---|---|--:|--:|--:|--:|--:|--:|"
    for metric in shown:
        cells = (
            _verdict(metric),
            escape(labels[metric.scenario]),
            escape(metric.metric),
            escape(wording.median(metric.before, metric)),
            escape(wording.median(metric.after, metric)),
            escape(wording.change(metric)),
            wording.interval(metric),
            wording.threshold(metric),
            wording.ruled_out(metric),
        )
        yield f"| {' | '.join(cells)} |"


def _verdict(metric: MetricComparison) -> str:
    if not metric.gating:
        return f"{metric.verdict} (does not gate)"
    if metric.widened:
        return f"{metric.verdict} (widened)"
    return f"**{metric.verdict}**" if metric.verdict is Verdict.REGRESSED else metric.verdict


def _notes(comparison: Comparison, shown: Sequence[MetricComparison]) -> Iterator[str]:
    labels = outline.labels(comparison)
    notes = [*outline.phones(comparison), *outline.general_warnings(comparison)]
    notes += (
        f"{labels[metric.scenario]}, {metric.metric}: {warning}"
        for metric in shown
        for warning in metric.warnings
    )
    yield "\n".join(f"- {escape(note)}" for note in notes[:MAX_NOTES])
    yield _more(len(notes) - MAX_NOTES, "note")


def _more(count: int, noun: str) -> str:
    return f"{counted(count, f'more {noun}')} left out." if count > 0 else ""
