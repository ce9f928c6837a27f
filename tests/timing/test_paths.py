"""Sources as paths, against references too simple to be wrong."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from timesep import metrics, separate, testing

seeds = st.integers(0, 2**32)


def train(rng, start, end):
    """Clicks about a second apart, whose interval wanders a little."""
    intervals = rng.uniform(0.7, 1.3) * np.exp(np.cumsum(rng.normal(0, 0.004, 400)) + rng.normal(0, 0.008, 400))
    times = start + rng.random() + np.cumsum(intervals)
    return times[times < end]


@settings(max_examples=25)
@given(seeds, st.lists(st.tuples(st.integers(0, 5), st.integers(1, 3)), min_size=1, max_size=4))
def test_with_times_alone_the_count_is_the_most_trains_at_one_time(seed, spans):
    rng = np.random.default_rng(seed)
    times = np.concatenate([train(rng, 60 * first, 60 * (first + length) - 15) for first, length in spans])
    at_once = max(sum(first <= minute < first + length for first, length in spans) for minute in range(8))
    assert separate(times, model="drifting").n_sources == at_once


def group(seed, slopes, rhythmic, silent):
    """Times, bearings, and the bearing of each true path at each time. Paths stay 30 degrees apart."""
    rng = np.random.default_rng(seed)
    own = [train(rng, 0, 240) if rhythmic else rng.uniform(0, 240, 150) for _ in slopes]
    own = [times[abs(times - rng.uniform(80, 160)) > 30 * silent] for times in own]
    times, truth = np.concatenate(own), np.repeat(np.arange(len(own)), list(map(len, own)))
    paths = rng.uniform(0, 360) + 80 * np.arange(len(own)) + np.outer(times, slopes)
    return times, (paths[np.arange(len(times)), truth] + rng.normal(0, 1, len(times))) % 360, paths


slopes = st.lists(st.sampled_from([0.0, -0.1, 0.05, 0.1]), min_size=1, max_size=4)
groups = st.tuples(seeds, slopes, st.booleans(), st.booleans())


@settings(max_examples=20)
@example((2, [0.0, 0.0], True, True))
@example((0, [0.1], False, True))
@given(groups)
def test_each_event_goes_to_the_nearest_true_path_if_paths_are_far_apart(drawn):
    times, bearings, paths = group(*drawn)
    nearest = np.abs((bearings[:, None] - paths + 180) % 360 - 180).argmin(axis=1)
    result = separate(times, features={"bearing_deg": bearings})
    assert result.n_sources == paths.shape[1]
    assert metrics.error(nearest, result.labels) <= 0.02


@settings(max_examples=8)
@given(groups, st.sampled_from([0.0, -1.0, -999.0]))
def test_a_placeholder_for_a_missing_bearing_is_as_good_as_nan(drawn, placeholder):
    times, bearings, _ = group(*drawn)
    lost = np.arange(len(times)) % 10 == 3
    written, plain = (
        separate(times, features={"bearing_deg": np.where(lost, v, bearings)}) for v in (placeholder, np.nan)
    )
    assert np.array_equal(written.labels, plain.labels)
    assert [source.features for source in written.sources] == [source.features for source in plain.sources]


@settings(max_examples=8)
@given(groups, st.floats(0, 360))
def test_turning_or_mirroring_all_bearings_or_giving_them_in_radians_changes_nothing(drawn, turn):
    times, bearings, _ = group(*drawn)
    labels = separate(times, features={"bearing_deg": bearings}).labels
    for features in ({"bearing_deg": (bearings + turn) % 360}, {"bearing_rad": np.radians(180 - bearings)}):
        assert metrics.error(labels, separate(times, features=features).labels) <= 0.005


def passed_twice(rng, lag_of):
    """Two animals that a ship passes. Most clicks come again, `lag_of` their bearing in radians later."""
    own = [train(rng, 0, 270) for _ in range(2)]
    times, truth = np.concatenate(own), np.repeat([0, 1], list(map(len, own)))
    bearings = np.arctan2(50, 90 + 90 * truth - times)
    again = rng.random(len(times)) < 0.8
    times, bearings = np.r_[times, (times + lag_of(bearings))[again]], np.r_[bearings, bearings[again]]
    features = {"bearing_deg": np.degrees(bearings) + rng.normal(0, 0.7, len(times))}
    return separate(times, features=features), np.r_[truth, truth[again]], np.arange(len(times)) >= len(truth)


@settings(max_examples=4)
@given(seeds, st.floats(0.005, 0.05))
def test_a_click_that_another_part_of_the_array_lists_again_has_its_source_and_no_train(seed, baseline):
    result, truth, again = passed_twice(np.random.default_rng(seed), lambda bearings: baseline * abs(np.cos(bearings)))
    testing.check_separation(result)
    assert metrics.error(truth, result.labels) <= 0.05
    assert np.mean(result.train_labels[again] < 0) > 0.9


@settings(max_examples=4)
@given(seeds, st.floats(0.005, 0.05), st.sampled_from([np.sin, np.ones_like]))
def test_a_reflection_from_a_passing_animal_stays_an_echo(seed, longest, shape):
    result, _, again = passed_twice(np.random.default_rng(seed), lambda bearings: longest * shape(bearings))
    assert np.mean(result.echo_of[again] >= 0) > 0.9


@settings(max_examples=4)
@given(seeds)
def test_an_echosounder_that_has_long_stopped_takes_no_later_events_from_its_direction(seed):
    rng = np.random.default_rng(seed)
    pings, calls = np.arange(600) + rng.normal(0, 1e-4, 600), rng.uniform(800, 1100, 100)
    times = np.r_[pings, calls, rng.uniform(0, 1100, 200)]
    bearings = np.r_[rng.normal(40, 1, 700), rng.uniform(0, 360, 200)]
    labels = separate(times, features={"bearing_deg": bearings}).labels
    assert metrics.error(np.repeat([0, 1], [600, 100]), labels[:700]) <= 0.02
