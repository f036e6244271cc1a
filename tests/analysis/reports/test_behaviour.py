import io

from rich.console import Console

from analysis.behaviour.calls import Kind, RecordedCall, behaviour_of
from analysis.behaviour.diff import diff_behaviour
from analysis.reports.behaviour.terminal import render_behaviour_terminal
from analysis.reports.explanation_html import render_behaviour


def diff(before, after, name="f"):
    sides = [
        behaviour_of(RecordedCall(Kind.CALL, name, *case) for case in s) for s in (before, after)
    ]
    return diff_behaviour(*sides)


def both_views(diff):
    console = Console(file=io.StringIO(), width=400)
    console.print(render_behaviour_terminal(diff))
    return render_behaviour(diff), console.file.getvalue()


def test_recorded_text_stays_text():
    nasty = "<script>[red]\x1b[2J"
    page, terminal = both_views(diff([(nasty, nasty)], [(nasty, 1)], name=nasty))
    assert "<script>" not in page
    assert "style=" not in page
    assert "<script>[red]" in terminal
    assert "\x1b" not in page + terminal


def test_long_outputs_are_cut_where_they_differ():
    for view in both_views(diff([(1, "a" * 5000 + "OLD")], [(1, "a" * 5000 + "NEW")])):
        assert "aOLD" in view
        assert "aNEW" in view
        assert "a" * 1000 not in view


def test_inputs_that_are_not_shown_are_counted():
    page, terminal = both_views(diff([(n, 0) for n in range(130)], [(n, 1) for n in range(130)]))
    assert "And 110 more inputs." in page
    assert "And 125 more inputs." in terminal


def test_self_disagreement_is_explained():
    for view in both_views(diff([(1, 41), (1, 42)], [(1, 41)])):
        assert "disagrees with itself" in view
        assert "42" in view
