from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from timesep import Source, metrics, rhythm, separate, simulate, testing
from timesep.rhythm._starts import _highest_sets

SOURCES = [Source(13.0, 0.1), Source(21.7, 0.1), Source(31.1, 0.1)]
MEANS = [source.mean for source in SOURCES]
DEINTERLEAVERS = [rhythm.cdif, rhythm.sdif, rhythm.hough]
METHODS = {
    "sequential": lambda times: rhythm.sequential_search(times, 3),
    "expected": lambda times: rhythm.histogram_sources(times, 3, longest=35),
    "highest": lambda times: rhythm.histogram_sources(times, 3, longest=35, peaks="highest"),
    "autocorrelation": lambda times: rhythm.autocorrelation_sources(rhythm.histogram(times)),
    "segments": lambda times: [start for each in rhythm.segments(rhythm.pri_map(times)) for start in each.starts],
    **{method.__name__: lambda times, m=method: list(filter(None, [m(times).sources])) for method in DEINTERLEAVERS},
}


def means_of(sources):
    return sorted(source.mean for source in sources)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_starts_separate_at_the_truth(method):
    mixture = simulate.steady(SOURCES, 600, seed=1)
    result = separate(mixture.times, start=METHODS[method](mixture.times))
    assert means_of(result.sources) == pytest.approx(MEANS, abs=0.05)
    assert metrics.error(mixture.truth, result.labels) < 0.03


@pytest.mark.parametrize("method", METHODS)
def test_no_rhythm_gives_no_sources(method):
    poisson = np.cumsum(np.random.default_rng(2).exponential(5, 1000))
    assert [METHODS[method](times) for times in (poisson, [], [1.0, 2.0], [3.0] * 50)] == [[]] * 4


@pytest.mark.parametrize("method", DEINTERLEAVERS)
def test_deinterleavers_cope_with_misses_clutter_and_disorder(method):
    mixture = simulate.steady(SOURCES, 1500, miss=0.1, clutter=0.05, seed=3)
    order = np.random.default_rng(0).permutation(1500)
    found = method(mixture.times[order] + 1e6)
    assert metrics.error(mixture.truth[order], found.labels) < 0.05
    assert means_of(found.sources) == pytest.approx(MEANS, abs=0.05)
    for label, source in enumerate(found.sources):
        own = mixture.times[order][found.labels == label] + 1e6
        assert (source.start, source.end, source.count) == pytest.approx((own.min(), own.max(), len(own)), abs=1e-6)
        assert (source.std, source.miss) == pytest.approx((0.1, 0.1), abs=0.05)


@pytest.mark.parametrize("method", DEINTERLEAVERS)
def test_deinterleavers_part_exact_trains_whose_intervals_are_multiples(method):
    times = np.r_[np.arange(0, 300, 1.0), np.arange(0.37, 300, 2.0)]
    assert metrics.error(np.repeat([0, 1], [300, 150]), method(times).labels) == 0


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_deinterleavers_do_not_depend_on_the_unit(unit):
    times = simulate.steady(SOURCES, 600, seed=7).times
    assert (rhythm.sdif(times * unit).labels == rhythm.sdif(times).labels).all()


def test_a_long_poisson_record_has_no_segments():
    assert rhythm.segments(rhythm.pri_map(np.cumsum(np.random.default_rng(0).exponential(1, 300_000)))) == []


@pytest.mark.parametrize("method", [rhythm.cdif, rhythm.sdif, rhythm.histogram])
def test_threads_change_nothing(method):
    testing.check_threads(partial(method, simulate.steady(SOURCES, 4000, seed=8).times))


def test_sequence_search_labels_by_the_given_sources():
    mixture = simulate.steady(SOURCES, 1000, miss=0.05, seed=4)
    assert np.mean(rhythm.sequence_search(mixture.times, SOURCES[::-1]).labels == 2 - mixture.truth) > 0.93


