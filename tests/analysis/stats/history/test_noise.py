import pytest

from analysis.stats.gate.round_plans import next_round
from analysis.stats.gate.verdicts import compare
from analysis.stats.history.noise import NoiseState, next_noise_state, recent_cov, sensitivity
from analysis.stats.policy import Limits, Policy
from analysis.stats.samples import Measurements


def with_cov(cov):
    return [100 * (1 + sign * cov * 0.9**0.5) for sign in (1, -1) * 5]


@pytest.mark.parametrize(
    ("standing", "covs", "expected"),
    [
        ("candidate", [], "candidate"),
        ("candidate", [0.16], "candidate"),
        ("candidate", [0.3, 0.14], "gating"),
        ("gating", [0.05, 0.3, 0.3], "gating"),
        ("gating", [0.16, 0.17, 0.16], "gating"),
        ("gating", [0.05, 0.3, 0.3, 0.3], "probation"),
        ("probation", [0.3, 0.05, 0.05], "probation"),
        ("probation", [0.16, 0.17, 0.16], "probation"),
        ("probation", [0.3, 0.05, 0.05, 0.05], "gating"),
    ],
)
def test_standing_follows_recent_noise_without_flapping(standing, covs, expected):
    assert next_noise_state(NoiseState(standing), [with_cov(cov) for cov in covs]) == expected


def test_short_blocks_add_up_and_a_change_between_them_is_not_noise(around):
    assert next_noise_state(NoiseState.CANDIDATE, [around(100, 5)]) == "candidate"
    assert next_noise_state(NoiseState.CANDIDATE, [around(100, 5), around(200, 5)]) == "gating"


def test_one_stray_iteration_does_not_make_a_series_noisy(around):
    blocks = [[300, *around(100, 9)] for _ in range(3)]
    assert next_noise_state(NoiseState.GATING, blocks) == "gating"
    assert recent_cov(blocks) == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("blocks", [[], [[1, 2, 3]], [[1]] * 20, [[-1, 1] * 5]])
def test_sensitivity_is_unknown_without_a_believable_cov(blocks):
    assert sensitivity(blocks, 10) is None


@pytest.mark.parametrize("cov", [0.03, 0.07, 0.14])
def test_the_rule_bears_out_the_sensitivity(block, around, cov):
    def install(level, count):
        return around(around(level, 1, 0.01)[0], count, cov)

    def share_red(change_pct, threshold_pct):
        names = [str(number) for number in range(200)]
        scenarios = dict.fromkeys(names, Limits(gate=True))
        policy, measured = Policy(threshold_pct=threshold_pct, scenarios=scenarios), Measurements()
        while plan := next_round(names, measured, policy):
            for side in plan.sides:
                level = 100 + (change_pct if side == "after" else 0)
                blocks = (
                    block(install(level, plan.iterations), plan.number, s) for s in plan.scenarios
                )
                measured = measured.adding(side, tuple(blocks))
        return sum(m.verdict == "regressed" for m in compare(measured, policy).metrics) / len(names)

    found = sensitivity([install(100, 10) for _ in range(60)], 10)
    assert found.cov == pytest.approx(cov, rel=0.1)
    assert share_red(found.detectable_pct, 10) >= 0.9 > share_red(10, 10)
    assert share_red(0, found.safe_threshold_pct) == 0
