"""More knowledge never hurts, and the doubt that is reported is honest."""

from functools import cache

import numpy as np
import pytest

from timesep import Source, metrics, separate, simulate

SEEDS = range(4)
SLACK = 0.01  # A few events of a small scene, which may change hands at any change in the fit.
THREE = [Source(1.7, 0.02), Source(2.3, 0.03), Source(4.1, 0.04)]
GROUPS = {
    "steady": lambda seed: simulate.steady(THREE, 400, miss=0.1, clutter=0.1, seed=seed),
    "whales": lambda seed: simulate.whales(3, 200, clutter=0.1, seed=seed),
    "whales with features": lambda seed: simulate.with_features(
        simulate.whales(3, 200, clutter=0.1, seed=seed), seed=seed
    ),
}


def telling(rng, truth, step, noise):
    return np.where(truth < 0, rng.uniform(-step, 3 * step, len(truth)), rng.normal(step * truth, noise))


# Each gives options for `separate`, with features that are added to the scene's own.
KNOWLEDGE = {
    "nothing": lambda rng, mixture: {},
    "the count": lambda rng, mixture: {"n_sources": 3},
    "a useless level": lambda rng, mixture: {"features": {"snr_db": rng.normal(size=len(mixture.times))}},
    "a useless angle": lambda rng, mixture: {"features": {"elevation_deg": rng.uniform(0, 360, len(mixture.times))}},
    "a telling pitch": lambda rng, mixture: {"features": {"peak_khz": 10 + telling(rng, mixture.truth, 2, 0.5)}},
    "a telling delay": lambda rng, mixture: {"features": {"delay_ms": telling(rng, mixture.truth, 1, 0.05)}},
    "a copied level": lambda rng, mixture: {"features": {"peak_db": mixture.features["amplitude_db"] + 6}},
    "a copied bearing": lambda rng, mixture: {"features": {"angle_rad": np.radians(mixture.features["bearing_deg"])}},
}


@cache
def errors(group, knowledge):
    """For each seed, the error of the links; and of the labels, where identity can last through a pause."""
    found = []
    for seed in SEEDS:
        mixture = GROUPS[group](seed)
        options = KNOWLEDGE[knowledge](np.random.default_rng(100 + seed), mixture)
        labels = separate(mixture.times, features=mixture.features | options.pop("features", {}), **options).labels
        links = metrics.link_error(mixture.truth, labels, times=mixture.times, pause=5.0)
        found.append([links] if group == "whales" else [links, metrics.error(mixture.truth, labels)])
    return np.array(found)


@pytest.mark.parametrize(
    ("group", "knowledge"),
    [(group, more) for group in GROUPS for more in list(KNOWLEDGE)[1:] if "features" in group or "copied" not in more],
)
def test_more_knowledge_leaves_the_error_no_worse(group, knowledge):
    change = errors(group, knowledge) - errors(group, "nothing")
    assert change.mean(axis=0).max() <= SLACK, change.round(3).tolist()
    assert change.max() <= 5 * SLACK, change.round(3).tolist()


@cache
def separated(n_whales, seed):
    mixture = simulate.whales(n_whales, 400, clutter=0.1, seed=seed)
    return mixture, separate(mixture.times)


def counted(mixture, result):
    """The true count, and the least, best and most that are reported, in bins of 20 s."""
    counts = result.counts(20.0)
    bins = np.digitize(mixture.times, counts.edges) - 1
    truth = [len(set(mixture.truth[bins == k]) - {-1}) for k in range(len(counts.best))]
    return np.array([truth, counts.minimum, counts.best, counts.maximum])


@pytest.mark.parametrize("n_whales", [1, 2, 4, 7, 12])
def test_counts_hold_the_truth_in_nine_bins_of_ten(n_whales):
    truth, least, best, most = np.hstack([counted(*separated(n_whales, seed)) for seed in range(3)])
    assert np.mean((least <= truth) & (truth <= most)) >= 0.9
    # A dozen may show no train at all, and then the minimum is 0.
    assert np.mean(most - (truth if n_whales > 10 else least)) <= 1 + n_whales, "bounds that wide say nothing"
    assert n_whales > 4 or np.mean(best == truth) > 0.8


@pytest.mark.parametrize("n", [30, 300, 3000])
def test_clutter_alone_has_a_maximum_of_none(n):
    results = [separate(np.random.default_rng(seed).uniform(0, 600, n)) for seed in SEEDS]
    assert [result.counts(20.0).maximum.max() for result in results] == [0] * len(SEEDS)


def test_stray_clutter_does_not_raise_the_maximum_of_a_group():
    raised = []
    for seed in SEEDS:
        times, edges = simulate.whales(2, 400, seed=seed).times, np.arange(0, 401, 20)
        strays = np.random.default_rng(100 + seed).uniform(0, 400, len(times) // 5)
        raised.append(separate(np.r_[times, strays]).counts(edges).maximum - separate(times).counts(edges).maximum)
    assert np.mean(raised) <= 0.1, np.mean(raised, axis=1)


def test_confidence_is_calibrated_and_ranks_right_links_first():
    runs = [separated(4, seed) for seed in range(3)]
    right = np.hstack([metrics.right_links(one.truth, found.labels, times=one.times, pause=5.0) for one, found in runs])
    confidence = np.hstack([found.confidence for _, found in runs])
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 1.0)]:
        within = (confidence > low) & (confidence <= high)
        assert right[within].mean() == pytest.approx(confidence[within].mean(), abs=0.07)
    assert np.median(confidence[~right]) < np.quantile(confidence[right], 0.2)