def test_sequential_search_ranks_as_in_the_thesis_example():
    times = [0, 1.77, 10.02, 20.17, 30.10, 31.75, 40.2, 50.29, 60.30, 61.74]
    starts = rhythm.sequential_search(times, 2, longest=100, jitter=0.1, tolerance=1)
    assert [source.mean for source in starts[0]] == pytest.approx([10.02, 29.98])
    assert len(starts) == 6


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_sequential_search_does_not_depend_on_the_unit(unit):
    times = simulate.steady(SOURCES, 100, seed=5).times
    plain, scaled = (rhythm.sequential_search(times * u, 3, longest=35 * u, jitter=0.1 * u) for u in (1, unit))
    assert np.concatenate([means_of(s) for s in scaled]) / unit == pytest.approx(
        np.concatenate([*map(means_of, plain)])
    )


@given(st.lists(st.integers(0, 50), min_size=4, max_size=9), st.integers(1, 4))
def test_highest_sets_are_the_best_of_all_combinations(heights, count):
    heights.sort(reverse=True)
    best = sorted(map(sum, combinations(heights, count)), reverse=True)[: 3 * count]
    assert [sum(heights[i] for i in each) for each in _highest_sets(heights, count)] == best


def test_too_few_peaks_are_combined_with_replacement():
    (start,) = rhythm.histogram_sources(np.arange(100.0), 2, longest=1.5, bin_width=0.125)
    assert means_of(start) == [1.0, 1.0]


@pytest.mark.parametrize(("count", "std"), [(1, 0.05), (2, 0.03), (3, 0.02)])
def test_a_peak_gives_back_the_sources_that_would_make_it(count, std):
    height = count * 99.5 * (2 * norm.cdf(0.05 / std) - 1)
    *fewer, match = rhythm.peak_sources(height, 1.0, 0.1, 100.0)
    assert [len(each) for each in fewer] == [count - 1] * (count > 1)
    assert len(match) == count
    assert match[0].std == pytest.approx(std, rel=0.03)


def test_a_low_peak_is_no_source():
    assert rhythm.peak_sources(5.0, 1.0, 0.1, 100.0) == []


def test_segments_follow_sources_that_come_and_go():
    times = np.r_[np.arange(0, 200, 0.7), np.arange(100.2, 200, 1.1), np.arange(230, 400, 1.5)]
    found = rhythm.pri_map(times, shortest=0.5, longest=2, bin_width=0.1, overlap=1, periods=20, step=1, phase="fixed")
    joined, apart = (rhythm.segments(found, false_alarm=0.01, partial=partial) for partial in (True, False))
    assert [np.round(means_of(each.starts[0]), 1).tolist() for each in joined] == [[0.7, 1.1], [1.5]]
    assert [each.start for each in joined] == pytest.approx([0, 230], abs=15)
    assert [np.round(means_of(each.starts[0]), 1).tolist() for each in apart] == [[0.7], [0.7, 1.1], [1.5]]


def test_hough_votes_are_the_events_folded_at_each_interval():
    times = simulate.steady([Source(5.0, 0.01), Source(5.7, 0.01)], 100, seed=6).times
    found = rhythm.hough_transform(times, shortest=4, longest=7, periods=20, phases=16)
    for interval, votes in zip(found.intervals, found.votes, strict=True):
        turns = (times - times[0]) / interval
        assert (votes == np.histogram(turns[turns < 20] % 1, 16, (0, 1))[0]).all()
    assert set(found.intervals[found.votes.max(axis=1) >= 18].round(1)) == {5.0, 5.7}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: rhythm.histogram_sources(t, 9), "peaks='highest'"),
        (lambda t: rhythm.histogram_sources(t, 0), "n_sources is 0"),
        (lambda t: rhythm.sequential_search(t, longest=1e6, jitter=1), "limit is 3,000"),
        (lambda t: rhythm.cdif(t, jitter=-1), "jitter is -1"),
        (lambda t: rhythm.sdif(t, jitter=1e-9), "at most 1000000 fit"),
        (lambda t: rhythm.hough_transform(t, periods=10_000, phases=10_000), "fit"),
        (lambda t: rhythm.sequence_search(t, [1.0]), "give a Source"),
        (rhythm.segments, "rhythm.pri_map"),
        (rhythm.autocorrelation_sources, "rhythm.histogram"),
        (lambda t: rhythm.peak_sources(1, 1, 1, 1, std_range=(2, 1)), "std_range"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(5000.0))
