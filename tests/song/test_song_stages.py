from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from timesep import _core, simulate, unmix
from timesep._audio import ArraySound
from timesep.song import ZhangWhite, ideal_images, sdr
from timesep.song._array import FRAME, is_compact, survey
from timesep.song._block import Block, transform
from timesep.song._classes import Classes
from timesep.song._nearby import nearby_agreement
from timesep.song._paper import align_bins
from timesep.song._quality import Weights, errors
from timesep.song._repeats import with_repeats
from timesep.song._short import network, share_out
from timesep.song._span import cut
from timesep.song._splice import Splicer

WIENER = {"iterations": 1, "contrast": 1, "compact": False, "threads": 1, "progress": None}


def stft(sound, frame):
    """(channels, frames, bins), as the core frames it."""
    hop = frame // 4
    padded = np.pad(sound, ((0, 0), (frame // 2, frame // 2 + -sound.shape[1] % hop)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, frame, axis=1)[:, ::hop]
    return np.fft.rfft(frames * np.hanning(frame + 1)[:-1])[..., :-1] / np.sqrt(0.375 * frame)


def white(channels, samples, seed=0):
    return np.random.default_rng(seed).normal(size=(channels, samples)).astype(np.float32)


@given(st.integers(1, 3), st.integers(1, 700), st.sampled_from([64, 256]))
def test_the_transform_is_numpys(channels, samples, frame):
    sound = white(channels, samples)
    power = np.sum(np.abs(stft(sound, frame)) ** 2, axis=0)
    np.testing.assert_allclose(transform(sound, frame, 4, 2).power(), power, rtol=1e-3, atol=1e-5)


@given(st.integers(100, 900), st.sampled_from([2, 4]))
def test_a_mask_of_ones_gives_the_sound_back(samples, overlap):
    sound = (np.sin(0.3 * np.arange(samples)) * np.hanning(samples) ** 2).astype(np.float32)[None]
    spectrogram = transform(sound, 64, overlap, 1)
    again = spectrogram.masked(np.ones((spectrogram.frames, spectrogram.bins)), threads=1)
    np.testing.assert_allclose(again[0], sound, atol=1e-4)


@given(st.integers(1, 11), st.integers(1, 5))
def test_gram_is_the_matrix_product(count, tiles):
    rows = white(count, 8 * tiles)
    np.testing.assert_allclose(_core.song_gram(rows, threads=2), rows @ rows.T, atol=1e-4)


def stokes(x, a, b):
    """(3, frames, bins)"""
    cross, first, second = 2 * x[a] * x[b].conj(), np.abs(x[a]) ** 2, np.abs(x[b]) ** 2
    return np.array([cross.real, cross.imag, first - second]) / (first + second)


def fit_once(spectrogram, patterns, kernels, compact):
    presence, drift = np.ones((3, 4, spectrogram.frames)), np.zeros((2, spectrogram.channels))
    options = {"iterations": 1, "reach": 2, "share": 1, "sharpness": 0.9, "background": -100, "rivalry": 0}
    options["plane_waves"] = False
    return spectrogram.fit_singers(
        presence, drift, patterns, kernels, compact=compact, masks=True, threads=1, progress=None, **options
    )


@given(st.sampled_from([2, 3, 5]), st.integers(0, 9))
def test_an_e_step_is_that_of_an_angular_gaussian_for_each_pair(channels, seed):
    sound, pairs = white(channels, 600, seed), _core.song_pairs(channels)
    patterns = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, len(pairs), 3, 32))
    spectrogram = transform(sound, 64, 4, 1)
    (*_, scores, masks), weights = fit_once(spectrogram, patterns, None, True), spectrogram.weights()

    x, logs = stft(sound, 64), 0
    for pair, (re, im, balance) in zip(pairs, 0.9 * patterns.transpose(1, 2, 0, 3), strict=True):
        matrices = np.array([[1 + balance, re + 1j * im], [re - 1j * im, 1 - balance]]).transpose(2, 3, 0, 1)
        forms = np.einsum("itf,kfij,jtf->ktf", x[[*pair]].conj(), np.linalg.inv(matrices), x[[*pair]]).real
        logs -= (2 * np.log(forms) + np.log(np.linalg.det(matrices).real[:, None])) * (channels - 1) / len(pairs)
    np.testing.assert_allclose(masks[:2], weights * softmax(weights * logs, axis=0), atol=2e-3)
    densities = logs + 2 * sum(np.log(np.sum(np.abs(x[[*pair]]) ** 2, axis=0)) for pair in pairs) * (
        channels - 1
    ) / len(pairs)
    np.testing.assert_allclose(scores.sum(axis=0), np.einsum("jtf,ktf->jk", masks[:2], densities), atol=0.05)


@given(st.integers(0, 9))
def test_on_a_wide_array_the_bins_on_either_side_move_the_pattern(seed):
    rng, sound = np.random.default_rng(seed), white(2, 600, seed)
    patterns, kernels = rng.uniform(-0.3, 0.3, (2, 1, 3, 32)), rng.uniform(-0.4, 0.4, (2, 1, 3, 3))
    masks = fit_once(transform(sound, 64, 4, 1), patterns, kernels, False)[-1]

    u, densities = stokes(stft(sound, 64), 1, 0), []
    for (pattern,), (kernel,) in zip(patterns, kernels, strict=True):
        change, centre = u - pattern[:, None], []
        for values, taps in ((change[0] + 1j * change[1], kernel[:, 0] + 1j * kernel[:, 1]), (change[2], kernel[:, 2])):
            sides = (k.conj() * np.roll(values, -j, 1) + k * np.roll(values, j, 1) for j, k in enumerate(taps, 2))
            centre.append(sum(sides) / (1 + 2 * np.abs(taps).sum()))
        r = pattern[:, None] + np.array([centre[0].real, centre[0].imag, centre[1]])
        r *= 0.9 / np.linalg.norm(r, axis=0).clip(1)
        densities.append((1 - np.sum(r * r, axis=0)) / (1 - np.sum(r * u, axis=0)) ** 2)
    np.testing.assert_allclose(masks[:2, :, 4:-4], (densities / np.sum(densities, axis=0))[..., 4:-4], atol=2e-3)


def learnt_phases(pairs, compact, plane_waves):
    """By singer and bin, how far the second channel lags, for singers whose (2, samples) sounds follow each other."""
    spectrogram = transform(np.hstack(pairs), 1024, 4, 1)
    turn = np.arange(spectrogram.frames) * len(pairs) // spectrogram.frames
    presence = np.vstack([turn == np.arange(len(pairs))[:, None], np.ones_like(turn)])[:, None].repeat(64, axis=1)
    options = {"reach": 2, "share": 1, "sharpness": 0.9, "background": -9, "rivalry": 0, "masks": False}
    options |= {"iterations": 2, "compact": compact, "plane_waves": plane_waves, "threads": 1, "progress": None}
    patterns = spectrogram.fit_singers(presence, np.zeros((len(pairs), 2)), None, None, **options)[2]
    return patterns[:, 0, 0] - 1j * patterns[:, 0, 1]


def turned(phase, seed=0):
    """White sound on two channels, of which the second lags by `phase` of the frequency in cycles per sample."""
    sound = white(1, 60000, seed)[0]
    return np.array([sound, np.fft.irfft(np.fft.rfft(sound) * np.exp(-1j * phase(np.fft.rfftfreq(60000))))])


CYCLES = np.arange(32, 480) / 1024


@pytest.mark.parametrize(("compact", "plane_waves"), [(False, False), (True, False), (True, True)])
def test_every_prior_learns_a_pure_delay(compact, plane_waves):
    [found] = learnt_phases([turned(lambda f: -2 * np.pi * f)], compact, plane_waves)
    np.testing.assert_allclose(found[32:-32], np.exp(-2j * np.pi * CYCLES), atol=0.05)


@pytest.mark.parametrize("mismatch", [0, 0.6, np.pi])
def test_plane_waves_keep_a_mismatch_of_the_channels_that_all_singers_share(mismatch):
    sounds = [turned(lambda f, delay=delay: 2 * np.pi * f * delay + mismatch, delay + 9) for delay in (-4, 3)]
    true = np.exp(1j * (2 * np.pi * CYCLES * [[-4], [3]] + mismatch))
    assert np.abs(np.angle(learnt_phases(sounds, True, True)[:, 32:-32] / true)).mean() < 0.15


def test_a_plane_wave_cannot_take_the_low_band_of_a_singer_in_another_direction():
    sounds = [turned(lambda f, delay=delay: 2 * np.pi * f * delay, delay + 9) for delay in (-4, -9, 7)]
    sounds.append(turned(lambda f: 2 * np.pi * f * np.where(f < 0.06, -4, 3)))
    own = np.exp(2j * np.pi * 3 * 35 / 1024)
    bent, plane = (np.angle((learnt_phases(sounds, True, flag)[3, 35] / own) ** 2) / 2 for flag in (False, True))
    assert abs(plane) < 0.3 < abs(bent)


@given(st.integers(10, 150), st.integers(-7000, 7000), st.lists(st.integers(-900, 900), min_size=5, max_size=5))
def test_shifted_blocks_are_spliced_back_into_the_sound(seconds, offset, steps):
    sound, pieces = ArraySound(white(1000 * seconds, 2), 1000), []
    splicer = Splicer(1, lambda images, _: pieces.append(images[0]))
    for span, shift in zip(cut(sound, 0, [1, 0]), offset + np.cumsum(steps), strict=False):
        moved = span.shifted({1: int(np.clip(shift, -8000, 8000))})
        splicer.add(moved, {0: moved.read()})
    np.testing.assert_allclose(np.concatenate(pieces), sound.samples, atol=1e-5)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_the_wiener_filter_undoes_a_mixture_whose_images_it_is_given(channels):
    sources = white(2, 16000)
    sources *= np.hanning(16000)
    gains = np.array([np.ones(channels), (-1.0) ** np.arange(channels)], np.float32)
    images = gains[:, :, None] * sources[:, None]
    spectrogram = transform(images.sum(axis=0), 1024, 4, 1)
    filtered = spectrogram.wiener_filter(images, np.zeros((2, channels)), **WIENER)
    assert sdr(filtered, images).min() > 25


def test_a_channel_that_stops_within_a_frame_does_not_upset_the_wiener_filter():
    images = np.array([[1, 1, 1], [1, -1, 0.5]], np.float32)[:, :, None] * white(2, 16000)[:, None]
    images[:, 2, 8100:] = 0
    filtered = transform(images.sum(axis=0), 1024, 4, 1).wiener_filter(images, np.zeros((2, 3)), **WIENER)
    around = np.s_[:, :2, 7600:8600]
    assert sdr(filtered[around], images[around]).min() > 12


def test_parts_of_a_swaying_singer_agree_in_nearby_frames_and_another_singer_does_not():
    rng, sound = np.random.default_rng(0), white(1, 24 * 2048)[0]
    one, other = (np.convolve(sound, rng.normal(size=100) / 10, "same") for _ in range(2))
    turns = np.arange(len(sound)) // 4096 % 3
    heard = np.array([sound, np.choose(turns, [one, np.roll(one, 1), other])], np.float32)
    spectrogram = transform(heard, 2048, 2, 1)
    presence = np.zeros((4, 128, spectrogram.frames), np.float32)
    for k in range(3):
        presence[k, :, 4 * k + 1 :: 12] = presence[k, :, 4 * k + 3 :: 12] = 1
    agreement = nearby_agreement(spectrogram, Classes(1.024, 2, False, presence, np.zeros((3, 2))))
    assert agreement[0, 1] > 0.8
    assert agreement[:2, 2].max() < 0.42


def bursts(starts):
    """Noise for a quarter of a second from each of `starts`, in 12 s at 2 kHz."""
    gate = np.zeros(24000, np.float32)
    for start in starts:
        gate[round(2000 * start) :][:500] = 1
    return white(1, 24000, len(starts))[0] * gate


def test_a_unit_goes_to_the_singer_at_whose_lag_the_other_hydrophone_heard_it():
    songs, lags = (bursts([1, 8]), bursts([3, 6, 10.5])), np.array([[0, 0.5], [0, -0.75]])
    images = np.array([[song, np.roll(song, round(2000 * lag))] for song, (_, lag) in zip(songs, lags, strict=True)])
    block = Block(images.sum(axis=0) + white(2, 24000) / 100, 2000, 2000, 1)
    undecided = np.array([block.sound / 2] * 2)
    assert sdr(share_out(block, undecided, lags, 1000, None), images / block.gains[:, None]).min() > 15


def three_noises():
    """Rough images of two singers and a background on three channels, their lags, and the mixture's spectrogram."""
    images = white(9, 2000).reshape(3, 3, -1)
    mixture = images.sum(axis=0) + white(3, 2000, 1)
    return images, np.array([[0, 20, -45.5], [0, -3, 1e6]]), mixture, transform(mixture, 64, 4, 1)


@pytest.mark.parametrize("contested", [0.2, 1])
def test_the_contested_cells_are_shared_out_by_the_formula_and_the_rest_stay(contested):
    images, lags, mixture, spectrogram = three_noises()
    places, cues = spectrogram.share_cues(images, lags, contested, threads=1)
    assert len(places) == pytest.approx(contested * 4 * spectrogram.frames * 3, abs=2)
    first, second, last = network()
    lower = (cues.transpose(1, 0, 3, 2) @ first[:-1] + first[-1]).clip(0)
    both = np.concatenate(np.broadcast_arrays(lower, lower.max(axis=0)), axis=3)
    claims, keeps = np.moveaxis((both @ second[:-1] + second[-1]).clip(0) @ last[:-1] + last[-1], 3, 0)

    tiles, frames, channels = np.unravel_index(places[:, None], (4, spectrogram.frames, 3))
    cells = ..., channels, frames, 8 * tiles + np.arange(8)
    x, y = stft(mixture, 64), np.array([stft(image, 64) for image in images])
    kept = 1.5 * expit(keeps) * y[cells]
    y[cells] = kept + softmax(claims, axis=0) * (x[cells] - kept.sum(axis=0))
    window = np.hanning(65)[:-1]
    pieces, total, cover = np.fft.irfft(y[:2], 64) * window * np.sqrt(24), np.zeros((2, 3, 2064)), np.zeros(2064)
    for t in range(spectrogram.frames):
        total[..., 16 * t :][..., :64] += pieces[:, :, t]
        cover[16 * t :][:64] += window**2
    found = spectrogram.share_out(images, lags, contested, first, second, last, threads=2, progress=None)
    np.testing.assert_allclose(found, total[..., 32:-32] / cover[32:-32], atol=1e-3)


def test_a_background_that_is_left_out_is_a_silent_one():
    images, lags, _, spectrogram = three_noises()
    images[2] = 0
    with_it, without = (spectrogram.share_cues(some, lags, 0.5, threads=1)[1] for some in (images, images[:2]))
    assert np.array_equal(with_it, without)


def test_the_error_of_an_exact_wiener_filter_is_known_without_the_truth():
    sources = white(6, 40000).reshape(3, 2, -1) * np.float32([2, 1, 0.5])[:, None, None]
    block = Block(sources.sum(axis=0), 2000, 2000, 1)
    images = np.float32([4 / 5.25, 1 / 5.25])[:, None, None] * block.sound
    true = np.sum((images - sources[:2] / block.gains[:, None]) ** 2, axis=(1, 2))
    assert errors(block, images, np.full((2, 2), -np.inf), Weights(1, 1, 1)) == pytest.approx(true, rel=0.03)


def test_the_core_refuses_wrong_sizes():
    sound, spectrogram = white(2, 500), transform(white(2, 500), 64, 4, 1)
    with pytest.raises(ValueError, match="frame is 100"):
        _core.Spectrogram(sound, np.zeros((2, 1)), frame=100, hop=25, bins=32, threads=1)
    with pytest.raises(ValueError, match="not finite"):
        transform(sound * np.inf, 64, 4, 1)
    with pytest.raises(ValueError, match="masks has 3 values"):
        spectrogram.masked(np.ones(3), threads=1)
    with pytest.raises(ValueError, match="images has 3 values"):
        spectrogram.wiener_filter(np.ones(3), np.zeros(2), **WIENER)
    with pytest.raises(ValueError, match="images has 3 values"):
        spectrogram.share_cues(np.ones(3), np.zeros(2), 1, threads=1)
    with pytest.raises(ValueError, match="lags has 3 values"):
        spectrogram.share_cues(sound, np.zeros(3), 1, threads=1)
    with pytest.raises(ValueError, match="a lag is not finite"):
        spectrogram.share_cues(sound, np.array([0, np.nan]), 1, threads=1)
    with pytest.raises(ValueError, match="the layers have 1, 1 and 1 weights"):
        spectrogram.share_out(sound, np.zeros(2), 1, *np.ones((3, 1)), threads=1, progress=None)


def test_snaps_are_removed_and_song_is_not():
    tone = np.sin(2 * np.pi * 300 * np.arange(16000) / 8000)[:, None] + 0.01 * white(2, 16000).T
    snaps = np.zeros_like(tone)
    snaps[500::1000] = 20
    block = Block((tone + snaps).T.copy(), 8000, 8000, 1)
    block.remove_snaps()
    assert np.sum((block.restore(block.sound).T - tone) ** 2) < 0.1 * np.sum(snaps**2)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_alignment_undoes_any_shuffle_of_the_bins(count):
    rng = np.random.default_rng(0)
    truth = np.eye(count)[rng.integers(count, size=200)].T + rng.random((64, count, 200))
    shuffles = rng.permuted(np.tile(np.arange(count), (64, 1)), axis=1)
    order = align_bins(np.take_along_axis(truth, shuffles[:, :, None], axis=1).astype(np.float32))
    assert len(np.unique(np.take_along_axis(shuffles, order, axis=1), axis=0)) == 1


def test_the_papers_method_separates_but_less_well_than_the_default_or_the_ideal_mask():
    sound = simulate.song(2, 30.0, fs=2000, spacing=30, seed=1)
    paper = unmix(sound.audio, sound.fs, 2, method="zhang-white")
    others = unmix(sound.audio, sound.fs, 2).images, ideal_images(sound.audio, sound.images, sound.fs)
    assert 5 < sdr(paper.images, sound.images).mean() < min(sdr(images, sound.images).mean() for images in others)
    assert np.isnan(paper.quality_db).all()


def test_the_noise_mask_drops_the_cells_under_its_multiple_of_the_median():
    spectrogram = transform(white(2, 2000), 64, 4, 1)
    posteriors = spectrogram.fit_lines(3, iterations=3, dirichlet=2, noise_median=1.5, threads=1, progress=None)
    power = spectrogram.power()
    np.testing.assert_allclose(
        posteriors.sum(axis=0), power >= 1.5 * np.sort(power, axis=0)[len(power) // 2], atol=1e-5
    )
    with pytest.raises(ValueError, match="noise_median is -1"):
        ZhangWhite(noise_median=-1)


@given(st.integers(0, 100))
def test_sdr_is_equation_19_under_the_best_pairing(seed):
    images, estimates = white(6, 40, seed).astype(float).reshape(2, 3, 20, 2)
    ratios = (
        np.sum(images**2, (1, 2)) / np.sum((estimates[[*p]] - images) ** 2, (1, 2)) for p in permutations(range(3))
    )
    assert sdr(estimates, images).sum() == pytest.approx(max(10 * np.log10(ratio).sum() for ratio in ratios))


def test_the_simulator_keeps_its_noise_level_and_its_delays():
    click = np.zeros(16 * 2000)
    click[6 * 2000] = 1
    sound = simulate.song([click], 10.0, fs=2000, snr_db=12, water_depth=1000, seed=0)
    clean = sound.images[0]
    assert 20 * np.log10(clean.std() / (sound.audio - clean).std()) == pytest.approx(12, abs=0.1)
    assert np.diff(np.abs(clean).argmax(axis=0)) / 2000 == pytest.approx(sound.delays[0, 1], abs=1e-3)


def test_a_seed_keeps_its_songs_and_places_in_a_sea_that_barely_moves():
    still, moving = (simulate.song(1, 4.0, fs=2000, sway=sway, wave_height=sway, seed=0) for sway in (0, 1e-4))
    assert sdr(moving.images / moving.images.std(), still.images / still.images.std()) > 25


def test_a_simulated_clock_is_ahead_by_its_offset_and_gains_at_its_rate():
    clicks = np.zeros(60 * 2000)
    clicks[[10 * 2000, 30 * 2000]] = 1
    place = {"hydrophones": [(0, 0, 500)] * 2, "water_depth": 1000}
    image = simulate.song([clicks], 30.0, fs=2000, clock_offset=1.5, clock_ppm=500, seed=0, **place).images[0]
    times = np.array([np.abs(half).argmax(axis=0) for half in np.split(image, 2)]) / 2000 + [[0], [15]]
    assert times[:, 1] - times[:, 0] == pytest.approx(1.5 + 5e-4 * times[:, 1], abs=1e-3)


def test_a_simulated_vector_sensor_points_at_its_singer():
    where = {"hydrophones": [(0, 0, 50)], "places": [(300, -600, 20)]}
    pressure, east, north = simulate.song(1, 4.0, fs=2000, vector=True, seed=0, **where).images[0].T
    assert np.arctan2(pressure @ north, pressure @ east) == pytest.approx(np.arctan2(-600, 300), abs=1e-3)


def test_a_band_that_a_unit_has_only_once_is_doubted_and_one_that_it_repeats_is_not():
    presence = np.zeros((2, 128, 40), np.float32)
    presence[0, 20, ::10] = presence[0, 40, ::10] = presence[0, 90, 20] = 1
    found = with_repeats(Classes(1.024, 4, False, presence, np.zeros((1, 2)))).presence
    assert found[0, 90, 20] < 0.5
    assert found[0, 20, ::10] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("spacing", "compact"), [(3, True), (300, False)])
def test_a_frame_is_told_from_a_wide_array_even_among_echoes(spacing, compact):
    sound = simulate.song(3, 20.0, fs=2000, channels=3, spacing=spacing, reverberation=1.5, seed=0)
    block = Block(sound.audio.T.copy(), 2000, 2000, 1)
    assert is_compact(block, *survey(block, FRAME)) == compact
