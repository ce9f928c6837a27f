import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import Source, _core, rhythm, simulate

ticks = st.lists(st.integers(0, 400), min_size=6, max_size=40, unique=True)


def direct_sum(times, found):
    """Each cell's pairs and value, one pair at a time."""
    pairs, values = np.zeros(found.pairs.shape, int), np.zeros(found.pairs.shape, complex)
    for row, (interval, width, window) in enumerate(zip(found.intervals, found.widths, found.windows, strict=True)):
        origin, previous = 0.0 if found.phase == "fixed" else None, None
        for index, later in enumerate(times):
            for earlier in times[:index]:
                if not interval - width / 2 <= later - earlier < interval + width / 2:
                    continue
                if found.phase == "restarted":
                    turns = 0 if origin is None else (later - origin) / interval
                    on_beat = round(turns) >= 2 and abs(turns - round(turns)) <= round(turns) * width / 2 / interval
                    if origin is None or earlier in (origin, previous) or on_beat:
                        origin = later
                    previous = later
                inside = (found.times - window / 2 <= later) & (later < found.times + window / 2)
                pairs[row] += inside
                values[row] += inside * np.exp(2j * np.pi * (later - origin) / interval)
    return pairs, values


@pytest.mark.parametrize("phase", ["fixed", "restarted"])
@given(ticks, st.sampled_from([{"bin_width": 0.37}, {"relative_width": 0.21}]), st.integers(1, 11), st.integers(1, 9))
def test_map_is_the_direct_sum(phase, ticks, bins, overlap, periods):
    times = np.sort(ticks) * np.e / 50
    times -= times[0]
    found = rhythm.pri_map(
        times, shortest=0.1, longest=2, overlap=overlap, periods=periods, step=0.5, phase=phase, **bins
    )
    pairs, values = direct_sum(times.tolist(), found)
    assert (found.pairs == pairs).all()
    assert (np.abs(found.values - values) <= 3e-6 * pairs + 1e-6).all()
    assert found.events.sum() == len(times)


@given(st.lists(st.integers(0, 60), max_size=30), st.integers(1, 4), st.integers(0, 3))
def test_levels_count_the_pairs_so_many_places_apart(ticks, first, more):
    times, intervals = np.sort(ticks) * 1.0, np.arange(1.0, 20)
    levels = {"first_level": first, "last_level": first + more}
    pairs, _ = _core.sum_pairs(times, intervals, np.ones(19), phase=_core.Phase.none, **levels)
    gaps = np.concatenate([times[level:] - times[:-level] for level in range(first, first + more + 1)])
    assert pairs.tolist() == [np.sum(gaps == interval) for interval in intervals]


@pytest.mark.parametrize("phase", ["fixed", "restarted"])
def test_histogram_is_the_map_with_one_window(phase):
    times = simulate.whales(2, 100, seed=1).times
    whole, counted = rhythm.pri_map(times, step=1000, phase=phase), rhythm.histogram(times, phase=phase)
    assert (whole.pairs[:, 0] == counted.pairs).all()
    assert (whole.values[:, 0] == counted.values).all()


def test_threads_order_and_dates_change_nothing():
    nanoseconds = np.rint(simulate.whales(3, 3000, seed=2).times * 1e9).astype(np.int64)
    nanoseconds -= nanoseconds[0]
    one = rhythm.pri_map(nanoseconds / 1e9, threads=1)
    dates = np.datetime64("2024-01-01", "ns") + np.random.default_rng(0).permutation(nanoseconds)
    for other in (rhythm.pri_map(nanoseconds / 1e9, threads=5), pickle.loads(pickle.dumps(rhythm.pri_map(dates)))):
        assert (other.values == one.values).all()
        assert (other.pairs == one.pairs).all()


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e5])
def test_default_grid_shows_each_source_and_no_multiple(unit):
    means = np.array([0.7, 1.13, 2.9]) * unit
    found = rhythm.pri_map(simulate.steady([Source(m, 0.005 * unit) for m in means], 2000, seed=3).times)
    lit = (found.strength > found.floor()).mean(axis=1)
    near = np.abs(found.intervals - means[:, None]) < found.widths
    assert all(lit[rows].max() > 0.9 for rows in near)
    assert lit[~near.any(axis=0)].max() < 0.4


def test_restarted_phase_survives_jitter_that_cancels_the_fixed_one():
    times = simulate.steady([Source(1.0, 0.05)], 20_000, seed=4).times
    bins = {"shortest": 1, "longest": 2, "bin_width": 0.25, "overlap": 1}
    restarted, fixed = (rhythm.histogram(times, phase=phase, **bins).strength for phase in ("restarted", "fixed"))
    assert restarted[0] > 0.9 * len(times)
    assert max(fixed[0], restarted[-1]) < 0.1 * len(times)


def test_bouts_do_not_stretch_the_range():
    times = simulate.steady([Source(0.8, 0.03)], 3000, seed=5).times
    assert rhythm.pri_map(times[times % 37 < 12]).intervals[-1] < 4


@pytest.mark.parametrize("times", [[], [1.0], [1.0, 2, 3, 4, 5], [7.0] * 100])
def test_too_few_events_give_an_empty_map(times):
    found = rhythm.pri_map(times)
    assert found.values.shape == found.floor().shape == (0, 0)
    assert rhythm.histogram(times).floor().shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 1e-9, "shortest": 1, "longest": 2, "bin_width": 0.5, "overlap": 1}, "or 3 by 6666666"),
        ({"bin_width": 1e-12}, "at most 1000000 fit"),
        ({"relative_width": 1e-300}, "at most 1000000 fit"),
        ({"step": 1e-320}, "longer step"),
        ({"shortest": 2, "longest": 1}, "shortest is 2"),
        ({"longest": np.inf}, "longest is inf"),
        ({"periods": 0}, "periods is 0"),
        ({"phase": "moving"}, "phase is 'moving'"),
        ({"bin_width": 1, "relative_width": 0.1}, "give one of them"),
    ],
)
def test_bad_settings_are_refused_with_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        rhythm.pri_map(np.arange(100.0), **options)


@pytest.mark.parametrize(
    ("times", "intervals", "message"),
    [([1, 0], [1, 2], "sort the times"), ([0, np.nan], [1, 2], "finite"), ([0, 1], [2, 1], "ascending")],
)
def test_core_checks_its_own_input(times, intervals, message):
    with pytest.raises(ValueError, match=message):
        _core.sum_pairs(times, intervals, [0.1, 0.1], phase=_core.Phase.fixed)


def test_progress_can_stop_a_long_map():
    def stop(share):
        assert 0 <= share < 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rhythm.histogram(np.arange(300_000.0), shortest=1, longest=1e5, bin_width=100, progress=stop)
