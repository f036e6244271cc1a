from html.parser import HTMLParser
from io import StringIO

from rich.console import Console

from analysis.reports.traces import html
from analysis.reports.traces.outline import MAX_CHANGES, outline
from analysis.reports.traces.terminal import render_terminal
from analysis.traces.diff.comparison import diff_flows
from analysis.traces.flows import Flows, aggregate
from analysis.traces.readers import read_iterations
from analysis.traces.spans import Span, Trace

HOSTILE = "<script>alert('x')</script>\x1b[2J"


def span(name, *children, **fields):
    return Span(name, duration_ns=1_000_000, children=list(children), **fields)


def flows(*children):
    return aggregate([[Trace("", [span("open", *children)])]])


def terminal(diff):
    console = Console(file=StringIO(), width=120)
    console.print(render_terminal(diff))
    return console.file.getvalue()


def fragments(before, after):
    return [
        html.render_diff(diff_flows(before, after)),
        html.render_side_by_side(before, after),
        html.render_flows(after),
        html.render_waterfall(after, after.samples[0]),
    ]


def tags_and_attributes(fragment):
    seen = set()

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.update([tag], dict(attributes))

    Parser().feed(fragment)
    return seen


def test_the_tree_marks_changes_and_folds_the_rest():
    quiet = span("quiet", span("inner", span("query", service="db")))
    diff = diff_flows(flows(quiet, span("old")), flows(quiet, span("fresh", span("part"))))
    assert terminal(diff).split("\n\n")[1].splitlines() == [
        "  open  1 ms",
        "  ├ quiet  1 ms  (2 folded, reaching db)",
        "\N{MINUS SIGN} ├ old  1 ms",
        "+ └ fresh  1 ms",
        "+   └ part  1 ms",
    ]


def test_added_and_removed_spans_are_marked_as_well_as_coloured():
    graph, side_by_side, *_ = fragments(flows(span("old")), flows(span("fresh")))
    for fragment in (graph, side_by_side):
        for expected in ("pg-added", "+ fresh", "pg-removed", "\N{MINUS SIGN} old"):
            assert expected in fragment


def test_names_stay_text_and_nothing_needs_inline_style_or_script():
    before, after = flows(), flows(span(HOSTILE, service=HOSTILE, error=HOSTILE))
    for fragment in fragments(before, after):
        assert "&lt;script&gt;" in fragment
        assert not tags_and_attributes(fragment) & {"script", "style"}
    assert "\x1b" not in terminal(diff_flows(before, after))


def test_a_change_far_down_is_drawn_without_the_levels_above_it():
    def chain(leaf):
        for _ in range(3_000):
            leaf = span("recurse", leaf)
        return flows(leaf)

    before, after = chain(span("old")), chain(span("fresh"))
    titles = [row.title for row in outline(diff_flows(before, after))]
    assert titles == ["open", "2,993 levels folded", *["recurse"] * 7, "old", "fresh"]
    assert "1002 more spans left out" in fragments(before, after)[-1]


def test_changes_beyond_the_worst_are_counted():
    diff = diff_flows(flows(), flows(*(span(f"op{n}") for n in range(MAX_CHANGES + 20))))
    assert "20 more changes left out" in terminal(diff)
    assert "20 more changes left out" in html.render_diff(diff)


def test_a_side_without_traces_is_said_to_be_so():
    page = html.render_page(diff_flows(flows(), Flows()), flows(), Flows())
    assert "No traces were collected on after." in page


def test_a_thousand_spans_fit_one_screen(corpus):
    real = aggregate(read_iterations(corpus / "traces/zipkin-smartthings-mobile-web-install.json"))
    assert 20 < len(outline(diff_flows(real, real))) < 50
