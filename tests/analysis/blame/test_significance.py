import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from analysis.blame.significance import ks_test
from analysis.stats.rows import quantiles

tied = st.lists(st.integers(0, 6), min_size=1, max_size=14)


def padded(rows):
    width = max(map(len, rows))
    return np.array([[*row, *[np.nan] * (width - len(row))] for row in rows], dtype=float)


def assert_as_scipy(pairs):
    ours = ks_test(*(padded(side) for side in zip(*pairs, strict=True)))
    for found, alternative in zip(ours, ("greater", "less"), strict=True):
        theirs = [ks_2samp(*pair, alternative=alternative).pvalue for pair in pairs]
        np.testing.assert_allclose(found, theirs, rtol=1e-9)


@given(st.lists(st.tuples(tied, tied), min_size=1, max_size=5))
def test_p_values_are_scipys_with_ties_and_unequal_sizes(pairs):
    assert_as_scipy(pairs)


@pytest.mark.filterwarnings("ignore:ks_2samp")
@pytest.mark.parametrize("sizes", [(10, 2000), (150, 151), (900, 900), (700, 800), (10_001, 40)])
def test_p_values_are_scipys_for_large_samples(sizes):
    random = np.random.default_rng(0)
    assert_as_scipy([(random.normal(0, 1, sizes[0]), random.normal(0.2, 1, sizes[1]))])


def test_an_empty_side_has_no_p_value():
    assert np.isnan(ks_test(padded([[], [1]])[:1], padded([[1, 2]]))).all()


@given(st.lists(tied, min_size=1, max_size=5))
def test_quantiles_are_numpys(rows):
    shares = (0, 0.25, 0.5, 0.99, 1)
    expected = np.nanquantile(padded(rows), shares, axis=1).T
    np.testing.assert_allclose(quantiles(padded(rows), shares), expected)
