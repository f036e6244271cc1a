from importlib import import_module

from analysis.reports.comparison.markdown import render_brief
from analysis.stats.comparison import Comparison, Headline
from analysis.stats.gate.caveats import DISPUTED, UNCONFIRMED, UNDECIDED

add_parts = import_module("analysis.migrations.0005_sentence_parts").add_parts


def test_what_0_2_said_only_in_sentences_is_still_shown():
    doubts = [DISPUTED, UNCONFIRMED.format("the job asked for one phone")]
    row = {"scenario": "s", "metric": "m", "unit": "ms", "verdict": "regressed", "gating": True}
    row |= dict.fromkeys(["before", "after", "change_pct", "interval_pct"])
    document = {
        "verdict": "regressed",
        "sentence": "s m: 9% slower, beyond the threshold of 5%, from 9 iterations. It is bind.",
        "metrics": [row | {"threshold_pct": 5, "warnings": [UNDECIDED]}],
        "warnings": [*doubts, "Something else."],
        "why": [{"kind": "blame", "scenario": "s", "sentence": "It is bind."}],
    }
    add_parts(document)
    comparison = Comparison.model_validate(document)
    statistics = ", beyond the threshold of 5%, from 9 iterations."
    assert comparison.headline == Headline(
        gist="s m: 9% slower", statistics=statistics, suspect="It is bind."
    )
    brief = render_brief(comparison, 5)
    assert all(said in brief for said in (*doubts, UNDECIDED))
    assert (brief.count("It is bind."), brief.count("Something else.")) == (1, 0)
