"""The checks of `timesep.testing` pass what is right, and catch what they are for."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import timesep
from timesep import simulate, testing

SCENE = simulate.with_features(
    simulate.steady([timesep.Source(1, 0.01), timesep.Source(1.7, 0.02)], 200, seed=0), seed=0
)


@given(testing.mixtures(min_sources=2, max_sources=4, min_events=5, max_events=50, with_features=True))
def test_mixtures_keep_their_bounds(mixture):
    assert 5 <= len(mixture.times) <= 50
    assert np.all(np.diff(mixture.times) >= 0)
    assert -1 <= mixture.truth.min() <= mixture.truth.max() < 4
    assert [len(values) for values in mixture.features.values()] == [len(mixture.times)] * 2


@given(testing.trains(min_events=30, max_miss=0))
def test_a_train_has_one_rhythm(times):
    gaps = np.diff(times)
    assert np.abs(np.log(gaps[1:] / gaps[:-1])).max() < 0.5


@given(testing.awkward_times() | testing.mixtures().map(lambda mixture: mixture.times), st.booleans())
def test_any_valid_times_give_a_well_formed_result(times, drifting):
    testing.check_separation(timesep.separate(times, model="drifting" if drifting else "auto"))


@pytest.mark.parametrize(
    ("check", "faulty"),
    [
        (testing.check_order, lambda times, features: np.arange(len(times)) % 2),
        (testing.check_unit, lambda times, features: np.cumsum(np.diff(times, prepend=times[0]) > 0.9)),
        (testing.check_origin, lambda times, features: times > 60),
        (testing.check_useless_feature, lambda times, features: list(features.values())[-1] > 0),
        (testing.check_turning, lambda times, features: np.where(features["bearing_deg"] < 180, 0, -1)),
    ],
)
def test_each_invariant_holds_for_separate_and_catches_its_fault(check, faulty):
    check(timesep.separate, SCENE)
    with pytest.raises(AssertionError, match="changed"):
        check(faulty, SCENE)


def test_a_result_that_depends_on_threads_is_caught():
    testing.check_threads(partial(timesep.separate, SCENE.times))
    result = timesep.separate(SCENE.times)
    with pytest.raises(AssertionError, match=r"2 threads, result\.parameters\.n_events"):
        testing.check_threads(lambda threads: replace(result, parameters=replace(result.parameters, n_events=threads)))


def test_a_stream_that_depends_on_its_chunks_is_caught():
    class Forgetful(timesep.Stream):
        def push(self, times, features=None, now=None):
            return super().push(np.r_[times[:1], times[:-1]], features)

    testing.check_chunking(timesep.Stream, SCENE)
    with pytest.raises(AssertionError, match="cut at"):
        testing.check_chunking(Forgetful, SCENE)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("labels", lambda labels: labels[1:], "shape"),
        ("labels", lambda labels: 1 - labels, "first event"),
        ("labels", lambda labels: np.r_[labels[:-1], 2], "2 records"),
        ("labels", lambda labels: np.r_[labels[:9], labels[:8:-1]], "shared"),
        ("confidence", lambda confidence: confidence * np.nan, "probability"),
        ("echo_of", lambda echo_of: np.r_[echo_of[:-1], 0], "echo has a source"),
    ],
)
def test_a_malformed_result_is_caught(name, spoil, message):
    result = timesep.separate(SCENE.times)
    spoilt = replace(result, **{name: spoil(getattr(result, name))})
    with pytest.raises(AssertionError, match=message):
        testing.check_separation(spoilt)


def test_outputs_that_do_not_add_up_are_caught():
    song = simulate.song(2, 6.0, fs=4000, seed=0)
    result = timesep.unmix(song.audio, song.fs, 2)
    testing.check_unmixing(result, song.audio)
    with pytest.raises(AssertionError, match="miss the input"):
        testing.check_unmixing(replace(result, residual=0 * result.residual), song.audio)
