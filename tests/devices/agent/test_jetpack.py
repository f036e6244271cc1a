import pytest

from devices.agent.measurement.jetpack import explain_refusal
from devices.android.adb import Overdue
from devices.android.apps.instrument import refusing_root_probe
from devices.protocol.faults import LabFault
from tests.rig import scenario, verdicts


def test_a_benchmark_gets_its_verdict_under_magisk(rig):
    phone, style = rig.lab.add("pixel4a"), {"style": "macrobenchmark"}
    first = phone.snapshot()
    suite = scenario("search", "ChatBenchmark") + "timeout_s = 20\n"
    comparison = rig.judge(phone, suite, style, style | {"slow": {"search": 40}})
    assert verdicts(comparison) == {"search": "regressed"}
    assert phone.snapshot() == first


def test_only_jetpack_s_probe_is_kept_from_su(rig):
    phone = rig.drive(rig.lab.add("pixel4a"))
    with pytest.raises(Overdue):
        phone.run("su root id", timeout_s=0.3)
    assert phone.run(refusing_root_probe(phone, "su root id")).exit_code == 1
    assert phone.run(refusing_root_probe(phone, "su -c 'id -u'")).text == "0\n"


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ("AssertionError: ERRORS (not suppressed): DEVICE-MIRRORING\n", "mirroring the screen"),
        ("IllegalStateException: Failed to drop caches - run `adb root`\n", "Before Android 12"),
    ],
)
def test_a_refusal_of_the_phone_never_fails_the_commit(stack, cause):
    with pytest.raises(LabFault, match=cause):
        explain_refusal(stack)
