import pytest

from devices.agent.diagnostics.onboarding import onboard
from devices.agent.stability.safety import Safety
from devices.virtual.faults import PhoneFault


def test_checks_appear_as_they_finish_and_calibration_sees_a_sick_phone(rig):
    virtual, checks, counts = rig.lab.add("pixel6"), [], []
    virtual.slow_down(50)
    virtual.inject(PhoneFault.JUMPY)
    sick = onboard(
        rig.drive(virtual), rig.home, Safety(), lambda *_: counts.append(len(checks)), checks
    )
    assert 0 == counts[0] < counts[1] < counts[-1] == len(sick.checks)
    virtual.heal()
    well = onboard(rig.drive(virtual), rig.home, Safety())
    assert sick.calibration_ms / well.calibration_ms == pytest.approx(1.5, rel=0.15)
    assert sick.calibration_cov > 2 * well.calibration_cov
