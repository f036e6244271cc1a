import pytest

from analysis.errors import BadInput
from analysis.formats.apk import Apk, Instrumentation
from devices.protocol.messages import Allow, Profile, Root
from devices.suite.build_checks import SideBuilds, check_builds, is_microbenchmark, why_incompatible
from devices.suite.schema import ScenarioSpec, Suite

APP = Apk(
    name="app.apk", package="org.shop", launcher="org.shop.Home", signers=("a",), minified=True
)
PIXEL = Profile(
    model="Pixel 4a",
    android="13",
    sdk=33,
    fingerprint="google/sunfish",
    abis=("arm64-v8a", "armeabi-v7a"),
    root=Root.NONE,
    virtual=False,
)


def app(**changes):
    return APP.model_copy(update=changes)


def instrumenting(target="org.shop", signers=("a",), runner="Runner"):
    return Apk(
        name="tests.apk",
        package="org.shop.test",
        signers=signers,
        instrumentation=(Instrumentation(runner=runner, target=target),),
    )


def check(after=APP, tests=None, *, allow=(), **suite):
    side = SideBuilds(app=after, tests=tests)
    return check_builds(side, side, Suite(**suite), set(allow))


@pytest.mark.parametrize(
    "builds",
    [
        {},
        {"tests": instrumenting()},
        {"tests": instrumenting(signers=("a", "rotated"))},
        {"tests": instrumenting(target="org.shop.test", signers=("other",))},
        {"after": app(instrumentation=instrumenting("org.other").instrumentation)},
        {"after": app(launcher=None), "tests": instrumenting()},
        {"after": app(launcher=None), "scenarios": {"cart": ScenarioSpec(link="shop://cart")}},
        {"after": app(minified=None)},
    ],
)
def test_sound_builds_pass_without_a_warning(builds):
    assert check(**builds) == []


@pytest.mark.parametrize(
    ("builds", "message"),
    [
        ({"tests": instrumenting("org.other")}, "tests org.other, but app.apk is org.shop"),
        ({"tests": app(name="copy.apk")}, "copy.apk declares no instrumentation"),
        ({"after": instrumenting(), "tests": APP}, "Swap them"),
        ({"after": instrumenting("org.shop.test"), "tests": APP}, "Swap them"),
        ({"after": instrumenting()}, "is a test APK for org.shop"),
        ({"tests": instrumenting(signers=("b",))}, "different keys"),
        ({"after": app(signers=())}, "app.apk is unsigned"),
        ({"tests": instrumenting(signers=())}, "tests.apk is unsigned"),
        ({"after": app(debuggable=True)}, "--allow debuggable"),
        ({"scenarios": {"pay": ScenarioSpec(test="a.B#c")}}, "runs tests for pay"),
        ({"setup": "a.B#login"}, "setup is the test a.B#login"),
        ({"after": app(launcher=None)}, "no launcher"),
        (
            {
                "after": app(launcher=None),
                "tests": instrumenting(),
                "scenarios": {"start": ScenarioSpec(start="warm")},
            },
            "no launcher",
        ),
    ],
)
def test_builds_that_cannot_give_a_verdict_are_refused(builds, message):
    with pytest.raises(BadInput, match=message):
        check(**builds)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (SideBuilds(app=app(package="org.shop.beta")), "same applicationId"),
        (SideBuilds(app=APP, tests=instrumenting()), "The before side has no test APK"),
    ],
)
def test_sides_that_do_not_match_are_refused(after, message):
    with pytest.raises(BadInput, match=message):
        check_builds(SideBuilds(app=APP), after, Suite(), set())


def test_the_sides_may_have_different_keys_since_each_is_installed_afresh():
    after = SideBuilds(app=app(signers=("b",)))

    assert check_builds(SideBuilds(app=APP), after, Suite(), set()) == []


def test_a_test_apk_that_the_suite_never_uses_is_warned_of():
    builds = {"tests": instrumenting(), "scenarios": {"start": ScenarioSpec(start="cold")}}
    (warning,) = check(**builds)
    assert warning.startswith("No test of tests.apk will run")
    assert check(**builds, setup="org.shop.Login#signIn") == []


def test_an_allowed_debug_build_is_warned_of_once():
    debuggable, unminified = check(app(debuggable=True, minified=False), allow=[Allow.DEBUGGABLE])

    assert "is debuggable" in debuggable
    assert "not minified by R8" in unminified


def test_sides_of_different_build_types_are_warned_of():
    after = SideBuilds(app=app(minified=False))

    warnings = check_builds(SideBuilds(app=APP), after, Suite(), set())

    assert "Only one side is minified" in warnings[-1]


@pytest.mark.parametrize(
    ("slow_type", "message"), [({"debuggable": True}, "debuggable"), ({"minified": False}, "R8")]
)
@pytest.mark.parametrize("role", ["app", "tests"])
def test_a_before_of_a_slower_build_type_is_refused(slow_type, message, role):
    benchmark = instrumenting("org.shop.test", runner="a.AndroidBenchmarkRunner")
    fast = SideBuilds(app=APP, tests=benchmark.model_copy(update={"minified": True}))
    slow = fast.model_copy(update={role: getattr(fast, role).model_copy(update=slow_type)})

    with pytest.raises(BadInput, match=f"{message}.* would hide a slowdown"):
        check_builds(slow, fast, Suite(), {Allow.DEBUGGABLE})
    check_builds(fast, slow, Suite(), {Allow.DEBUGGABLE})


def test_the_change_that_turns_r8_on_can_be_measured():
    before, after = SideBuilds(app=app(minified=False)), SideBuilds(app=APP)

    warnings = check_builds(before, after, Suite(), {Allow.UNMINIFIED})

    assert "Only one side is minified" in warnings[-1]


@pytest.mark.parametrize(
    ("package", "target", "runner", "expected"),
    [
        ("org.shop", "org.shop.test", "androidx.benchmark.junit4.AndroidBenchmarkRunner", True),
        ("org.shop", "org.shop.test", "org.shop.HiltBenchmarkRunner", True),
        ("org.shop.test", "org.shop.test", "org.shop.CustomRunner", True),
        ("org.shop", "org.shop.test", "androidx.test.runner.AndroidJUnitRunner", False),
        ("org.shop", "org.shop.test", "org.shop.benchmark.MacrobenchmarkRunner", False),
        ("org.shop", "org.shop", "androidx.benchmark.junit4.AndroidBenchmarkRunner", False),
    ],
)
def test_a_microbenchmark_is_told_from_other_test_apks(package, target, runner, expected):
    side = SideBuilds(app=app(package=package), tests=instrumenting(target, runner=runner))
    assert is_microbenchmark(side) is expected


def test_a_phone_fits_by_sdk_and_by_any_one_abi():
    assert why_incompatible(app(min_sdk=33), PIXEL) is None
    assert why_incompatible(app(abis=("x86", "armeabi-v7a")), PIXEL) is None
    assert "needs API level 34" in why_incompatible(app(min_sdk=34), PIXEL)
    assert "x86_64 only" in why_incompatible(app(abis=("x86_64",)), PIXEL)
