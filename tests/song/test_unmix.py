import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timesep import simulate, unmix
from timesep.song import sdr

FS = 2000  # A quarter of the work of 8 kHz, through the same code.
FRAME = ((0, 0, 49), (1.2, 0, 50), (-0.6, 1, 50), (-0.6, -1, 50))


@cache
def scene(singers=2, duration=20.0, **options):
    return simulate.song(singers, duration, **{"fs": FS, "seed": 1, **options})


@cache
def result(singers=2, duration=20.0, **options):
    sound = scene(singers, duration, **options)
    return unmix(sound.audio, sound.fs)


def test_three_singers_on_two_hydrophones_are_counted_separated_and_placed():
    sound, found = scene(3, 30.0, fs=8000), result(3, 30.0, fs=8000)
    assert found.n_sources == 3
    assert sdr(found.images, sound.images).min() > 9
    assert found.delays[:, 1] == pytest.approx(np.sort(sound.delays[:, 1]), abs=0.025)


@pytest.mark.parametrize(
    ("singers", "options", "least_db"),
    [
        (1, {}, 25),
        (2, {"snr_db": 0}, 6),
        (2, {"drift": 0.15}, 9),
        (2, {"distance": 4000}, 8),
        (2, {"spacing": 30}, 10),
        (2, {"spacing": 1200, "distance": 2000}, 5),
        (3, {"channels": 4}, 8),
        (3, {"channels": 8}, 8),
        (3, {"hydrophones": FRAME}, 10),
        (3, {"vector": True}, 14),
        (2, {"wave_height": 1.0}, 10),
        (2, {"drift": 0.5, "sway": 0.05}, 10),
        (1, {"drift": 0.5, "sway": 0.05}, 25),
        (2, {"spacing": 2000, "distance": 2500}, 5),
    ],
)
def test_hard_scenes(singers, options, least_db):
    found = result(singers, 30.0, **options)
    assert found.n_sources == singers
    assert sdr(found.images, scene(singers, 30.0, **options).images).mean() > least_db


@pytest.mark.parametrize("clock_ppm", [0, 50])
def test_singers_that_are_mirrored_about_a_pair_are_two(clock_ppm):
    options = {"places": ((300, 400, 25), (330, -450, 40)), "clock_ppm": clock_ppm, "fs": 8000}
    found = result(2, 30.0, **options)
    assert found.n_sources == 2
    assert sdr(found.images, scene(2, 30.0, **options).images).min() > 9


def very_wide_mirror():
    places = ((1500, 1800, 25), (1560, -1950, 40), (-2200, 900, 20))
    options = {"places": places, "spacing": 2000, "water_depth": 60, "level_spread_db": 3, "fs": 8000}
    return scene(3, 30.0, **options), result(3, 30.0, **options)


def test_singers_that_are_mirrored_about_a_very_wide_pair_are_two_and_a_third_far_from_them_is_kept():
    sound, found = very_wide_mirror()
    assert found.n_sources == 3
    assert found.delays[:, 1] == pytest.approx(np.sort(sound.delays[:, 1]), abs=0.025)


@pytest.mark.xfail(strict=True, reason="Their units collide in frames of 4 s, even if EM starts from the true singers.")
def test_singers_that_are_mirrored_about_a_very_wide_pair_come_apart():
    sound, found = very_wide_mirror()
    assert sdr(found.images, sound.images).min() > 5


def test_a_chorus_feeds_the_residual_and_gets_no_trusted_output():
    sound, found = scene(2, 30.0, chorus_db=-12), result(2, 30.0, chorus_db=-12)
    chorus = sound.audio - sound.images.sum(axis=0)
    assert np.sum(found.quality_db >= 6) == 2
    assert sdr(found.images, sound.images).min() > 8
    assert np.sum(found.residual * chorus) > np.sum(chorus**2) / 4


def test_the_faintest_singer_in_a_rough_sea_is_clear_and_rated_so():
    options = {"wave_height": 0.5, "reverberation": 1.5, "drift": 0.15, "chorus_db": -15, "snr_db": 20}
    options |= {"channels": 3, "level_spread_db": 10, "seed": 3}
    found = result(3, 30.0, **options)
    faintest = sdr(found.images, scene(3, 30.0, **options).images).min()
    assert faintest > 8
    assert found.quality_db.min() == pytest.approx(faintest, abs=1)


