"""What every team needs of every phone, on those whose vendors make it hard."""

import pytest

from tests.rig import COLD_START, scenario, verdicts

pytestmark = pytest.mark.system

MODELS = [
    "tensor",
    "tensor-unrooted",
    "qualcomm",
    "qualcomm-unrooted",
    "samsung",
    "samsung-unrooted",
    "xiaomi",
    "xiaomi-unrooted",
]
SUITE = COLD_START + scenario("open_chat")
WARM_C = 36.5
IDLE_S = 1800


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("after", "open_chat"),
    [({"version_code": 2}, "unchanged"), ({"slow": {"open_chat": 25}}, "regressed")],
    ids=["harmless", "slower"],
)
def test_the_verdict_is_right_and_the_phone_is_given_back_as_found(rig, model, after, open_chat):
    phone = rig.lab.add(model)
    first = phone.snapshot()
    phone.set_temperature(WARM_C)
    comparison = rig.judge(phone, SUITE, after=after, mocks=True)
    assert verdicts(comparison) == {"cold_start": "unchanged", "open_chat": open_chat}
    assert comparison.verdict == open_chat
    assert comparison.conditions[0].clocks == ("free" if "unrooted" in model else "locked")
    phone.pass_time(IDLE_S)  # For boosts and thermal caps to end.
    assert phone.snapshot() == first
