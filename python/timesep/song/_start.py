"""Starting values: guesses at who sings in which frame, more of them than there are singers.

Two kinds fail in different ways. The lags at which a frame's channels agree need no repeated sound and survive drift.
The likeness of two frames' cross-spectra tells apart singers whose lags overlap.
"""

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.song._block import Block, Floats
from timesep.song._classes import Classes

_RATES = np.linspace(-3e-4, 3e-4, 241)  # Up to 45 cm/s of change in the difference of two paths.
_LEAK = 0.05  # The share of a class's cells that is left to the other half. Guessed.
# These are fitted to simulated seas.
_REACH = (1 / 4, 3 / 8)  # The share of a frame within which lags are sought; and that on a very wide array.
_LAG_STEPS = (2, 4, 8)  # Distances between the bins from whose phases a local lag is read.
_PATCH_HZ, _PATCH_FRAMES = 100, 5  # About one harmonic of one unit.
_TINY = np.float32(1e-9)


def guess_activity(spectrogram: _core.Spectrogram, overlap: int, count: int, compact: bool, threads: int) -> Floats:
    """(2 count, frames): how much of each frame goes to each guess."""
    cross = [spectrogram.cross_spectra(channel, 0) for channel in range(1, spectrogram.channels)]
    kinds = [_by_likeness(cross, spectrogram.weights(), overlap, 2 * count if compact else count, threads)]
    if not compact:
        kinds.append(_by_lags(cross, count, _REACH[overlap > 2]))
    return np.asarray(np.concatenate([kind / (kind.sum(axis=0) + _TINY) for kind in kinds]) ** 2 + 1e-6)


def split_by_lag(block: Block, classes: Classes) -> Floats:
    """(classes, 2, tiles, frames): each class's patches whose lags are shorter than its usual, and those longer.

    A lag turns the cross-spectrum from bin to bin, however the sea moves. Patches count by their loudness, so this
    finds a singer with a narrow band, whose few cells every whole frame outvotes.
    """
    from scipy.ndimage import uniform_filter

    spectrogram, presence = classes.spectrogram(block), classes.presence.clip(0)
    tiled = spectrogram.frames, -1, _core.SONG_TILE
    turns = np.array(
        [
            np.einsum("tbj,tbj->bt", np.roll(cross, -step, axis=1).reshape(tiled), cross.conj().reshape(tiled))
            for cross in (spectrogram.cross_spectra(channel, 0) for channel in range(1, spectrogram.channels))
            for step in _LAG_STEPS
        ]
    )
    patch, halves = (round(_PATCH_HZ * classes.seconds / _core.SONG_TILE) | 1, _PATCH_FRAMES), []
    for amplitude, share in zip(presence[:-1], presence / (presence.sum(axis=0) + _TINY), strict=False):
        usual = np.einsum("jbt,bt->j", turns, amplitude)[:, None, None]
        weights = share * np.sqrt(amplitude)
        total = uniform_filter(weights, patch).clip(0)
        lags = uniform_filter((turns * (usual.conj() / (np.abs(usual) + _TINY))).imag * weights, (1, *patch))
        lags /= total + total.max() / 1000 + _TINY
        longer = 0.5 + (0.5 - _LEAK) * np.tanh(2 * _principal_component(lags, amplitude * np.sqrt(amplitude)))
        halves.append([1 - longer, longer])
    return np.array(halves, np.float32)


def split_by_frame(block: Block, classes: Classes) -> Floats:
    """(classes, 2, 1, frames): how each class's frames would be shared out if it were two singers.

    Singers that are mirrored about a pair have the same lags, and differ only in the phases of their rays. Those show
    once the other singers' cells and the drift are taken out.
    """
    spectrogram = classes.spectrogram(block)
    tiled = spectrogram.frames, -1, _core.SONG_TILE
    cross = [spectrogram.cross_spectra(channel, 0).reshape(tiled) for channel in range(1, spectrogram.channels)]
    weights, presence = spectrogram.weights().reshape(tiled), classes.presence.clip(0).swapaxes(1, 2)[..., None]
    bins = (np.arange(weights.shape[1]) + 0.5) * _core.SONG_TILE
    turns = (2 * np.pi / classes.overlap * np.outer(np.arange(spectrogram.frames), bins)).astype(np.float32)[..., None]
    halves = []
    for share, drift in zip(presence / (presence.sum(axis=0) + _TINY), classes.drift.tolist(), strict=False):
        still = [
            spectra * (share * (np.cos(rate * turns) + 1j * np.sin(rate * turns)))
            for spectra, rate in zip(cross, drift[1:], strict=True)
        ]
        rows = [spectra.reshape(spectrogram.frames, -1) for spectra in (weights * share, *still)]
        halves.append(_by_likeness(rows[1:], rows[0], classes.overlap, 2, block.threads) ** 2 + _TINY)
    return np.asarray(halves / np.sum(halves, axis=1, keepdims=True))[:, :, None]


