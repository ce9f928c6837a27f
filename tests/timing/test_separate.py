"""What `separate` reports and promises. How accurate it is, is in test_scenes.py."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

from timesep import Source, Stream, _core, metrics, separate, simulate, testing

THREE = [Source(1.7, 0.01), Source(4.1, 0.02), Source(6.3, 0.02)]


def poisson(n, seed=0, gap=1.0):
    return simulate.Mixture(np.cumsum(np.random.default_rng(seed).exponential(gap, n)), np.full(n, -1))


@pytest.mark.parametrize(("miss", "clutter"), [(0.0, 0.0), (0.2, 0.1)])
def test_steady_sources_are_measured_and_can_be_given_back(miss, clutter):
    times = simulate.steady(THREE, 1500, miss=miss, clutter=clutter, seed=1).times
    result = separate(times)
    found = sorted(result.sources, key=lambda source: source.mean)
    assert [source.mean for source in found] == pytest.approx([1.7, 4.1, 6.3], rel=2e-3)
    assert [source.std for source in found] == pytest.approx([0.01, 0.02, 0.02], rel=0.25)
    assert [source.miss for source in found] == pytest.approx([miss] * 3, abs=0.07)
    assert metrics.error(result.labels, separate(times, sources=result.sources).labels) < 0.005


def test_a_stagger_is_measured():
    cycle = (0.9e-3, 1.3e-3, 1.05e-3)
    result = separate(simulate.steady([Source(1e-3, 1e-6, stagger=cycle), Source(0.77e-3, 1e-6)], 1500, seed=0).times)
    assert sorted(max((source.stagger for source in result.sources), key=len)) == pytest.approx(sorted(cycle), rel=1e-3)


def test_timing_alone_carries_nobody_across_a_pause_and_features_do():
    mixture = simulate.with_features(simulate.whales(3, seed=3), seed=3)
    assert [source.uncertain for source in separate(mixture.times).sources] == [True] * 3
    result = separate(mixture.times, features=mixture.features)
    assert result.telling == ("bearing_deg", "amplitude_db")
    assert np.mean([train.uncertain for train in result.trains]) < 0.3


def test_echoes_point_at_their_clicks_in_the_callers_order():
    times = simulate.with_echoes(simulate.whales(2, 150, seed=5), seed=1).times
    forwards, backwards = separate(times).echo_of, separate(times[::-1]).echo_of[::-1]
    assert np.mean(forwards >= 0) > 0.3
    assert np.array_equal(np.where(backwards < 0, -1, len(times) - 1 - backwards), forwards)


@pytest.mark.parametrize(
    ("name", "kind", "n_sources"),
    [
        ("bearing_deg", None, 3),
        ("carrier_mhz", None, 3),
        ("level_db", None, 0),
        ("peak_khz", None, 0),
        ("x", None, 0),
        ("x", "position", 3),
        ("x", "signature", 3),
        ("x", "level", 0),
        ("bearing_deg", "other", 0),
    ],
)
def test_only_positions_and_signatures_make_sources_without_a_rhythm(name, kind, n_sources):
    rng = np.random.default_rng(1)
    values = 25 * rng.integers(1, 4, size=600) + rng.normal(0, 2, 600)
    result = separate(poisson(600).times, features={name: values}, kinds=kind and {name: kind})
    assert sorted(source.features[name] for source in result.sources) == pytest.approx([25, 50, 75][:n_sources], abs=1)


@pytest.mark.parametrize(("kinds", "message"), [({"y": "level"}, "not among"), ({"x": "place"}, "choose from")])
def test_a_wrong_kind_is_refused(kinds, message):
    with pytest.raises(ValueError, match=message):
        separate([1, 2], features={"x": [1, 2]}, kinds=kinds)


@pytest.mark.parametrize("step", [0.01, 0.5, 2])
def test_rounding_is_not_taken_for_clusters(step):
    rng = np.random.default_rng(2)
    carriers = 25 * rng.integers(1, 4, size=600) + rng.normal(0, 2, 600)
    result = separate(poisson(600).times, features={"x": step * np.rint(carriers / step)}, kinds={"x": "signature"})
    assert result.n_sources == 3


def test_a_stray_event_on_a_path_has_a_source_and_no_train():
    rng = np.random.default_rng(0)
    times = np.r_[np.cumsum(rng.normal(1, 0.02, 100)), 110 + np.cumsum(rng.uniform(8, 20, 4)), 200 + np.arange(100)]
    times = np.r_[times, rng.uniform(0, 300, 30)]
    result = separate(times, features={"bearing_deg": np.r_[rng.normal(40, 1, 204), rng.uniform(90, 350, 30)]})
    assert result.labels[100:104].tolist() == [0] * 4
    assert result.train_labels[100:104].tolist() == [-1] * 4


def test_parameters_match_features_by_name():
    mixture = simulate.with_features(simulate.whales(4, 150, seed=0), seed=0)
    first = separate(mixture.times, features=mixture.features)
    swapped = dict(reversed(mixture.features.items()))
    assert np.array_equal(separate(mixture.times, features=swapped, parameters=first.parameters).labels, first.labels)
    stream = Stream(parameters=first.parameters)
    trains = np.r_[stream.push(mixture.times, swapped).train_labels, stream.close().train_labels]
    assert np.array_equal(trains, first.train_labels)
    renamed = {"bearing_deg": swapped["bearing_deg"], "depth": swapped["amplitude_db"]}
    with pytest.raises(ValueError, match=r"depth.*amplitude_db"):
        separate(mixture.times, features=renamed, parameters=first.parameters)
    with pytest.raises(ValueError, match=r"depth.*amplitude_db"):
        Stream(parameters=first.parameters).push(mixture.times, renamed)


@pytest.mark.parametrize("n_sources", [0, 1, 3, 4])
@pytest.mark.parametrize(
    ("mixture", "most"),
    [(simulate.steady(THREE, 400, seed=0), 4), (simulate.whales(3, 120, seed=0), 4), (poisson(60), 0)],
    ids=["steady", "whales", "clutter"],
)
def test_n_sources_is_met_or_else_warned_of(mixture, most, n_sources):
    with pytest.warns(UserWarning, match=f"n_sources is {n_sources}") if n_sources > most else nullcontext():
        result = separate(mixture.times, n_sources=n_sources)
    testing.check_separation(result)
    assert result.n_sources == min(n_sources, most)


def test_events_that_are_listed_twice_are_not_counted_twice():
    times = simulate.whales(2, seed=2).times
    result = separate(np.r_[times, times])
    assert result.n_sources == 2
    assert np.array_equal(result.echo_of[len(times) :], np.arange(len(times)))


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


def test_a_perfect_lattice_is_one_source():
    assert separate(np.arange(50)).labels.tolist() == [0] * 50
    assert separate(np.arange(20_000) * 0.1).sources[0].mean == pytest.approx(0.1)


def test_a_gap_of_years_ends_trains_and_not_sources():
    result = separate(np.concatenate([1e8 * seed + simulate.steady(THREE, 5000, seed=seed).times for seed in (1, 2)]))
    assert (result.n_sources, len(result.trains)) == (3, 6)


@pytest.mark.parametrize("seed", [8, 15])
def test_the_onsets_of_bursts_are_no_source_though_em_is_slow_to_fit_them(seed):
    rng = np.random.default_rng(seed)
    times = np.repeat(np.cumsum(rng.exponential(100, 300)), 1000) + rng.exponential(1e-3, 300_000)
    assert separate(times).n_sources == 0


def test_sources_of_one_rhythm_keep_their_labels_through_long_input():
    times = np.arange(15_000)[:, None] * 10.0 + [0, 3.7] + np.random.default_rng(0).normal(0, 0.05, (15_000, 2))
    result = separate(times.ravel(), sources=[Source(10.0, 0.07)] * 2)
    assert metrics.error(np.tile([0, 1], 15_000), result.labels) == 0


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


@pytest.mark.parametrize("count", [8, 95, 96, 191, 1000])
@pytest.mark.parametrize("decimals", [0, 9])
def test_a_features_knots_and_bins_lie_at_even_ranks(count, decimals):
    ordered = np.sort(np.random.default_rng(count).normal(0, 3, count).round(decimals))
    feature = _core.scaled_feature(ordered)
    scaled = ordered / feature.unit
    assert feature.unit == (ordered[-1 - count // 10] - ordered[count // 10]) / 2.5
    assert feature.knots == np.unique(scaled[np.linspace(0, count - 1, 96).round().astype(int)]).tolist()
    assert feature.edges == np.unique(scaled[np.arange(1, 8) * count // 8]).tolist()
    assert feature.shares == (np.bincount(np.searchsorted(feature.edges, scaled, "right")) / count).tolist()
