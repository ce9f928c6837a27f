"""The one search, against references too simple to be wrong."""

import math
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import timesep
from timesep import Source, _core, simulate
from timesep.testing import mixtures
from timesep.timing import Search

NONE = np.empty(0)
# The odd factor keeps gaps off the exact midpoints between beats, where rounding decides.
few_times = st.lists(st.floats(0.05, 1.2), min_size=1, max_size=7).map(lambda gaps: np.cumsum(gaps) * 1.000137)
few_sources = st.lists(st.tuples(st.floats(0.8, 2.0), st.floats(0.1, 0.2)), min_size=1, max_size=3)


def fit(times, parameters, pruning, iterations=0, hard=False):
    return _core.fit(
        times, NONE, NONE, [parameters], pruning, iterations=iterations, tolerance=1e-6, hard=hard, threads=1
    )[0]


def steady(sources, miss=0.1, clutter=0.05, plain=False):
    sources = [_core.SteadySource(mean=mean, std=std, miss=miss) for mean, std in sources]
    return _core.Parameters(model=_core.Steady(sources=sources, plain=plain), clutter=_core.Clutter(rate=clutter))


def plain_score(times, labels, sources):
    gaps = [np.diff(times[np.array(labels) == k]) for k in range(len(sources))]
    return sum(
        -0.5 * ((gap - m) / s) ** 2 - math.log(s * math.sqrt(2 * math.pi))
        for g, (m, s) in zip(gaps, sources, strict=True)
        for gap in g
    )


def full_score(times, labels, sources, miss=0.1, clutter=0.05):
    """The likelihood of the manual's page on the method."""

    def survival(gap, mean, std):
        n = max(round(gap / mean), 1)
        tail = special.ndtr((n * mean - gap) / (std * math.sqrt(n)))
        return max(miss ** (n - 1) * (miss + (1 - miss) * tail), 1e-4 / (1 + gap / (30 * mean)))

    def density(gap, mean, std):
        if gap < mean - 8 * std:
            return 1e-300
        n = max(round(gap / mean), 1)
        beat = (
            (1 - miss)
            * miss ** (n - 1)
            * math.exp(-0.5 * (gap - n * mean) ** 2 / n / std**2)
            / (std * math.sqrt(2 * math.pi * n))
        )
        return max(beat, 1e-4 * 30 * mean / (30 * mean + gap) ** 2 * (gap > 1.5 * mean), 1e-300)

    span = times[-1] - times[0]
    score = labels.count(-1) * math.log(clutter) - clutter * span
    for k, (mean, std) in enumerate(sources):
        own = times[np.array(labels) == k]
        if not len(own):
            score += math.log(survival(span, mean, std) * max(1 - span * (1 - miss) / mean, 0.1))
            continue
        score += math.log(
            survival(own[0] - times[0], mean, std) * (1 - miss) / mean * survival(times[-1] - own[-1], mean, std)
        )
        score += sum(math.log(density(gap, mean, std)) for gap in np.diff(own))
    return score


@given(few_times, few_sources)
def test_published_exact_search_equals_brute_force(times, sources):
    best = max(plain_score(times, labels, sources) for labels in product(range(len(sources)), repeat=len(times)))
    parameters = steady(sources, plain=True)
    found = fit(times, parameters, Search("exact", published=True).pruning(parameters))
    assert found.history[0] == pytest.approx(best, abs=1e-9)
    assert plain_score(times, found.labelling.sources, sources) == pytest.approx(best, abs=1e-9)


@given(few_times.map(lambda times: times[:6]), few_sources.map(lambda sources: sources[:2]))
def test_best_path_evidence_and_confidence_equal_brute_force(times, sources):
    labellings = [list(labels) for labels in product(range(-1, len(sources)), repeat=len(times))]
    scores = np.array([full_score(times, labels, sources) for labels in labellings])
    parameters = steady(sources)
    best = fit(times, parameters, Search("exact").pruning(parameters))
    assert best.history[0] == pytest.approx(scores.max(), abs=0.01)  # The survival function is tabulated.

    summed = fit(times, parameters, _core.Pruning(margin=200, cap=100_000))
    assert summed.history[0] == pytest.approx(special.logsumexp(scores), abs=0.01)
    agrees = [timesep.metrics.right_links(labels, summed.labelling.sources) for labels in labellings]
    assert summed.labelling.confidence == pytest.approx(special.softmax(scores) @ agrees, abs=0.01)


