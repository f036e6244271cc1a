import pytest

from analysis.stats.sentences import loosening_sentence
from devices.suite.pull_requests import against_base
from devices.suite.reader import parse_suite

START = '[scenarios.start]\nstart = "cold"\n'
CHAT = '[scenarios.chat]\ntest = "a.T#chat"\n'


def joined(own, base, has_tests=True, base_has_tests=True):
    own, base = (parse_suite(text.encode(), "suite") for text in (own, base))
    return against_base(own, base, has_tests=has_tests, base_has_tests=base_has_tests)


def told(suite):
    return [loosening_sentence(it).split("suite ")[1].split(". That")[0] for it in suite.loosened]


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ("threshold = 40\n" + CHAT, "changes threshold from 10 to 40"),
        ("min_change = 900\n" + CHAT, "changes min_change from 0 to 900"),
        (CHAT + "threshold = 40", "changes threshold of chat from 10 to 40"),
        (CHAT + "gate = false", "changes gate of chat from unset to false"),
        (
            CHAT + "metrics.duration.gate = false",
            "changes gate of chat duration from unset to false",
        ),
        (
            CHAT + 'metrics.duration.direction = "none"',
            "changes direction of chat duration from unset to none",
        ),
        ("flags.feed = false\n" + CHAT, "changes flags.feed from unset to false"),
        ('rule = "median"\n' + CHAT, "changes rule from rounds to median"),
        ('setup = "a.T#skip"\n' + CHAT, "changes setup from unset to a.T#skip"),
        (START, "removes the scenario chat"),
        (CHAT.replace("#chat", "#idle"), "changes test of chat from a.T#chat to a.T#idle"),
    ],
)
def test_a_looser_suite_is_named_and_not_applied(own, words):
    suite = joined(own, CHAT)
    limits = suite.policy.limits("chat", "duration")
    assert (limits.threshold_pct, limits.min_change) == (10, 0)
    assert (limits.gate, limits.direction) == (None, None)
    assert suite.suite.scenarios["chat"].test == "a.T#chat"
    assert (suite.policy.rule, suite.suite.flags, suite.suite.setup) == ("rounds", {}, None)
    assert told(suite) == [words]


def test_a_stricter_setting_and_a_new_scenario_apply_at_once():
    suite = joined(CHAT + "threshold = 3\n" + START + "threshold = 30", CHAT)
    thresholds = [suite.policy.limits(name, "duration").threshold_pct for name in ("chat", "start")]
    assert (thresholds, suite.loosened, suite.of_base) == ([3, 30], (), ("chat",))


def test_a_promoted_step_stays_promoted_and_no_other_becomes_so():
    promoted = CHAT + "gate = true\nmetrics.memory.gate = true\nmetrics.step.threshold = 5"
    policy = joined(CHAT, promoted).policy
    assert [policy.promotes("chat", name) for name in ("memory", "step")] == [True, False]


def test_the_bases_flags_and_checks_hold():
    base = "flags.feed = true\nbehaviour.gate = true\n" + CHAT
    suite = joined("flags = {feed = false, new = true}\nlive_network = true\n" + CHAT, base)
    assert suite.suite.flags == {"feed": True}
    assert (suite.suite.behaviour.gate, suite.suite.live_network) == (True, False)
    assert len(suite.loosened) == 4


@pytest.mark.parametrize(("own", "base"), [(START, ""), ("", CHAT)])
def test_a_suite_that_lists_nothing_keeps_its_defaults_beside_the_other(own, base):
    suite = joined(own, base)
    assert (suite.with_defaults, len(suite.suite.scenarios), suite.loosened) == (True, 1, ())


@pytest.mark.parametrize(("base", "owed"), [(START + CHAT, "chat"), ("", "the base's tests")])
def test_leaving_out_the_test_apk_leaves_its_scenarios_owed(base, owed):
    suite = joined(START if base else "", base, has_tests=False)
    assert owed in suite.of_base
    assert owed not in suite.suite.scenarios
    assert told(suite) == [f"removes the scenario {owed}"]
