import re
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from analysis.blame.findings import Blame, PathEvidence, Suspect
from analysis.explanations.explanation import Explanation, ScenarioExplanation
from analysis.explanations.verdict import with_explanation
from analysis.reports.comparison.html import render_body, render_page
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples


def elements(html):
    found = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attrs):
            found.append((tag, dict(attrs)))

    Parser().feed(html)
    return found


def sample_heights(html):
    return [float(a["cy"]) for tag, a in elements(html) if tag == "circle" and "class" not in a]


def block(values, **fields):
    return (Samples(scenario="s", metric="m", values=tuple(values), **fields),)


def test_the_body_matches_its_golden_file(example, golden):
    text = render_body(*example, lambda path: f"/files/{path}")
    assert text == golden("body.html", text)


def test_the_body_holds_under_a_strict_content_policy(example):
    for tag, attributes in elements(render_body(*example)):
        assert tag not in ("script", "style", "link", "img")
        assert not [name for name in attributes if name == "style" or name.startswith("on")]


def test_the_page_loads_nothing_from_elsewhere(example):
    page = render_page(*example)
    assert "--pg-text" in page
    assert not re.search(r"https?:|url\(|@import|<script| src=", page)


def test_every_sample_is_plotted(example):
    comparison, measurements = example
    total = sum(len(block.values) for block in measurements.before + measurements.after)
    assert len(sample_heights(render_body(comparison, measurements))) == total


def test_names_stay_text(hostile):
    def structure(text):
        return [(tag, list(a)) for tag, a in elements(render_page(*hostile(text), str))]

    assert structure('"><script>alert(1)</script>{{ 7 * 7 }}') == structure("plain")


def test_evidence_without_an_address_is_not_a_link(example):
    body = render_body(*example, {"search/logcat.txt": "/log"}.get)
    assert [a["href"] for tag, a in elements(body) if tag == "a"] == ["#failures", "/log"]
    assert "search/last screen.png" in body


def test_sides_in_different_units_share_an_axis():
    measurements = Measurements(
        before=block([1000, 2000, 3000], unit="ms"), after=block([1, 2, 3], unit="s")
    )
    heights = sample_heights(render_body(compare(measurements, Policy()), measurements))
    assert heights[:3] == heights[3:]


def test_a_screened_scenario_is_plotted_against_the_stored_samples(report, metric):
    comparison, _ = report([metric("s", "m")])
    measurements = Measurements(after=block([1, 2], round=0), stored=block([1, 2, 3], round=4))
    body = render_body(comparison, measurements)
    assert len(sample_heights(body)) == 5
    assert ">screening<" in body


VALUES = st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=5)


@given(VALUES, VALUES)
def test_any_samples_fall_inside_their_plot(before, after):
    measurements = Measurements(before=block(before), after=block(after))
    heights = sample_heights(render_body(compare(measurements, Policy()), measurements))
    assert len(heights) == len(before) + len(after)
    assert all(0 <= height <= 168 for height in heights)


def test_the_top_suspect_is_named_once_under_the_verdict_with_its_path():
    measurements = Measurements(before=block(range(100, 110)), after=block(range(200, 210)))
    path = ("open", "bind")
    suspect = Suspect(path=path, cause="new", added_ms=9, work_ms=9, index=0, sentence="It is new")
    paths = (PathEvidence(path=("open",), status="red", title="open"),)
    blame = Blame(sentence="Top suspect: bind.", suspects=(suspect,), paths=paths)
    explanation = Explanation(scenarios=(ScenarioExplanation(scenario="s", blame=blame),))
    comparison = with_explanation(compare(measurements, Policy()), explanation, gate=False)
    headline = render_body(comparison, measurements, None, explanation).split("</section>")[0]
    assert headline.count("Top suspect: bind.") == 1
    assert "<code>open &gt; bind</code>" in headline
