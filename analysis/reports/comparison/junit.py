"""A comparison as JUnit XML, for a CI system's test tab: a test case for each metric."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from analysis.reports import wording
from analysis.stats.comparison import Accepted, Comparison, Failure, MetricComparison, Verdict
from analysis.stats.samples import Side

_SUITE = "pacegate"
_COUNTED_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(comparison: Comparison, accepted: Accepted | None = None) -> str:
    root = Element("testsuites", name=_SUITE)
    suite = SubElement(root, "testsuite", name=_SUITE)
    for failure in comparison.failures:
        _add_failure(suite, failure)
    for metric in comparison.metrics:
        _add_metric(suite, metric)
    rows = {(metric.scenario, metric.metric) for metric in comparison.metrics}
    for gap in comparison.unjudged:
        if (gap.scenario, gap.metric) not in rows:
            case = _add_case(suite, gap.scenario, gap.metric or "not judged")
            _add_outcome(case, "error", "unjudged", gap.reason)
    if comparison.verdict is Verdict.INCONCLUSIVE:
        # Skipped cases alone would show as a pass.
        case = _add_case(suite, _SUITE, "verdict")
        _add_outcome(case, "error", comparison.verdict, comparison.sentence)
    if accepted:
        excuse = wording.one_line(f"{accepted.by} accepted it: {accepted.reason}")
        for outcome in (*suite.iter("failure"), *suite.iter("error")):
            outcome.tag = "skipped"
            outcome.attrib = {"message": f"{outcome.get('message')} {excuse}"}
    for element in (root, suite):
        element.set("tests", str(len(suite)))
        for attribute, tag in _COUNTED_TAGS.items():
            element.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_failure(suite: Element, failure: Failure) -> None:
    case = _add_case(suite, failure.scenario or _SUITE, wording.failure_title(failure))
    tag = {Side.AFTER: "failure", Side.BEFORE: "skipped", None: "error"}[failure.side]
    _add_outcome(case, tag, failure.kind, failure.message, failure.detail)


def _add_metric(suite: Element, metric: MetricComparison) -> None:
    case = _add_case(suite, metric.scenario, metric.metric)
    figures = (
        f"{wording.median(metric.before, metric)} before, "
        f"{wording.median(metric.after, metric)} after: {wording.change(metric)} "
        f"(interval {wording.interval(metric)}, threshold {wording.threshold(metric)})"
    )
    message = metric.sentence or figures
    if metric.is_red:
        _add_outcome(case, "failure", metric.verdict, message, figures)
    elif metric.gating and metric.verdict is Verdict.INCONCLUSIVE:
        _add_outcome(case, "error", "unjudged", message, figures)
    elif metric.verdict in (Verdict.REGRESSED, Verdict.INCONCLUSIVE):
        _add_outcome(case, "skipped", metric.verdict, f"{message} It does not gate.")
    lines = (f"{metric.verdict}: {figures}", *metric.warnings)
    SubElement(case, "system-out").text = wording.printable("\n".join(lines))


def _add_case(suite: Element, scenario: str, name: str) -> Element:
    return SubElement(
        suite, "testcase", classname=wording.one_line(scenario), name=wording.one_line(name)
    )


def _add_outcome(case: Element, tag: str, kind: str, message: str, detail: str = "") -> None:
    outcome = SubElement(case, tag, message=wording.one_line(message))
    if tag != "skipped":
        outcome.set("type", str(kind))
    outcome.text = wording.printable(detail)
