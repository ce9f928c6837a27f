"""What `separate` finds, on scenes whose truth is known."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

from timesep import Source, metrics, separate, simulate, testing

THREE = [Source(1.7, 0.01), Source(4.1, 0.02), Source(6.3, 0.02)]


def link_error(mixture, result):
    return metrics.link_error(mixture.truth, result.labels, times=mixture.times, pause=5.0)


def joined(*mixtures, gap=1.0):
    times, truth = [np.zeros(1)], [np.full(1, -1)]
    for number, mixture in enumerate(mixtures):
        times.append(times[-1][-1] + gap + mixture.times)
        truth.append(np.where(mixture.truth < 0, -1, mixture.truth + 100 * number))
    return simulate.Mixture(np.concatenate(times[1:]), np.concatenate(truth[1:]))


def poisson(n, seed=0, gap=1.0):
    return simulate.Mixture(np.cumsum(np.random.default_rng(seed).exponential(gap, n)), np.full(n, -1))


@pytest.mark.parametrize(("miss", "clutter", "error"), [(0.0, 0.0, 0.02), (0.2, 0.1, 0.04)])
def test_steady_sources_are_counted_and_measured(miss, clutter, error):
    mixture = simulate.steady(THREE, 1500, miss=miss, clutter=clutter, seed=1)
    result = separate(mixture.times)
    testing.check_separation(result)
    found = sorted(result.sources, key=lambda source: source.mean)
    assert result.model == "steady"
    assert [source.mean for source in found] == pytest.approx([1.7, 4.1, 6.3], rel=2e-3)
    assert [source.std for source in found] == pytest.approx([0.01, 0.02, 0.02], rel=0.25)
    assert [source.miss for source in found] == pytest.approx([miss] * 3, abs=0.07)
    assert metrics.error(mixture.truth, result.labels) < error
    assert metrics.error(result.labels, separate(mixture.times, sources=result.sources).labels) < 0.005


def test_a_short_jittery_scene_is_fitted_as_well_as_with_its_sources_known():
    sources = [Source(mean, 0.1) for mean in (0.9, 1.4, 2.0, 2.8)]
    mixture = simulate.steady(sources, 100, seed=4)
    floor = metrics.error(mixture.truth, separate(mixture.times, sources=sources).labels)
    result = separate(mixture.times)
    assert result.n_sources == 4
    assert metrics.error(mixture.truth, result.labels) < floor + 0.08


@pytest.mark.parametrize(("n_whales", "error"), [(1, 0.02), (2, 0.06), (3, 0.09)])
def test_whales_are_counted_and_linked(n_whales, error):
    mixture = simulate.whales(n_whales, seed=n_whales)
    result = separate(mixture.times)
    testing.check_separation(result)
    assert (result.model, result.n_sources) == ("drifting", n_whales)
    assert link_error(mixture, result) < error
    assert all(source.uncertain for source in result.sources)  # Timing alone carries nobody across a pause.


def test_a_slow_species_is_found_beside_a_fast_one():
    mixture = simulate.steady([Source(1.0, 0.01), Source(0.06, 0.001)], 3000, drift=0.02, miss=0.05, seed=1)
    result = separate(mixture.times)
    assert result.n_sources == 2
    assert metrics.error(mixture.truth, result.labels) < 0.03


def test_features_separate_more_emitters_than_timing_can():
    rng = np.random.default_rng(0)
    mixture = simulate.steady([Source(m, m / 500) for m in 10 ** rng.uniform(-3.5, -2.7, 25)], 3000, miss=0.1, seed=1)
    ranges = {"frequency_mhz": (2e3, 12e3, 3), "angle_deg": (-180, 180, 2)}
    features = {name: rng.normal(rng.uniform(a, b, 25)[mixture.truth], noise) for name, (a, b, noise) in ranges.items()}
    assert metrics.error(mixture.truth, separate(mixture.times, features=features).labels) < 0.05


def test_a_staggered_emitter_is_one_source():
    cycle = (0.9e-3, 1.3e-3, 1.05e-3)
    sources = [Source(1e-3, 1e-6, stagger=cycle), Source(0.77e-3, 1e-6)]
    mixture = simulate.steady(sources, 1500, miss=0.05, seed=0)
    result = separate(mixture.times)
    assert result.n_sources == 2
    assert sorted(max((source.stagger for source in result.sources), key=len)) == pytest.approx(sorted(cycle), rel=1e-3)
    assert metrics.error(mixture.truth, result.labels) < 0.01


@pytest.mark.parametrize("seed", [0, 1])
def test_a_dozen_dense_emitters_are_separated_nearly_as_well_as_when_known(seed):
    rng = np.random.default_rng(seed)
    sources = [Source(mean, mean * 10 ** rng.uniform(-3.3, -2)) for mean in 10 ** rng.uniform(-3.7, -2.7, 12)]
    mixture = simulate.steady(sources, 3000, miss=0.05, clutter=0.02, seed=rng)
    blind, known = separate(mixture.times), separate(mixture.times, sources=sources)
    assert blind.n_sources == 12
    assert metrics.error(mixture.truth, blind.labels) < metrics.error(mixture.truth, known.labels) + 0.03


def test_radar_multipath_is_an_echo_if_it_is_weaker_and_a_second_emitter_if_it_differs_otherwise():
    rng = np.random.default_rng(0)
    direct = np.arange(600) * 1e-3
    times = np.r_[direct, direct + 2.1e-4] + rng.normal(0, 1e-6, 1200)
    later, noise = np.repeat([0.0, 1.0], 600), rng.normal(0, 1, 1200)
    assert [len(source.stagger) for source in separate(times, features={"amplitude_db": noise}).sources] == [2]
    multipath = separate(times, features={"amplitude_db": noise - 9 * later})
    assert multipath.n_sources == 1
    assert np.mean(multipath.echo_of[600:] == np.arange(600)) > 0.95
    assert separate(times, features={"frequency_mhz": noise + 40 * later}).n_sources == 2


@pytest.mark.parametrize(
    "clicks", [simulate.whales(2, seed=5), simulate.steady([Source(0.9, 0.02), Source(1.37, 0.02)], 500, seed=5)]
)
def test_echoes_are_tied_to_their_clicks_and_not_counted(clicks):
    mixture = simulate.with_echoes(clicks, seed=1)
    result = separate(mixture.times[::-1])
    testing.check_separation(result)
    truth, echoes = mixture.truth[::-1], result.echo_of >= 0
    assert result.n_sources == 2
    assert np.mean(echoes[truth < 0]) > 0.9
    assert np.mean(truth[echoes] < 0) > 0.95
    assert np.mean(truth[result.echo_of[echoes]] >= 0) > 0.95


def test_echoes_that_begin_late_are_not_counted():
    mixture = joined(simulate.whales(2, 900, seed=1), simulate.with_echoes(simulate.whales(2, seed=5), seed=1))
    assert separate(mixture.times).n_sources == 2


def test_events_that_are_listed_twice_are_not_counted_twice():
    times = simulate.whales(2, seed=2).times
    result = separate(np.r_[times, times])
    assert result.n_sources == 2
    assert np.array_equal(result.echo_of[len(times) :], np.arange(len(times)))


def test_features_carry_identity_across_pauses():
    mixture = simulate.with_features(simulate.whales(4, clutter=0.1, seed=3), seed=3)
    mixture.features["amplitude_db"][::3] = np.nan
    result = separate(mixture.times, features=mixture.features)
    assert (result.n_sources, result.telling) == (4, ("bearing_deg", "amplitude_db"))
    assert metrics.error(mixture.truth, result.labels) < 0.04
    assert np.mean([train.uncertain for train in result.trains]) < 0.3


def test_features_alone_separate_sources_with_no_rhythm():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    result = separate(poisson(600).times, features={"bearing_deg": (359 + 25 * truth + rng.normal(0, 2, 600)) % 360})
    assert result.n_sources == 3
    assert metrics.error(truth, result.labels) < 0.03
    assert sorted((source.features["bearing_deg"] + 5) % 360 for source in result.sources) == pytest.approx(
        [4, 29, 54], abs=1
    )


NO_RHYTHM = {
    "poisson": lambda rng, n: np.cumsum(rng.exponential(1, n)),
    "rounded": lambda rng, n: np.round(np.cumsum(rng.exponential(1, n))),
    "rounded finely": lambda rng, n: np.round(np.cumsum(rng.exponential(1, n)), 1),
    "rounded samples": lambda rng, n: np.round(np.round(np.cumsum(rng.exponential(2, n))) / 480, 4),
    "one to a tick": lambda rng, n: np.unique(np.cumsum(rng.exponential(2, n)).astype(int)),
    "dead time": lambda rng, n: np.cumsum(0.5 + rng.exponential(1, n)),
    "bursts": lambda rng, n: np.repeat(np.cumsum(rng.exponential(20, n)), 5)[:n] + rng.exponential(0.3, n),
    "on and off": lambda rng, n: np.cumsum(rng.exponential(np.where(np.arange(n) // 40 % 2, 30, 1))),
    "equal": lambda rng, n: np.zeros(n),
    "three to a tick": lambda rng, n: np.arange(n) // 3,
}


@pytest.mark.parametrize("n", [20, 500])
@pytest.mark.parametrize("kind", NO_RHYTHM)
def test_events_with_no_rhythm_give_no_sources(kind, n):
    result = separate(NO_RHYTHM[kind](np.random.default_rng(n), n))
    assert (result.n_sources, result.model, result.labels.max()) == (0, "none", -1)


def test_features_that_tell_nothing_give_no_sources():
    rng = np.random.default_rng(0)
    features = {"a": rng.standard_t(2, 600), "b_deg": rng.uniform(0, 360, 600), "c": rng.integers(5, size=600)}
    features |= {"d": np.ones(600), "e": np.full(600, np.nan), "f": rng.exponential(1, 600)}
    assert separate(poisson(600).times, features=features).n_sources == 0


def test_a_shower_of_clutter_adds_no_animals():
    whales, rain = simulate.whales(2, 600, seed=1), np.random.default_rng(0).uniform(200, 260, 1000)
    result = separate(np.r_[whales.times, rain])
    assert result.n_sources == 2
    assert np.mean(result.labels[len(whales.times) :] >= 0) < 0.1


def test_weak_detections_are_taken_where_the_rhythm_wants_them():
    rng = np.random.default_rng(0)
    mixture = simulate.steady([Source(1.0, 0.01)], 1200, clutter=0.8, seed=0)
    result = separate(mixture.times, log_odds=rng.normal(np.where(mixture.truth < 0, -1, 1), 1.4))
    assert result.n_sources == 1
    assert metrics.error(mixture.truth, result.labels) < 0.04


@pytest.mark.parametrize("mixture", [simulate.steady(THREE, 400, seed=0), simulate.whales(3, 120, seed=0), poisson(60)])
@pytest.mark.parametrize("n_sources", [0, 1, 3, 4])
def test_n_sources_is_honoured(mixture, n_sources):
    result = separate(mixture.times, n_sources=n_sources)
    testing.check_separation(result)
    assert result.n_sources == n_sources


def test_a_perfect_lattice_is_one_source():
    assert separate(np.arange(50)).labels.tolist() == [0] * 50
    assert separate(np.arange(20_000) * 0.1).sources[0].mean == pytest.approx(0.1)


def test_a_lossy_or_nearly_commensurate_rhythm_is_no_clock():
    assert separate(simulate.steady([Source(1.0, 0.002)], 300, miss=0.35, seed=0).times).n_sources == 1
    assert separate(simulate.steady([Source(1.0, 0.002, stagger=(0.4, 1.6))], 300, seed=0).times).n_sources == 1


def test_a_gap_of_years_ends_trains_and_not_sources():
    result = separate(joined(*(simulate.steady(THREE, 5000, seed=seed) for seed in (1, 2)), gap=1e8).times)
    assert (result.n_sources, len(result.trains)) == (3, 6)


def test_a_source_that_the_first_fit_never_saw_is_found():
    parts = [simulate.steady(sources, 4000, seed=0) for sources in (THREE, THREE, THREE)]
    parts.insert(1, simulate.steady([Source(2.9, 0.01)], 500, seed=0))
    parts.insert(0, simulate.steady(THREE, 2000, seed=1))
    mixture = joined(*parts)
    assert metrics.link_error(mixture.truth, separate(mixture.times).labels) < 0.03


def test_one_whale_in_hours_of_clutter_is_found_alone():
    mixture = joined(poisson(2000), simulate.whales(1, 400, seed=1), poisson(9000, 1))
    result = separate(mixture.times)
    assert result.n_sources == 1
    assert link_error(mixture, result) < 0.15


def test_sources_of_one_rhythm_keep_their_labels_through_long_input():
    times = np.arange(15_000)[:, None] * 10.0 + [0, 3.7] + np.random.default_rng(0).normal(0, 0.05, (15_000, 2))
    result = separate(times.ravel(), sources=[Source(10.0, 0.07)] * 2)
    assert metrics.error(np.tile([0, 1], 15_000), result.labels) == 0


def test_confidence_is_calibrated_and_ranks_right_links_first():
    mixture = simulate.whales(4, 1500, clutter=0.1, seed=0)
    result = separate(mixture.times)
    right = metrics.right_links(mixture.truth, result.labels, times=mixture.times, pause=5.0)
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 1.0)]:
        within = (result.confidence > low) & (result.confidence <= high)
        assert right[within].mean() == pytest.approx(result.confidence[within].mean(), abs=0.07)
    assert np.median(result.confidence[~right]) < np.quantile(result.confidence[right], 0.2)


def test_counts_hold_the_truth_in_nine_bins_of_ten():
    mixture = simulate.whales(3, 1500, clutter=0.1, seed=2)
    counts = separate(mixture.times).counts(20.0)
    bins = np.digitize(mixture.times, counts.edges) - 1
    truth = np.array([len(set(mixture.truth[bins == k]) - {-1}) for k in range(len(counts.best))])
    assert np.mean((counts.minimum <= truth) & (truth <= counts.maximum)) >= 0.9
    assert np.mean(counts.best == truth) > 0.8


@pytest.mark.parametrize(
    "mixture", [simulate.steady(THREE, 40_000, clutter=0.02, seed=0), simulate.whales(2, 9000, seed=0)]
)
def test_threads_change_nothing_in_long_input(mixture):
    testing.check_threads(partial(separate, mixture.times))


@settings(max_examples=15)
@given(testing.mixtures())
def test_order_unit_origin_and_threads_change_nothing(mixture):
    testing.check_separation(separate(mixture.times))
    testing.check_order(separate, mixture)
    testing.check_unit(separate, mixture)
    testing.check_origin(separate, mixture)
    testing.check_threads(partial(separate, mixture.times), counts=[3])


@settings(max_examples=12)
@given(testing.mixtures(min_events=30, with_features=True))
def test_a_useless_feature_and_a_turn_of_all_bearings_change_nothing(mixture):
    testing.check_useless_feature(separate, mixture)
    testing.check_turning(separate, mixture)