@given(mixtures(min_events=5, max_events=25, max_drift=0), few_sources)
def test_wide_beam_equals_exact_search(mixture, sources):
    parameters = steady(sources)
    exact = fit(mixture.times, parameters, Search("exact").pruning(parameters))
    wide = fit(mixture.times, parameters, _core.Pruning(margin=40, cap=2000, sum=False))
    assert wide.history[0] == pytest.approx(exact.history[0], abs=1e-6)


@pytest.fixture(scope="module")
def number_keys(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("it needs a compiler")
    here, program = Path(__file__).parent, tmp_path_factory.mktemp("table") / "number_keys"
    subprocess.run(
        ["c++", "-std=c++20", f"-I{here.parents[1]}/cpp/src", here / "number_keys.cpp", "-o", program], check=True
    )
    return program


@given(rounds=st.lists(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 9).map(lambda k: k << 20), max_size=40)))
def test_survivor_table_agrees_with_a_plain_map(number_keys, rounds):
    expected = []
    for keys in rounds:
        numbers = {}
        expected += [numbers.setdefault(key, len(numbers)) for key in keys]
    text = " ".join(str(value) for keys in rounds for value in (len(keys), *keys))
    printed = subprocess.run([number_keys], input=text, capture_output=True, text=True, check=True).stdout
    assert [int(word) for word in printed.split()] == expected


@given(mixtures(min_events=20, max_events=120), few_sources, st.booleans(), st.booleans())
def test_fit_never_lowers_its_objective(mixture, sources, hard, drifting):
    start = _core.guess_drifting(mixture.times, 0.0) if drifting else steady(sources)
    found = fit(mixture.times, start, _core.Pruning(), 10, hard)
    assert (np.diff(found.history) > 0).all()
    assert fit(mixture.times, found.parameters, _core.Pruning()).history[0] == pytest.approx(found.history[-1])


def test_em_on_one_source_gives_the_sample_mean_and_deviation():
    times = np.cumsum(stats.norm(2.0, 0.05).rvs(400, random_state=1))
    (source,) = fit(times, steady([(2.1, 0.2)]), _core.Pruning(), 30).parameters.model.sources
    assert (source.mean, source.std) == pytest.approx((np.diff(times).mean(), np.diff(times).std(ddof=1)), rel=1e-3)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("name", ["beam", "exact", "timeout", "fixed-width", "restart"])
def test_every_named_search_separates_two_known_sources(name, published):
    sources = [Source(1.0, 0.01), Source(1.73, 0.01)]
    mixture = simulate.steady(sources, 100, seed=3)
    result = timesep.separate(mixture.times, sources=sources, search=Search(name, published=published))
    assert timesep.metrics.error(mixture.truth, result.labels) <= 0.04


def test_exact_search_refuses_a_size_that_it_cannot_finish():
    sources = [Source(1.0, 0.01), Source(1.7, 0.01), Source(2.9, 0.01)]
    with pytest.raises(ValueError, match=r"exact search of 5000 events.*use the default search"):
        timesep.separate(simulate.steady(sources, 5000, seed=0).times, sources=sources, search="exact")


def test_a_start_with_no_jitter_and_no_events_does_no_harm():
    result = timesep.separate(np.arange(50.0), start=[Source(1, 0.01), Source(77, 0), Source(2.3, 0.1)])
    assert np.mean(result.labels == 0) > 0.9


@pytest.mark.parametrize("fit", ["em", "am"])
def test_the_best_of_several_starts_wins(fit):
    mixture = simulate.steady([Source(3.0, 0.03), Source(4.4, 0.03)], 300, seed=2)
    starts = [[Source(9.0, 0.1), Source(20.0, 0.1)], [Source(3.1, 0.15), Source(4.3, 0.15)]]
    result = timesep.separate(mixture.times, start=starts, fit=fit)
    assert sorted(source.mean for source in result.sources) == pytest.approx([3.0, 4.4], abs=0.02)
