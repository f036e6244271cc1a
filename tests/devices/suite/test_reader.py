import re

import pytest

from analysis.errors import BadInput
from analysis.formats.apk import Apk
from devices.suite.reader import parse_suite
from devices.suite.starter import starter_suite

SUITE = 'threshold = 5\n\n[scenarios."café"]\nstart = "cold"\nthreshold = 2.5\n'


def parse(text):
    return parse_suite(text.encode(), "pacegate.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_reads_the_same_however_an_editor_saved_it(encoding):
    assert parse_suite(SUITE.replace("\n", "\r\n").encode(encoding), "x") == parse(SUITE)


def test_the_narrowest_setting_wins():
    policy = parse(SUITE + '[scenarios."café".metrics.fps]\nthreshold = 1\n').policy()
    thresholds = [
        policy.limits(*key).threshold_pct
        for key in (("other", "x"), ("café", "x"), ("café", "fps"))
    ]
    assert thresholds == [5, 2.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 5", "unknown key `treshold`. Did you mean `threshold`?"),
        ("zzz = 5", "unknown key `zzz`. The keys are arguments, "),
        ('[scenarios.a]\ntset = "x"', "unknown key `tset` in [scenarios.a]. Did you mean `test`?"),
        (
            '[scenarios.a]\nstart = "cold"\n[scenarios.a.metrics.b]\ndirecton = 1',
            "in [scenarios.a.metrics.b]. Did you mean `direction`?",
        ),
        ("[mocks]\nfile = []", "in [mocks]. Did you mean `files`?"),
        ("[scenarios.a]", '[scenarios.a]: give either test = "package.Class#method" or start'),
        ('[[scenarios]]\nname = "a"', "Give each scenario a table of its own"),
        ('threshold = "10%"', "threshold is '10%', but should be a valid number"),
        ("threshold = nan", "line 1: nan is not a finite number"),
        ("threshold = -1", "should be greater than 0"),
        ('rule = "mean"', "should be 'rounds' or 'median'"),
        ("[arguments]\nsize = [1]", "arguments.size must be a string, a number, true or false."),
        ("threshold = ", "is not valid TOML"),
        pytest.param("threshold = " + "9" * 5000, "is not valid TOML", id="5000 digits"),
        ('[[mocks.stubs]]\nrequest = { bogus = "x" }\nresponse = {}', "bogus"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        parse(text)


def test_the_starter_suite_is_valid_as_written_and_with_every_setting_on():
    text = starter_suite(Apk(name="app.apk", package="a.app", launcher="a.app.Main"))
    assert list(parse(text).scenarios) == ["cold_start"]
    everything = parse(re.sub(r"^# ", "", text, flags=re.MULTILINE))
    assert len(everything.scenarios) == 5
    assert everything.mocks.files
