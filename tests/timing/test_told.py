"""What the caller says: which sources are sought, and which events are whose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timesep import Source, separate, simulate

SCENES = {
    "whales": lambda seed: simulate.whales(2, 100, clutter=0.05, seed=seed),
    "bearings": lambda seed: simulate.with_features(simulate.whales(2, 100, clutter=0.1, seed=seed), seed=seed),
    "echoes": lambda seed: simulate.with_echoes(simulate.whales(1, 100, seed=seed), seed=seed),
    "steady": lambda seed: simulate.steady([Source(1.0, 0.01), Source(0.71, 0.01)], 200, clutter=0.05, seed=seed),
    "clutter": lambda seed: simulate.Mixture(np.random.default_rng(seed).uniform(0, 100, 100), np.full(100, -1)),
}


def pinned(truth, share, seed):
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, truth, np.nan)


def clicks(rng, start, count, interval, jitter=0.02):
    return start + np.cumsum(
        interval * np.exp(np.cumsum(rng.normal(0, jitter / 2, count)) + rng.normal(0, jitter, count))
    )


@settings(max_examples=40)
@given(st.sampled_from(sorted(SCENES)), st.integers(0, 99), st.sampled_from([0.01, 0.1, 1.0]))
def test_any_pins_hold_with_their_numbers(scene, seed, share):
    mixture, rng = SCENES[scene](seed), np.random.default_rng(seed)
    order = rng.permutation(len(mixture.times))
    fixed = pinned(rng.choice([-1, 1, 7, 40], len(order)), share, seed)
    result = separate(mixture.times[order], features={k: v[order] for k, v in mixture.features.items()}, fixed=fixed)
    given = ~np.isnan(fixed)
    assert result.labels[given].tolist() == fixed[given].tolist()
    assert not np.any(result.echo_of[fixed >= 0] >= 0)
    labels, counts = np.unique(result.labels[result.labels >= 0], return_counts=True)
    assert [(source.label, source.count) for source in result.sources] == list(zip(labels, counts, strict=True))
    paced = {train.label for train in result.trains if train.mean > 0}
    assert all(source.mean > 0 for source in result.sources if source.label in paced)
    assert all(train.mean > 0 for train in result.trains if train.kind)
    assert result.n_sources == len(labels) >= result.counts(1000.0).minimum.max()


@pytest.mark.parametrize("scene", ["whales", "bearings", "steady"])
def test_a_result_given_back_as_corrections_is_unchanged(scene):
    mixture = SCENES[scene](0)
    labels = separate(mixture.times, features=mixture.features).labels
    assert separate(mixture.times, features=mixture.features, fixed=labels).labels.tolist() == labels.tolist()
    free = np.full(len(labels), np.nan)
    assert separate(mixture.times, features=mixture.features, fixed=free).labels.tolist() == labels.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_rejecting_a_source_makes_no_other_and_rejecting_clutter_loses_none(seed):
    rng = np.random.default_rng(seed)
    brief = np.r_[9000 + np.cumsum(rng.normal(0.8, 0.03, 7)), rng.uniform(0, 20000, 600)]
    times = np.r_[brief, simulate.whales(1, 120, seed=seed).times]
    result = separate(times)
    assert result.n_sources == 1
    assert separate(times, fixed=np.where(result.labels >= 0, -1, np.nan)).n_sources == 0
    assert separate(times, fixed=np.where(times > 12000, -1, np.nan)).n_sources == 1


def test_one_click_in_twenty_sorts_out_three_whales():
    mixtures = [simulate.whales(3, seed=seed) for seed in range(6)]
    right = [np.mean(separate(one.times, fixed=pinned(one.truth, 0.05, 0)).labels == one.truth) for one in mixtures]
    assert np.mean(right) > 0.9


def test_one_pin_names_a_whole_train_and_the_others_take_free_numbers():
    mixture = SCENES["steady"](0)
    fixed = np.full(len(mixture.times), np.nan)
    fixed[np.flatnonzero(mixture.truth == 1)[20]] = 5
    labels = separate(mixture.times, fixed=fixed).labels
    assert np.mean(labels == np.array([0, 5, -1])[mixture.truth]) > 0.95


@pytest.mark.parametrize(
    ("times", "fixed", "options", "message"),
    [
        ([0.0, 1.0003, 2.1, 1.0003], [0, 3, np.nan, 3], {}, "events 1 and 3 are at the same time"),
        ([0.0, 1.0, 2.0, 3.0], [4, 4, np.nan, 2], {"n_sources": 1}, "events 0 and 3 are pinned to more sources"),
        ([0.0, 1.0], [0, 0.5], {}, "fixed is 0.5 at event 1"),
        ([0.0, 1.0], [-2, 0], {}, "fixed is -2 at event 0"),
        ([0.0, 1.0], [0, np.inf], {}, "fixed is inf at event 1"),
        ([0.0, 1.0], [0], {}, "one value for each"),
        ([0.0, 1.0], None, {"intervals": (2, 0.4)}, "the shortest and then the longest"),
        ([0.0, 1.0], None, {"intervals": 1.0}, "the shortest and then the longest"),
    ],
)
def test_contradictions_name_their_events(times, fixed, options, message):
    with pytest.raises(ValueError, match=message):
        separate(times, fixed=fixed, **options)


@pytest.mark.parametrize("seed", range(3))
def test_only_trains_at_the_pace_that_is_sought_make_sources_with_their_buzzes(seed):
    rng = np.random.default_rng(seed)
    whale = clicks(rng, 0, 120, 0.8)
    buzz = clicks(rng, whale[-1] + 0.5, 150, 0.04)
    dolphin, sonar = clicks(rng, 200, 200, 0.09), 300 + 4.5 * np.arange(60) + rng.normal(0, 1e-3, 60)
    parts = [whale, buzz, dolphin, sonar]
    truth = np.repeat(np.arange(4), list(map(len, parts)))
    result = separate(np.concatenate(parts), intervals=(0.4, 2.0))
    assert result.n_sources == 1
    assert np.mean(result.labels == np.where(truth < 2, 0, -1)) > 0.97
    longest = [result.trains[np.bincount(result.train_labels[truth == k] + 1).argmax() - 1] for k in range(4)]
    assert [train.kind for train in longest] == ["usual", "buzz", "usual", "clock"]
    assert result.counts(np.array([190.0, 600.0])).maximum.tolist() == [0]


@pytest.mark.parametrize("seed", range(3))
def test_a_named_species_leaves_out_an_echosounder_at_its_pace(seed):
    rng = np.random.default_rng(seed)
    whale, pings = clicks(rng, 0, 200, 0.8), 1.3 * np.arange(130) + rng.normal(0, 5e-4, 130)
    times = np.r_[whale, pings]
    assert sorted(source.kind for source in separate(times, intervals=(0.4, 2.0)).sources) == ["clock", "usual"]
    result = separate(times, species="Sperm whales")
    assert np.mean(result.labels == np.repeat([0, -1], [200, 130])) > 0.97


def test_a_sparse_train_with_one_regular_interval_is_no_clock():
    rng = np.random.default_rng(0)
    whale = clicks(rng, 0, 400, 0.8)
    sparse = whale[-1] + 30 + np.cumsum(0.8 * np.array([1, 1, 2, 3, 2, 2, 3, 2, 2, 3, 2, 3]) + rng.normal(0, 0.03, 12))
    result = separate(np.r_[whale[rng.random(400) > 0.2], sparse], species="sperm whale")
    assert {train.kind for train in result.trains} == {"usual"}
    assert np.all(result.labels[-10:] == 0)
