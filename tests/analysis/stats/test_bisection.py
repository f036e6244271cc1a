import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.bisection import MAX_COMPARISONS, CommitPair, PairOutcome, next_step
from analysis.stats.comparison import Verdict

COMMITS = [str(number) for number in range(65)]


def bisect(culprits, missing=(), overrule=lambda step, outcomes: None):
    """The conclusion, and the comparisons made after the one of the two ends."""

    def measure(step, outcomes):
        assert not {int(step.before), int(step.after)} & set(missing)
        added = [r for at, r in culprits.items() if int(step.before) < at <= int(step.after)]
        change_pct = 100 * (math.prod(added) - 1)
        verdict = overrule(step, outcomes) or ("regressed" if change_pct > 10 else "unchanged")
        return PairOutcome(**step.model_dump(), verdict=verdict, change_pct=change_pct)

    available = {commit for commit in COMMITS if int(commit) not in missing}
    outcomes = [measure(CommitPair(before="0", after="64"), [])]
    while isinstance(step := next_step(COMMITS, available, outcomes), CommitPair):
        outcomes.append(measure(step, outcomes))
    return step, outcomes[1:]


def test_any_one_culprit_is_named_and_confirmed_in_seven_comparisons():
    for culprit in range(1, 65):
        conclusion, outcomes = bisect({culprit: 1.2})
        assert (conclusion.kind, conclusion.suspects) == ("culprit", (str(culprit),))
        assert (outcomes[-1].before, outcomes[-1].after) == (str(culprit - 1), str(culprit))
        assert len(outcomes) <= 7


def test_a_missing_build_is_stepped_around():
    assert bisect({40: 1.2}, missing={32, 48})[0].suspects == ("40",)


def test_missing_builds_next_to_the_culprit_leave_a_range():
    conclusion, _ = bisect({40: 1.2}, missing={39, 40})
    assert (conclusion.kind, conclusion.suspects) == ("range", ("39", "40", "41"))


def test_a_missing_end_leaves_the_whole_range():
    assert next_step(COMMITS, COMMITS[1:], []).suspects == tuple(COMMITS[1:])


@pytest.mark.parametrize(
    ("verdict", "words"), [("failed", "broken"), ("inconclusive", "inconclusive")]
)
def test_a_step_without_an_answer_leaves_a_range(verdict, words):
    conclusion, _ = bisect({40: 1.2}, overrule=lambda step, _: step.after == "40" and verdict)
    assert (conclusion.kind, conclusion.suspects) == ("range", ("40", "41"))
    assert words in conclusion.sentence


def test_two_culprits_are_both_confirmed():
    conclusion, _ = bisect({10: 1.2, 50: 1.2})
    assert (conclusion.kind, conclusion.confirmed) == ("range", ("10", "50"))


def test_two_small_culprits_are_left_in_a_range():
    conclusion, _ = bisect({10: 1.07, 50: 1.07})
    assert (conclusion.kind, conclusion.confirmed) == ("range", ())
    assert {"10", "50"} <= set(conclusion.suspects)


@pytest.mark.parametrize(("culprit", "wrong"), [(10, "unchanged"), (50, "regressed")])
def test_one_wrong_verdict_is_recovered_from(culprit, wrong):
    conclusion, _ = bisect({culprit: 1.2}, overrule=lambda _, past: len(past) == 1 and wrong)
    assert conclusion.suspects == (str(culprit),)


def test_a_false_alarm_is_not_pinned_on_a_commit():
    conclusion, _ = bisect({}, overrule=lambda _, past: not past and "regressed")
    assert (conclusion.kind, conclusion.suspects) == ("not_reproduced", ())


@given(st.randoms(use_true_random=False), st.sets(st.integers(1, 63)))
def test_bisection_ends_whatever_the_verdicts(random, missing):
    conclusion, outcomes = bisect({}, missing, lambda *_: random.choice(list(Verdict)))
    assert len(outcomes) < MAX_COMPARISONS
    assert set(conclusion.confirmed) <= set(conclusion.suspects)
