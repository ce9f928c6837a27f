from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timesep import Source, Stream, metrics, separate, simulate, testing

SOURCES = [Source(1.0, 0.01), Source(1.7, 0.02), Source(2.9, 0.02)]


def pushed(stream, mixture, chunk, now=False):
    """What each push returns, and then the close."""
    finals = []
    for start in range(0, len(mixture.times), chunk):
        part = slice(start, start + chunk)
        features = {name: values[part] for name, values in mixture.features.items()}
        promise = mixture.times[min(start + chunk, len(mixture.times) - 1)] if now else None
        finals.append(stream.push(mixture.times[part], features, now=promise))
    return [*finals, stream.close()]


def joined(finals, name):
    return np.concatenate([getattr(final, name) for final in finals])


def with_silences(mixture):
    return simulate.Mixture(
        mixture.times + 500 * (np.arange(len(mixture.times)) // 700), mixture.truth, mixture.features
    )


SCENES = {
    "steady": simulate.steady(SOURCES, 20_000, miss=0.05, clutter=0.05, seed=0),
    "whales": with_silences(simulate.whales(2, 6000, seed=0)),
    "features": simulate.with_features(simulate.whales(3, 600, clutter=0.1, seed=0), seed=0),
    "echoes": with_silences(simulate.with_echoes(simulate.whales(2, 3000, seed=0), seed=0)),
}


@pytest.mark.parametrize(("chunk", "now"), [(7, True), (1000, False)])
@pytest.mark.parametrize("scene", SCENES)
def test_with_the_same_parameters_trains_equal_those_of_the_batch_call(scene, chunk, now):
    mixture = SCENES[scene]
    batch = separate(mixture.times, features=mixture.features)
    stream = Stream(parameters=batch.parameters)
    finals = pushed(stream, mixture, chunk, now)
    for name in ("times", "train_labels", "confidence", "echo_of"):
        assert np.array_equal(joined(finals, name), getattr(batch, name)), name
    waiting = np.minimum(chunk * np.arange(1, len(finals)), len(mixture.times)) - np.cumsum(
        [len(f) for f in finals[:-1]]
    )
    assert waiting.max() <= stream.delay[0]


@settings(max_examples=10)
@given(testing.mixtures(max_events=1200, with_features=True), st.integers(0, 100))
def test_chunks_change_nothing(mixture, seed):
    testing.check_chunking(Stream, mixture, seed=seed)
    testing.check_chunking(partial(Stream, sources=SOURCES), mixture, seed=seed)


def test_promises_of_time_change_nothing():
    plain, promised = (pushed(Stream(), SCENES["whales"], 10, now) for now in (False, True))
    assert np.array_equal(joined(plain, "train_labels"), joined(promised, "train_labels"))


@pytest.mark.parametrize("scene", SCENES)
def test_with_nothing_given_it_is_nearly_as_good_as_the_batch_call(scene):
    mixture = SCENES[scene]
    errors = [
        metrics.link_error(mixture.truth, labels, times=mixture.times, pause=10.0)
        for labels in (
            joined(pushed(Stream(), mixture, 500), "train_labels"),
            separate(mixture.times, features=mixture.features).train_labels,
        )
    ]
    assert errors[0] < errors[1] + 0.02


def test_it_follows_sources_that_come_and_go():
    first, second = simulate.steady(SOURCES[:2], 3000, seed=0), simulate.steady([Source(0.61, 0.01)], 1500, seed=0)
    times = np.r_[first.times, 1200 + second.times]
    order = np.argsort(times)
    mixture = simulate.Mixture(times[order], np.r_[first.truth, second.truth + 2][order])
    assert metrics.link_error(mixture.truth, joined(pushed(Stream(), mixture, 100), "train_labels")) < 0.07


def test_a_silence_makes_every_event_final():
    stream, times = Stream(), simulate.whales(1, 40, seed=0).times
    early = stream.push(times)
    late = stream.push([], now=times[-1] + 300)
    assert len(early) + len(late) == len(times)
    assert np.mean(late.train_labels == 0) > 0.9


def test_a_late_event_is_refused_and_the_stream_lives_on():
    mixture = simulate.steady(SOURCES, 600, seed=1)
    stream = Stream(sources=SOURCES)
    finals = [stream.push(mixture.times[:300])]
    for bad, message in [
        ([mixture.times[10], 1e6], "is late"),
        ([-5], "is late"),
        ([np.nan], "nan"),
        ([np.datetime64("2020")], "same kind"),
    ]:
        with pytest.raises(ValueError, match=message):
            stream.push(bad)
    with pytest.raises(ValueError, match="same ones every time"):
        stream.push([1e6], {"level": [1]})
    finals += [stream.push(mixture.times[300:][::-1]), stream.close()]
    assert np.array_equal(joined(finals, "times"), mixture.times)
    assert np.mean(joined(finals, "labels") == mixture.truth) > 0.95
    with pytest.raises(ValueError, match="closed"):
        stream.push([1e7])


def test_dates_and_an_empty_stream():
    assert len(Stream().close()) == 0
    dates = np.datetime64("2021-06-10") + (simulate.whales(1, 60, seed=0).times * 1e6).astype("timedelta64[us]")
    stream = Stream()
    assert np.array_equal(joined([stream.push(dates, now=dates[-1]), stream.close()], "times"), dates)