def test_quality_follows_the_true_ratio():
    cases = [(1, {}), (2, {"snr_db": 0}), (2, {"distance": 4000}), (2, {"spacing": 30}), (3, {"channels": 4})]
    true = [sdr(result(k, 30.0, **options).images, scene(k, 30.0, **options).images).mean() for k, options in cases]
    told = [result(k, 30.0, **options).quality_db.mean() for k, options in cases]
    assert np.corrcoef(told, true)[0, 1] > 0.9
    assert np.mean(np.abs(np.subtract(told, true))) < 4


@settings(max_examples=5)
@given(st.floats(-100, 100), st.floats(0.1, 10))
def test_gain_changes_nothing_else(exponent, balance):
    gains = 10**exponent * np.array([1, -balance])
    found = unmix(scene().audio * gains, FS)
    assert sdr(found.images / gains, result().images).min() > 30
    assert found.quality_db == pytest.approx(result().quality_db, abs=0.5)


@settings(max_examples=4)
@given(st.permutations(range(3)))
def test_channel_order_changes_nothing_else(order):
    found = unmix(scene(channels=3).audio[:, order], FS)
    assert sdr(found.images, result(channels=3).images[:, :, order]).min() > 100


@settings(max_examples=3)
@given(st.integers(1, 7))
def test_thread_count_changes_no_bit(threads):
    found = unmix(scene().audio, FS, threads=threads)
    assert np.array_equal(found.images, result().images)
    assert np.array_equal(found.quality_db, result().quality_db)


@settings(max_examples=8)
@given(
    st.sampled_from([1000, 2000, 2205, 3001.5]),
    st.floats(5.01, 9),
    st.sampled_from([np.float32, np.float64, np.int16]),
    st.sampled_from(["auto", "zhang-white"]),
)
def test_singers_and_residual_add_up_to_the_input(fs, seconds, dtype, method):
    audio = (scene().audio[: int(seconds * fs)] * 20000 + 300).astype(dtype)
    found = unmix(audio, fs, 2, method=method)
    assert found.images.shape == (2, *audio.shape)
    np.testing.assert_allclose(found.images.sum(axis=0) + found.residual, audio, atol=0.01)


def test_a_high_rate_keeps_the_harmonics_above_the_band_that_is_searched():
    sound = scene(2, 12.0, fs=22050)
    found = unmix(sound.audio, sound.fs, 2)
    assert sdr(found.images, sound.images).min() > 10
    high = np.fft.rfftfreq(len(sound.audio), 1 / sound.fs)
    kept, true = (np.fft.rfft(x.sum(axis=0)[:, 0])[(high > 4200) & (high < 7500)] for x in (found.images, sound.images))
    assert np.linalg.norm(kept - true) < 0.5 * np.linalg.norm(true)


def test_calls_from_several_threads_agree_and_results_pickle():
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda _: unmix(scene().audio, FS), range(2)):
            assert np.array_equal(pickle.loads(pickle.dumps(found)).images, result().images)


