"""Times and options as users give them."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import Source, separate, simulate, testing
from timesep._clock import read_clock

MILLISECONDS = np.rint(simulate.whales(2, 90, seed=4).times * 1000).astype(np.int64)
DATES = np.datetime64("2021-06-10T00:30") + MILLISECONDS.astype("timedelta64[ms]")
FORMS = {
    "seconds": MILLISECONDS / 1000,
    "since 1970": MILLISECONDS / 1000 + 1.6e9,
    "days": MILLISECONDS / 86.4e6,
    "negative": MILLISECONDS - 10**15,
    "int32": MILLISECONDS.astype(np.int32),
    "float32": MILLISECONDS.astype(np.float32),
    "uint64": MILLISECONDS.astype(np.uint64) + np.uint64(2**63 - 40_000),
    "list": MILLISECONDS.tolist(),
    "column": MILLISECONDS[:, None],
    "series": pd.Series(MILLISECONDS, index=MILLISECONDS[::-1]),
    "nullable": pd.Series(MILLISECONDS, dtype="Int64"),
    "dates": DATES,
    "nanoseconds": DATES.astype("datetime64[ns]"),
    "durations": DATES - DATES[0],
    "zoned": pd.Series(DATES).dt.tz_localize("UTC").dt.tz_convert("Pacific/Honolulu"),
    "datetimes": DATES.astype(datetime.datetime).tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_times_gives_the_same_labels(form):
    expected = separate(MILLISECONDS)
    assert expected.n_sources == 2
    result = separate(FORMS[form])
    assert np.array_equal(result.labels, expected.labels)
    assert len(result.to_frame()) == len(MILLISECONDS)


def test_counts_of_dates_take_durations():
    result = separate(DATES)
    for width in (30, np.timedelta64(30, "s"), pd.Timedelta(seconds=30), datetime.timedelta(seconds=30)):
        assert np.array_equal(result.counts(width).best, separate(MILLISECONDS).counts(30_000).best)


@given(st.integers(0, 1000), st.sampled_from([1 / 48000, 1e-3, 1 / 360, 0.1]), st.sampled_from([0.0, 1e5]))
def test_the_tick_of_a_clock_is_found(seed, tick, origin):
    ticks = np.cumsum(np.random.default_rng(seed).integers(1, 300, 200))
    assert read_clock(origin + ticks * tick).step == pytest.approx(tick, rel=1e-3)


def test_a_long_pause_is_no_tick():
    times = np.cumsum(np.r_[np.random.default_rng(0).normal(1, 0.03, 100), 60, 1, 120])
    assert read_clock(times).step < 1e-9


@pytest.mark.parametrize("times", [[], [3.0], [3.0, 4.0], [3.0, 3.0]])
def test_fewer_than_three_events_succeed_with_no_sources(times):
    result = separate(times, features={"level": times})
    testing.check_separation(result)
    assert (result.n_sources, result.sources, result.trains) == (0, (), ())
    assert list(result.to_frame()) == ["time", "level", "source", "train", "confidence", "echo_of"]
    assert result.counts(1.0).best.sum() == 0


@given(testing.awkward_times())
def test_awkward_times_give_a_well_formed_result(times):
    testing.check_separation(separate(times))


def test_a_result_pickles():
    result = separate(MILLISECONDS, features={"level": np.sin(MILLISECONDS)})
    testing.check_same(result, pickle.loads(pickle.dumps(result)))


def test_a_result_does_not_change_with_the_callers_arrays():
    times, level = MILLISECONDS / 1000, np.ones(len(MILLISECONDS))
    result = separate(times, features={"level": level})
    times[:], level[:] = 0, 0
    assert (result.times[-1], result.features["level"][0]) == (MILLISECONDS[-1] / 1000, 1)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([0, np.nan, 2], {}, r"times\[1\] is nan; drop"),
        ([0, 1, np.inf], {}, r"times\[2\] is inf"),
        (np.array(["2020", "NaT"], "datetime64[s]"), {}, r"times\[1\] is NaT"),
        (pd.Series([1, None], dtype="Int64"), {}, r"times\[1\] is"),
        ([0, None], {}, r"times\[1\] is nan"),
        (np.zeros((3, 2)), {}, r"shape \(3, 2\)"),
        (3.0, {}, r"shape \(\)"),
        (["1", "2"], {}, "give numbers or dates"),
        ([-1.7e308, 1.7e308], {}, "too far to subtract"),
        ([0, 1], {"n_sources": -1}, "n_sources is -1"),
        ([0, 1], {"n_sources": 3}, "n_sources is 3; give a whole number from 0 to 2"),
        ([0, 1], {"n_sources": 1.5}, "n_sources is 1.5"),
        ([0, 1], {"n_sources": 2, "sources": [Source(1, 0.1)]}, "leave n_sources out"),
        ([0, 1], {"sources": [(1, 0.1)]}, "give a list such as"),
        ([0, 1], {"sources": [Source(-1, 0.1)]}, "mean -1"),
        ([0, 1], {"sources": [Source(1, np.nan)]}, "std nan"),
        ([0, 1], {"sources": [Source(1, 0.1, miss=2)]}, "miss is 2"),
        ([0, 1], {"sources": [], "start": []}, "give one of them"),
        ([0, 1], {"search": "best"}, "choose from beam, exact"),
        ([0, 1], {"model": "whale"}, "choose from auto"),
        ([0, 1], {"model": "drifting", "search": "exact"}, "for steady sources"),
        ([0, 1], {"threads": 0}, "threads is 0"),
        ([0, 1], {"features": {"a": [1]}}, r"feature 'a' has shape \(1,\)"),
        ([0, 1], {"features": {"a": ["x", "y"]}}, "not numeric"),
        ([0, 1], {"features": {"a": [1, np.inf]}}, "infinite at event 1"),
        ([0, 1], {"features": [1, 2]}, "give a mapping"),
        ([0, 1], {"log_odds": [1, np.nan]}, "log_odds holds NaN"),
    ],
)
def test_bad_input_names_the_value_and_the_remedy(times, options, message):
    with pytest.raises(ValueError, match=message):
        separate(times, **options)


@pytest.mark.parametrize("width", [0, -1, np.nan, "1s", [2, 1], 1e-12])
def test_a_bad_bin_width_is_refused(width):
    with pytest.raises(ValueError, match="bin_width"):
        separate(MILLISECONDS).counts(width)
