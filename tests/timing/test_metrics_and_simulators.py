from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import Source, metrics, simulate

pairs = st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 3)), min_size=1, max_size=20).map(
    lambda rows: np.array(rows).T
)


@given(pairs)
def test_error_is_the_least_over_all_renamings(pair):
    truth, labels = pair
    least = min(np.mean(np.array([*names, -1])[labels] != truth) for names in permutations(range(4)))
    assert metrics.error(truth, labels) == pytest.approx(least)


@given(pairs, st.sampled_from([1, 3, 100]))
def test_link_error_is_one_minus_f1_of_the_sets_of_links(pair, pause):
    true, found = (
        {(a, b) for k in range(4) for a, b in pairwise(np.flatnonzero(side == k)) if b - a <= pause} for side in pair
    )
    expected = 1 - 2 * len(true & found) / (len(true) + len(found)) if true or found else 0
    times = np.arange(pair.shape[1])[::-1]
    assert metrics.link_error(*pair[:, ::-1], times=times, pause=pause) == pytest.approx(expected)


def test_steady_sources_have_the_intervals_misses_and_clutter_asked_for():
    mixture = simulate.steady([Source(1.0, 0.05), Source(3.0, 0.01, miss=0.0)], 20_000, miss=0.2, clutter=0.1, seed=0)
    first, second = (np.diff(mixture.times[mixture.truth == k]) for k in (0, 1))
    assert len(mixture.times) == 20_000
    assert (np.mean(mixture.truth < 0), np.mean(first > 1.5)) == pytest.approx((0.1, 0.2), abs=0.01)
    assert (first[first < 1.5].std(), second.mean(), second.std()) == pytest.approx((0.05, 3.0, 0.01), rel=0.03)


def test_drift_makes_neighbouring_intervals_alike():
    gaps = np.diff(simulate.steady([Source(1.0, 0.001)], 2000, drift=0.03, seed=0).times)
    assert np.diff(np.log(gaps)).std() == pytest.approx(0.03, rel=0.1)
    assert np.corrcoef(gaps[1:], gaps[:-1])[0, 1] > 0.9