def test_progress_rises_to_one_and_can_stop_the_call():
    shares = []
    unmix(scene().audio, FS, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unmix(scene().audio, FS, progress=stop)


def noises():
    rng = np.random.default_rng(0)
    white, time = rng.normal(size=(20 * FS, 2)), np.arange(20 * FS)[:, None] / FS
    return {
        "silence": 0 * white,
        "offset": 0 * white + 0.25,
        "white": white,
        "shrimp": simulate.song(0, 20.0, seed=0, fs=FS).audio,
        "gusts": white * np.exp(2 * np.sin(time)),
        "shared": white[:, :1] + 0.3 * rng.normal(size=white.shape),
        "hum": white + 30 * np.sin(2 * np.pi * 50 * time) + 9 * np.sin(2 * np.pi * 150 * time),
    }


@pytest.mark.parametrize("kind", noises())
def test_silence_and_noise_give_no_singers(kind):
    audio = noises()[kind]
    found = unmix(audio, FS)
    assert found.images.shape == (0, *audio.shape)
    assert np.array_equal(found.residual, audio)


@pytest.mark.parametrize("method", ["auto", "zhang-white"])
def test_a_given_count_does_not_conjure_singers_from_noise(method):
    with pytest.warns(UserWarning, match="singers heard is 0"):
        assert unmix(noises()["white"], FS, 2, method=method).n_sources == 0


def test_dead_and_copied_channels_are_named_and_left_out():
    sound = scene(1)
    first, second = sound.audio.T
    audio = np.column_stack([first, first, second, 0 * first])
    audio[: 2 * FS] = 0
    with pytest.warns(UserWarning, match="channel 2 copies channel 1; channel 4 is dead"):
        found = unmix(audio, FS)
    assert found.images.shape == (1, *audio.shape)
    assert sdr(found.images[:, 2 * FS :, [0, 2]], sound.images[:, 2 * FS :]) > 20
    assert not found.images[:, :, [1, 3]].any()
    assert np.isnan(found.delays[0]).tolist() == [False, True, False, True]


def test_a_copy_with_dither_is_left_out():
    first, second = scene().audio.T
    copy = 0.5 * first + np.random.default_rng(0).normal(0, 1e-3, len(first))
    with pytest.warns(UserWarning, match="channel 3 copies channel 1, but for a steady noise"):
        found = unmix(np.column_stack([first, second, copy]), FS)
    assert sdr(found.images[:, :, :2], result().images).min() > 40


@pytest.mark.parametrize("dither", [0, 1e-5])
@pytest.mark.parametrize(("channels", "stopped"), [(2, 1), (3, 0), (3, 1), (3, 2)])
def test_a_channel_that_stops_adds_no_singer(channels, stopped, dither):
    sound = scene(2, 30.0, channels=channels)
    audio, images = sound.audio.copy(), sound.images.copy()
    audio[20 * FS :, stopped] = np.random.default_rng(0).normal(0, dither, 10 * FS)
    images[:, 20 * FS :, stopped] = 0
    found = unmix(audio, FS)
    assert found.n_sources == 2
    assert sdr(found.images, images).min() > (4 if channels == 2 else 10)


def test_the_true_count_gives_what_counting_gives():
    assert np.array_equal(unmix(scene().audio, FS, 2).images, result().images)


@pytest.mark.parametrize(("offset", "seconds"), [(-2.5, 30.0), (55, 140.0)])
def test_clocks_are_found_and_the_outputs_stay_on_them(offset, seconds):
    sound = scene(2, seconds, clock_offset=offset, clock_ppm=60)
    with warnings.catch_warnings(action="ignore"):  # Of the ends, where one channel is alone.
        found = unmix(sound.audio, FS)
    assert found.offsets == pytest.approx([0, offset], abs=0.2)
    assert found.clock_ppm == pytest.approx([0, 60], abs=5)
    assert found.delays[:, 1] == pytest.approx(np.sort(sound.delays[:, 1]), abs=0.03)
    both = slice(round(abs(offset) * FS), round((seconds - abs(offset)) * FS))
    assert sdr(found.images[:, both], sound.images[:, both]).min() > 10


def test_song_that_the_channels_do_not_share_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"there is song, but .* do not hear the same song at any offset"):
        unmix(np.column_stack([scene().audio[:, 0], scene(seed=2).audio[:, 1]]), FS)


def test_a_channel_from_elsewhere_is_named_and_left_in_the_residual():
    with pytest.warns(UserWarning, match="channel 3 does not hear the same song"):
        found = unmix(np.column_stack([scene().audio, scene(seed=2).audio[:, 1]]), FS)
    assert sdr(found.images[:, :, :2], scene().images).min() > 10
    assert not found.images[:, :, 2].any()


@pytest.mark.filterwarnings("ignore:channel 2")
@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda x: x[:, 0], {}, "one channel; singers are told apart"),
        (lambda x: x[:, [0, 0]], {}, "only channel 1 .* two or more"),
        (lambda x: x[: 2 * FS], {}, "lasts 2 s, too short"),
        (lambda x: x[:0], {}, "too short"),
        (lambda x: x.T, {}, r"audio\.T"),
        (lambda x: np.where(np.arange(len(x))[:, None] == 777, np.nan, x), {}, "sample 777 of channel 1 is nan"),
        (lambda x: np.random.default_rng(0).normal(size=(6 * FS, 17)), {}, "at most 16"),
        (lambda x: x, {"fs": None}, "fs is missing"),
        (lambda x: x, {"n_sources": 0}, "n_sources is 0"),
        (lambda x: x, {"n_sources": 9}, "from 1 to 8"),
        (lambda x: x, {"method": "ica"}, "method is 'ica'"),
        (lambda x: x, {"method": "zhang-white"}, "cannot count"),
    ],
)
def test_mistakes_are_named(spoil, options, message):
    with pytest.raises(ValueError, match=message):
        unmix(spoil(scene().audio), **{"fs": FS, **options})
