import numpy as np
import pytest
from scipy.stats import norm, truncnorm

from timesep import Source, metrics, simulate, theory


def test_bound_tends_to_its_limit():
    limit = (np.sqrt(2) - 1) / np.sqrt(2 * np.pi)
    assert theory.error_bound(Source(1, 1e-4), Source(3, 1e-4)) == pytest.approx(limit * 1e-4 / 3, rel=1e-6)
    assert theory.swap_error(Source(1, 1e-4), Source(3, 1e-4)) == pytest.approx(0.7979e-4 / 3, rel=1e-4)


@pytest.mark.parametrize("pair", [(Source(1, 0.05), Source(2, 0.15)), (Source(1, 0.3), Source(1.5, 0.3))])
def test_bound_is_the_probability_of_the_event_in_its_proof(pair):
    rng, reach = np.random.default_rng(0), 8 * min(source.std for source in pair)
    gaps = rng.uniform(0, reach, 60_000)
    chances = reach * norm.sf(gaps, pair[1].mean, pair[1].std) / pair[1].mean
    for s in pair:
        before, after = (truncnorm.ppf(rng.random(len(gaps)), (n * gaps - s.mean) / s.std, np.inf) for n in (1, 2))
        chances *= (after - before) * s.std > gaps
    assert theory.error_bound(*pair) == pytest.approx(chances.mean(), rel=0.1)


@pytest.mark.parametrize(("mean", "stds"), [(np.pi, (0.02, 0.02)), (1.5, (0.02, 0.08)), (np.pi, (0.15, 0.15))])
def test_simulated_error_lies_above_the_bound_and_near_the_swaps(mean, stds):
    answer = theory.separability([Source(1, stds[0]), Source(mean, stds[1])], n_events=4000, trials=10)
    assert 3 * answer.bound < answer.simulated
    assert answer.simulated == pytest.approx(answer.swaps, rel=0.2)
    assert 0 < answer.standard_error < 0.2 * answer.simulated


def test_equal_sources_are_far_worse_than_their_swaps():
    answer = theory.separability([Source(1, 0.05)] * 2, trials=5)
    assert answer.simulated > 5 * answer.swaps


def test_one_source_is_never_confused():
    assert theory.separability([Source(1, 0.1)], trials=2) == theory.Separability(0, 0, 0, 0)


@pytest.mark.parametrize("threads", [1, 3])
def test_best_guess_picks_the_right_set(threads):
    mixture = simulate.steady([Source(10, 0.1), Source(27, 0.1)], 200, seed=1)
    starts = [[Source(a, 1), Source(b, 1)] for a, b in [(20, 27), (10.2, 26.5), (5, 7), (20, 20)]]
    result = theory.best_guess(mixture.times, starts, threads=threads)
    assert metrics.error(mixture.truth, result.labels) <= 0.02


def test_cluster_count_is_raised_by_a_spare_source_whose_first_event_is_free():
    times = simulate.steady([Source(30, 0.1), Source(70, 0.1)], 60, seed=2).times
    assert theory.cluster_count(times, [[Source(30, 0.1), Source(70, 0.1)]]) == 2
    assert theory.cluster_count(times, [[Source(30, 0.1), Source(70, 0.1), Source(1e4, 0.1)]]) == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.error_bound(Source(1, 0.5), Source(1, 0.1)),
        lambda: theory.swap_error(Source(-1, 0.1), Source(1, 0.1)),
        lambda: theory.separability([]),
        lambda: theory.best_guess([1.0, 2.0], []),
        lambda: theory.best_guess([1.0, 2.0], [Source(1, 0.1)]),
    ],
)
def test_mistakes_are_value_errors(call):
    with pytest.raises(ValueError, match=r"give|needs"):
        call()
