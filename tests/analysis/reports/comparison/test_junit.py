from xml.etree.ElementTree import fromstring

from analysis.reports.comparison.junit import render_junit
from analysis.stats.comparison import Failure


def counts(comparison):
    root = fromstring(render_junit(comparison))
    return [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]


def test_the_xml_matches_its_golden_file(example, golden):
    text = render_junit(example[0])
    assert text == golden("junit.xml", text)


def test_only_a_gating_regression_fails(report, metric):
    comparison, _ = report(
        [metric("a"), metric("b", gating=False), metric("c", verdict="improved")]
    )
    assert counts(comparison) == [3, 1, 0, 1]


def test_no_verdict_does_not_read_as_a_pass(report, metric):
    comparison, _ = report([metric(verdict="inconclusive")], verdict="inconclusive")
    assert counts(comparison) == [2, 0, 2, 0]


def test_a_fault_of_the_lab_is_an_error_and_not_a_failure(report):
    comparison, _ = report([], failures=(Failure(kind="lab", message="The phone is gone."),))
    assert counts(comparison) == [1, 0, 1, 0]


def test_any_name_gives_well_formed_xml(hostile):
    root = fromstring(render_junit(hostile('<a b="&">]]>\x00')[0]))
    assert root.find("testsuite/testcase").get("classname") == '<a b="&">]]>\ufffd'
