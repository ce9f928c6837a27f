from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import _core, simulate, unmix
from timesep.song import ZhangWhite, ideal_images, sdr
from timesep.song._block import Block, transform
from timesep.song._evidence import band_orders
from timesep.song._paper import align_bins

WIENER = {"iterations": 1, "contrast": 1, "threads": 1, "progress": None}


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


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_an_e_step_is_that_of_angular_gaussians(channels):
    rng, sound = np.random.default_rng(0), white(channels, 600)
    spectrogram, x = transform(sound, 64, 4, 1), stft(sound, 64)
    roots = rng.normal(size=(2, 32, channels, 30)) + 1j * rng.normal(size=(2, 32, channels, 30))
    matrices = roots @ roots.conj().swapaxes(2, 3)
    matrices /= np.trace(matrices, axis1=2, axis2=3).real[..., None, None]
    packed = (np.tril(matrices.real) + np.tril(matrices.imag, -1).swapaxes(2, 3)).transpose(0, 2, 3, 1)
    presence, drift = np.ones((2, 4, spectrogram.frames)), np.zeros((2, channels))
    options = {"iterations": 1, "reach": 2, "finish": True, "threads": 1, "progress": None}
    masks = spectrogram.fit_singers(presence, drift, packed, **options)[-1]

    loaded = 0.98 * matrices + 0.02 * np.eye(channels) / channels
    forms = np.einsum("itf,kfij,jtf->ktf", x.conj(), np.linalg.inv(loaded), x).real
    densities = forms**-channels / np.linalg.det(loaded).real[:, None]
    np.testing.assert_allclose(masks, densities / densities.sum(axis=0), atol=2e-3)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_the_wiener_filter_undoes_a_mixture_whose_images_it_is_given(channels):
    sources = white(2, 16000)
    sources *= np.hanning(16000)
    gains = np.array([np.ones(channels), (-1.0) ** np.arange(channels)], np.float32)
    images = gains[:, :, None] * sources[:, None]
    spectrogram = transform(images.sum(axis=0), 1024, 4, 1)
    filtered = spectrogram.wiener_filter(images, np.zeros((2, channels)), **WIENER)
    assert sdr(filtered, images).min() > 25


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


def test_snaps_are_removed_and_song_is_not():
    tone = np.sin(2 * np.pi * 300 * np.arange(16000) / 8000)[:, None] + 0.01 * white(2, 16000).T
    snaps = np.zeros_like(tone)
    snaps[500::1000] = 20
    block = Block(tone + snaps, [0, 1], 8000, 8000, 1)
    block.remove_snaps()
    assert np.sum((block.restore(block.sound).T - tone) ** 2) < 0.1 * np.sum(snaps**2)


def test_a_band_in_which_two_singers_are_exchanged_is_put_right():
    turns = np.exp(2j * np.pi * np.outer([0.1, -0.15], np.arange(1024)))
    turns[:, 256:384] = turns[::-1, 256:384]
    sums = np.array([[np.ones(turns.shape), turns.imag], [turns.real, np.ones(turns.shape)]]).transpose(2, 0, 1, 3)
    orders = band_orders(np.array([sums, sums], np.float32), 128)
    assert np.flatnonzero(orders[0]).tolist() == list(range(256, 384))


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
