import pytest

from analysis.errors import BadInput
from analysis.formats.apk.archive import MANIFEST
from devices.protocol.messages import SideSpec, Work
from devices.suite.flag_checks import check_flags
from devices.suite.schema import ScenarioSpec, Suite
from tests.callers import zipped

APP, TESTS = "a" * 64, "b" * 64
ONLY_A_START = {"start": ScenarioSpec(start="cold")}


@pytest.fixture
def check(tmp_path):
    """Compares the flag new_feed, in an app and a test APK whose code holds these strings."""

    def run(app, tests="", **settings):
        for sha256, strings in {APP: app, TESTS: tests}.items():
            dex = "".join(f"{chr(len(string))}{string}\0" for string in strings.split())
            (tmp_path / sha256).write_bytes(zipped({MANIFEST: b"", "classes.dex": dex}))
        side, suite = SideSpec(build=APP, tests=TESTS, flags={"new_feed": True}), Suite(**settings)
        work = Work(before=side, after=side, suite=suite, policy=suite.policy())
        check_flags(work, lambda sha256: (tmp_path / sha256, f"{sha256[0]}.apk"), set())

    return run


@pytest.mark.parametrize(
    ("app", "tests"),
    [
        ("pacegate.flag.new_feed", ""),
        ("pacegate.flag. new_feed", ""),
        ("pacegate.flag.%s new_feed", ""),
        ("new_feed", "pacegate.flag."),
    ],
)
def test_a_flag_may_be_spelled_out_or_joined_to_the_prefix(check, app, tests):
    check(app, tests)
    with pytest.raises(BadInput, match=r"dark_mode of the suite's \[flags\]"):
        check(app, tests, flags={"dark_mode": True})


@pytest.mark.parametrize(
    ("app", "message"),
    [
        ("new_feed", "nothing in a.apk or b.apk reads pacegate.flag.new_feed"),
        ("new_feed pacegate.flag.dark_mode", "reads pacegate.flag.new_feed"),
        ("pacegate.flag. new_feed_v2", r"Did you mean new_feed_v2\?"),
        ("pacegate.flag.NEW_FEED", r"Did you mean NEW_FEED\?"),
        ("pacegate.flag. dark_mode", "Spell it as the app does.*--allow dynamic-flag"),
    ],
)
def test_a_flag_that_nothing_reads_is_refused(check, app, message):
    with pytest.raises(BadInput, match=message):
        check(app)


def test_a_test_that_never_runs_reads_no_flag(check):
    check("new_feed", "pacegate.flag.", scenarios=ONLY_A_START, setup="a.Flags#store")
    with pytest.raises(BadInput, match=r"nothing in a\.apk reads"):
        check("new_feed", "pacegate.flag.", scenarios=ONLY_A_START)