def split_by_band(classes: Classes) -> Floats:
    """(classes, 2, tiles, 1): each class's lower and upper bands, which hold half of its energy each.

    A compact array hears all directions much alike at low frequencies, so a class can hold another singer's low band.
    """
    presence = classes.presence[:-1].clip(0)
    below = np.cumsum(np.einsum("kbt,kbt->kb", presence, presence), axis=1)
    lower = np.where(below < below[:, -1:] / 2, 1 - _LEAK, _LEAK).astype(np.float32)
    return np.stack([lower, 1 - lower], axis=1)[..., None]


def guess_drift(spectrogram: _core.Spectrogram, classes: Classes, threads: int) -> NDArray[np.float64]:
    """(classes, channels): the rate of change of delay that best explains how each class's cross-spectra turn.

    A delay that changes at rate r turns bin f by r · f cycles in a frame's length. So for each rate this sums the
    bands' spectra over time along a line. EM alone finds only the nearest such rate.
    """
    from scipy.fft import fft
    from scipy.ndimage import uniform_filter1d

    presence, overlap = classes.presence, classes.overlap
    bands, size = 32, 64 * overlap
    shares = uniform_filter1d(presence[:, : presence.shape[1] // 2], 5, axis=1).clip(0) + _TINY
    shares = (shares / shares.sum(axis=0))[:-1, :, None]
    centres = (np.arange(bands) + 0.5) * spectrogram.bins / 2 / bands
    turns = np.rint(-size / overlap * _RATES[:, None] * centres).astype(int) % size
    drift = np.zeros((len(classes), spectrogram.channels))
    for channel in range(1, spectrogram.channels):
        cross = spectrogram.cross_spectra(channel, 0)[:, : spectrogram.bins // 2 : 2].T
        cross = np.ascontiguousarray(cross).reshape(shares.shape[1], -1, spectrogram.frames)
        for k, share in enumerate(shares):
            parts = fft(cross * share, size, workers=threads or -1).view(np.float32).reshape(bands, -1, 2 * size)
            squares = np.einsum("bft,bft->bt", parts, parts)
            power = squares[:, ::2] + squares[:, 1::2]
            power -= power.mean(axis=1, keepdims=True)
            scores = power[np.arange(bands), turns].sum(axis=1)
            if scores.max() > 1.3 * scores[len(_RATES) // 2]:
                drift[k, channel] = _RATES[scores.argmax()]
    return drift


def _principal_component(values: Floats, weights: Floats) -> Floats:
    """Of (measures, tiles, frames) under (tiles, frames) `weights`, in standard deviations."""
    weights = weights / (weights.sum() + _TINY)
    values = values - np.einsum("jbt,bt->j", values, weights)[:, None, None]
    variances, axes = np.linalg.eigh(np.einsum("jbt,kbt->jk", values * weights, values))
    return np.asarray(np.einsum("j,jbt->bt", axes[:, -1], values) / np.sqrt(variances[-1] + _TINY))


def _by_lags(cross: list[NDArray[np.complex64]], count: int, longest: float) -> Floats:
    """Non-negative factors of the power of each frame's cross-correlation against lag, beside a flat one for noise."""
    from scipy.fft import fft

    profiles = []
    for spectra in cross:
        lags, reach = fft(spectra), round(spectra.shape[1] * longest)
        lags = np.concatenate([lags[:, -reach:], lags[:, :reach]], axis=1)
        pooled = (lags.view(np.float32) ** 2).reshape(len(lags), min(128, 2 * reach), -1).sum(axis=2)
        profiles.append(pooled / (pooled.mean(axis=1, keepdims=True) + _TINY))
    power = np.concatenate(profiles, axis=1) + np.float32(1e-3)
    rng = np.random.default_rng(0)
    activity = rng.random((len(power), count + 1), np.float32) + np.float32(0.1)
    shapes = rng.random((count + 1, power.shape[1]), np.float32) + np.float32(0.1)
    shapes[0] = 1
    for _ in range(40):
        activity *= (power / (activity @ shapes)) @ shapes.T / shapes.sum(axis=1)
        shapes[1:] *= activity.T[1:] @ (power / (activity @ shapes)) / (activity.sum(axis=0)[1:, None] + _TINY)
    return np.asarray((activity * shapes.sum(axis=1)).T[1:])


def _by_likeness(cross: list[NDArray[np.complex64]], weights: Floats, overlap: int, count: int, threads: int) -> Floats:
    """Factors a in likeness[i, j] = shared[i, j] · Σ_k a[k, i] a[k, j], over the frames that do not overlap."""
    shared = _core.song_gram(weights, threads=threads)
    likeness = np.mean([_core.song_gram(spectra.view(np.float32), threads=threads) for spectra in cross], axis=0)
    frames = np.arange(len(shared))
    trust = (np.abs(frames[:, None] - frames) >= overlap) * shared / (shared + shared.mean() / 10 + _TINY)
    alike, unlike, scale = trust * likeness.clip(0), trust * (-likeness).clip(0), trust * shared
    factors = np.random.default_rng(0).random((len(frames), count), np.float32) ** 2 * np.float32(0.3)
    for _ in range(60):
        factors *= 0.5 + 0.5 * (alike @ factors) / ((scale * (factors @ factors.T) + unlike) @ factors + _TINY)
    return factors.T
