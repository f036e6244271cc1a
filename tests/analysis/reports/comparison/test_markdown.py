import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from analysis.reports.comparison.markdown import escape, render_markdown
from analysis.stats.comparison import Failure

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GITHUB_COMMENT_CHARS = 65_536


def test_the_summary_matches_its_golden_file(example, golden):
    text = render_markdown(example[0])
    assert text == golden("summary.md", text)


@given(st.text("ab1 _*`~[]()<>&|\\#!@:/.+-=;$", min_size=1).filter(str.strip))
@hypothesis.example("-")
@hypothesis.example("+")
@hypothesis.example("1.")
def test_escaped_text_renders_as_itself(text):
    _, inline, _ = PARSER.parse(escape(text))
    assert {token.type for token in inline.children} == {"text"}
    assert inline.children[0].content.replace("\u200b", "") == " ".join(text.split())


@pytest.mark.parametrize(
    "text", ["a|b\n# c", "<img src=x>", "![x](http://e.test)", "```\n</details><b>", "**x"]
)
def test_names_do_not_change_the_structure(hostile, text):
    def structure(name):
        tokens = PARSER.parse(render_markdown(hostile(name)[0]))
        return [(t.type, [child.type for child in t.children or ()]) for t in tokens]

    assert structure(text) == structure("plain")


@pytest.mark.parametrize("trigger", ["@everyone", "#12", "https://", ":tada:"])
def test_names_trigger_nothing_on_a_forge(trigger):
    assert trigger not in escape(f"see {trigger}")


def test_a_huge_comparison_fits_in_a_comment_and_says_what_is_missing(report, metric):
    failure = Failure(
        scenario="s", side="after", kind="crash", message="m" * 9999, detail="d" * 9999
    )
    comparison, _ = report([metric(f"s{i}") for i in range(500)], failures=(failure,) * 50)
    text = render_markdown(comparison)
    assert len(text) < GITHUB_COMMENT_CHARS
    assert "475 more metrics left out" in text
    assert "40 more failures left out" in text


def test_a_phone_that_measured_several_shards_is_named_once(example):
    comparison = example[0]
    twice = comparison.model_copy(update={"conditions": comparison.conditions * 2})
    assert render_markdown(twice).count("Phone: ") == 1
