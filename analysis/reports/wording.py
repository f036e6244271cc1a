"""How every report spells names, amounts and changes, so that they all read alike."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.stats.comparison import Conditions, Failure, FailureKind, MetricComparison, Summary
from analysis.stats.sentences import counted

ABSENT = "-"
WHY = "What changed, and why"
_MAX_SENTENCE_CHARS = 320
_MAX_NAMES = 8
_MAX_NAME_CHARS = 120

# Escape sequences could redraw a terminal, and XML can hold none of these.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_THOUSAND_TIMES = {"ns": "µs", "us": "ms", "µs": "ms", "ms": "s"}
_FAILURE_WORDS = {
    FailureKind.CRASH: "crashed",
    FailureKind.ANR: "stopped responding",
    FailureKind.TEST: "failed its test",
    FailureKind.TIMEOUT: "timed out",
    FailureKind.LIVE_CALL: "called the live network",
    FailureKind.NO_MOCK: "made a request that has no mock",
    FailureKind.NO_SAMPLES: "gave no samples",
    FailureKind.BEHAVIOUR: "behaves differently",
    FailureKind.JOB: "could not run",
    FailureKind.CANCELLED: "was stopped",
    FailureKind.LAB: "could not measure",
}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def abridged(text: str, most: int = _MAX_SENTENCE_CHARS) -> str:
    """Cuts the middle of a long text, since routes, class names and sentences differ at the end."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def span_name(text: str) -> str:
    return clipped(one_line(text), _MAX_NAME_CHARS)


def trail(path: Sequence[str]) -> str:
    """A call path, without the middle of a long one."""
    shown = path if len(path) <= _MAX_NAMES else (*path[:2], "…", *path[3 - _MAX_NAMES :])
    return " > ".join(map(span_name, shown))


def number(value: float) -> str:
    """Words a number with four significant digits, without an exponent at everyday sizes."""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3g}"
    decimals = max(0, 3 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def scale(metric: MetricComparison) -> tuple[str, float]:
    """The unit to show the metric in, and what to divide by. Both sides share it."""
    size = min((abs(side.median) for side in (metric.before, metric.after) if side), default=0)
    return scale_for(size, metric.unit)


def scale_for(size: float, unit: str) -> tuple[str, float]:
    divisor = 1
    while unit in _THOUSAND_TIMES and size / divisor >= 10_000:
        unit, divisor = _THOUSAND_TIMES[unit], divisor * 1000
    return ("" if unit == "count" else one_line(unit)), divisor


def scaled(value: float, unit: str, divisor: float) -> str:
    return f"{number(value / divisor)}{'' if unit in ('', '%') else ' '}{unit}"


def amount(value: float, metric: MetricComparison) -> str:
    return scaled(value, *scale(metric))


def quantity(value: float, unit: str) -> str:
    return scaled(value, *scale_for(abs(value), unit))


def short_commit(commit: str) -> str:
    """A hash as git abbreviates it. Any other name stays whole."""
    return commit[:8] if re.fullmatch("[0-9a-f]{12,}", commit) else commit


def median(side: Summary | None, metric: MetricComparison) -> str:
    return amount(side.median, metric) if side else ABSENT


def percent(value: float) -> str:
    return f"{value:+z,.{1 if abs(value) < 100 else 0}f}%"


def cov(ratio: float) -> str:
    return f"{ratio:.1%}"


def change(metric: MetricComparison) -> str:
    """Words the change in percent or, where a percentage means nothing, in the metric's unit."""
    if metric.change_pct is not None:
        return percent(metric.change_pct)
    if metric.change is None:
        return ABSENT
    return ("+" if metric.change > 0 else "") + amount(metric.change, metric)


def change_of_medians(metric: MetricComparison) -> str:
    """Words how far the medians are apart, but only where that is not what `change` says."""
    if not (metric.before and metric.after and metric.before.median > 0 and metric.change_pct):
        return ""
    pct = 100 * (metric.after.median / metric.before.median - 1)
    return percent(pct) if abs(pct - metric.change_pct) > metric.threshold_pct / 4 else ""


def interval(metric: MetricComparison) -> str:
    if metric.interval_pct is None:
        return ABSENT
    low, high = metric.interval_pct
    return f"{percent(low).removesuffix('%')} to {percent(high)}"


def threshold(metric: MetricComparison) -> str:
    return f"{number(metric.threshold_pct)}%"


def ruled_out(metric: MetricComparison) -> str:
    return ABSENT if metric.detectable_pct is None else f"{metric.detectable_pct:,.1f}%"


def left_out(metrics: Iterable[MetricComparison]) -> str:
    verdicts = Counter(metric.verdict for metric in metrics)
    kinds = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    return f"{counted(verdicts.total(), 'more metric')} left out: {kinds}."


def failure_title(failure: Failure) -> str:
    subject = failure.scenario or ("The lab" if failure.kind is FailureKind.LAB else "The job")
    side = f" on {failure.side}" if failure.side else ""
    return one_line(f"{subject} {_FAILURE_WORDS[failure.kind]}{side}")


def phone(conditions: Conditions) -> str:
    kind = "virtual " if conditions.virtual else ""
    return one_line(
        f"{kind}{conditions.model} ({conditions.device}), Android {conditions.android}, "
        f"clocks {conditions.clocks}, compilation {conditions.compilation}"
    )
