"""What real phones print about installs, compiles and tests, in shapes of our own making."""

import re

import pytest

from devices.android.apps.art import (
    parse_broadcast_result,
    parse_compiler_filter,
    parse_rejected_context,
)
from devices.android.apps.instrument import selection_arguments, split_selectors
from devices.android.apps.launch import parse_launch
from devices.android.apps.packages import GrantsRefused, install_fault, parse_uid
from devices.protocol.faults import JobFault, LabFault

TESTS = "/data/app/~~Zg==/a.app.test-Yg==/base.apk"


def test_the_compiler_filter_is_the_package_s_own():
    dump = (
        "Dexopt state:\n  [a.nocode]\n  [a.app.test]\n    path: /x\n      arm64: [status=verify]\n"
        "  [a.app]\n    path: /y\n      arm64: [status=speed-profile] [reason=cmdline]\n"
    )
    filters = [parse_compiler_filter(dump, name) for name in ("a.app", "a.nocode", "a.absent")]
    assert filters == ["speed-profile", None, None]


@pytest.mark.parametrize(
    "lines",
    [
        "  path: /base.apk\r\n    arm64: /b.odex[status=kOatUpToDate, compilation_filter=speed]",
        "  path: /base.apk\n    arm: [status=verify] [reason=vdex]\n      [location is /x]\n"
        "    arm64: [status=speed] [reason=cmdline] [primary-abi]\n"
        "  path: /split_maps.apk\n    arm64: [status=verify] [reason=vdex] [primary-abi]",
        "  path: /base.apk\n    arm64: [status=speed] [reason=cmdline]\n"
        "  known secondary dex files:\n    /data/user/0/a.app/x.dex\n"
        "      arm64: [status=verify] [reason=bg-dexopt] [primary-abi]",
    ],
    ids=["android-8", "two-abis-and-a-split", "secondary-dex"],
)
def test_the_compiler_filter_is_that_of_the_base_apk_on_its_primary_abi(lines):
    assert parse_compiler_filter(f"[a.app]\r\n{lines}\n", "a.app") == "speed"


def test_the_rejected_context_is_the_app_s_and_is_spelt_for_dex2oat():
    def warning(found):
        mismatch = "ClassLoaderContext classpath size mismatch. expected=0, found=1"
        return f"01-02 03:04:05.678  8  8 W name: {mismatch} (PCL[] | {found})\n"

    others = (
        warning("PCL[/system/framework/runner.jar*1]")
        + warning("PCL[/data/app/~~Zg==/other.app-Yg==/base.apk*2]")
        + warning(f"PCL[{TESTS}*3];PCL[{TESTS}*3:/data/app/a.app-Xg==/base.apk*4]")
    )
    ours = warning(f"PCL[/r.jar*1:{TESTS}*3:{TESTS}!classes2.dex*5]{{PCL[/l.jar*6]#PCL[/m.jar*7]}}")
    assert parse_rejected_context(others, "a.app.test") is None
    assert (
        parse_rejected_context(others + ours, "a.app.test")
        == f"PCL[/r.jar:{TESTS}]{{PCL[/l.jar]#PCL[/m.jar]}}"
    )


@pytest.mark.parametrize(
    ("ending", "result"),
    [
        ("Broadcast completed: result=1", 1),
        ('Broadcast completed: result=-1, data="x"', -1),
        ("", None),
    ],
)
def test_a_broadcast_s_result_is_read(ending, result):
    assert parse_broadcast_result(f"Broadcasting: Intent {{ act=a }}\n{ending}\n") == result


def test_an_app_s_uid_is_its_own_and_the_first_user_s():
    assert (
        parse_uid("package:a.app.test uid:10002\npackage:a.app uid:10001,1010001\n", "a.app")
        == 10001
    )


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("\tpkg: /data/local/tmp/a.apk\nSuccess\n", type(None)),
        ("Failure [INSTALL_PARSE_FAILED_MANIFEST_MALFORMED: a.SuccessActivity]", JobFault),
        ("Failure [INSTALL_FAILED_USER_RESTRICTED: Install canceled by user]", LabFault),
        ("SecurityException: android.permission.INSTALL_GRANT_RUNTIME_PERMISSIONS", GrantsRefused),
    ],
)
def test_an_install_s_answer_names_whose_fault_it_is(answer, fault):
    assert type(install_fault(answer, "a.apk did not install")) is fault


@pytest.mark.parametrize(
    "names",
    [
        ["a.B#run[mode=COLD,compile=None]"],
        ["a.B#run[a.X,a.Y,a.Z]", "a.C", "a.D#run(1, 2)"],
        ["a.B#opens, then closes", "a.B$Inner#run[0]"],
    ],
)
def test_a_selection_runs_the_tests_that_it_names_and_no_other(names):
    assert split_selectors(",".join(names)) == names
    arguments = selection_arguments(",".join(names))
    tests = [name if "#" in name else f"{name}#any" for name in names]
    candidates = [*tests, "a.B#run", "a.B#run[mode=COLD,compile=None]2", "a.CC#any"]
    assert [it for it in candidates if re.search(arguments["tests_regex"], it)] == tests
    assert "#" not in arguments["class"]


@pytest.mark.parametrize(
    ("activity", "is_outside"),
    [
        ("com.example.chat/.Inbox", False),
        ("com.google.android.permissioncontroller/.GrantPermissionsActivity", False),
        ("com.android.launcher3/.Launcher", True),
    ],
)
def test_a_start_that_ends_on_another_apps_screen_is_not_the_apps(activity, is_outside):
    output = f"Status: ok\nLaunchState: COLD\nActivity: {activity}\nTotalTime: 90\nComplete"
    assert parse_launch(output).ended_outside("com.example.chat") is is_outside
