import math

import pytest
from scipy import stats

from analysis.traces.diff.significance import (
    Noise,
    Proportion,
    fisher_p_value,
    moderated_p_value,
    ratio_p_value,
)


@pytest.mark.parametrize(("low", "high"), [((0, 10), (4, 10)), ((3, 12), (5, 6)), ((1, 2), (7, 7))])
def test_shares_are_compared_as_scipy_compares_them(low, high):
    table = [[hits, chances - hits] for hits, chances in (low, high)]
    expected = stats.fisher_exact(table, alternative="less").pvalue
    assert fisher_p_value(Proportion(*high), Proportion(*low)) == pytest.approx(expected)


def test_durations_are_compared_as_scipy_compares_them():
    before = [90, 95, 99, 100, 104, 108, 111, 93, 102, 400]
    after = [120, 131, 118, 150, 141, 109, 125, 133, 128, 137]
    logarithms = ([math.log(value) for value in side] for side in (before, after))
    expected = stats.ttest_ind(*logarithms, equal_var=False, trim=0.1).pvalue
    assert ratio_p_value(before, after, margin=0) == pytest.approx(expected)


def test_the_usual_noise_helps_only_values_that_are_no_noisier():
    before, after = [90, 100, 111], [135, 150, 166]
    own = Noise.of(before, after).variance
    alone = stats.ttest_ind(*([math.log(v) for v in side] for side in (before, after))).pvalue
    assert moderated_p_value(before, after, 0, Noise(own, 0)) == pytest.approx(alone)
    assert moderated_p_value(before, after, 0, Noise(own, 30)) < alone / 100
    assert moderated_p_value(before, after, 0, Noise(own / 4, 30)) == 1
