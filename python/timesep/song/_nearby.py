"""Whether one class's cells foretell another's a few seconds later.

A singer that swims has no pattern that lasts through a block, but its rays keep their phases for some seconds. So two
parts of it agree wherever they come close in time. Two singers never do, even if they are mirrored about a pair.
"""

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.song._classes import Classes

# All are fitted to simulated seas.
_LOUDEST = 8  # One band in so many takes part.
_PURITY = 8  # A tile counts by this power of the class's share, since a tile that two singers share agrees with both.
_SECONDS = 5.0  # Over which the weight of two frames falls by 1/e.
_SWINGS = np.linspace(-1.2e-3, 1.2e-3, 49)  # Seconds by which a swaying mooring may have moved all of a class's lags.
_LEAST_CONTACT, _APART = 0.03, 0.65  # Classes that hardly meet in any band are given this agreement: most are parts.
_LEAST_OWN, _RANGE = 0.01, (-0.3, 1.3)  # These bound a ratio of two noisy means. Guessed.
_TINY = np.float32(1e-9)


def nearby_agreement(spectrogram: _core.Spectrogram, classes: Classes) -> NDArray[np.float64]:
    """For each two classes, the correlation of their cross-spectra in nearby frames, beside that within each.

    It is about 1 for parts of one singer, and a quarter, by chance, for two singers.
    """
    count, frames, presence = len(classes), np.arange(spectrogram.frames), classes.presence.clip(0)
    loudness = np.sqrt(presence[:-1]).sum(axis=(0, 2))
    tiles = np.flatnonzero(loudness >= np.sort(loudness)[-max(len(loudness) // _LOUDEST, 1)])
    loud = presence[:, tiles].swapaxes(1, 2)
    shares = (loud[:-1] / (loud.sum(axis=0) + _TINY)) ** _PURITY
    shares[shares < _TINY] = 0  # Their products would be subnormal, and slow.
    gaps = np.abs(frames[:, None] - frames) / classes.overlap
    nearness = ((gaps >= 1) * np.exp(-gaps * classes.seconds / _SECONDS)).astype(np.float32)
    turns = (2 * np.pi / classes.overlap * np.outer(frames, tiles + 0.5) * _core.SONG_TILE).astype(np.float32)
    swings = np.exp(2j * np.pi * np.outer((tiles + 0.5) * _core.SONG_TILE / classes.seconds, _SWINGS))

    products, contact = np.zeros((count, count)), np.full((count, count), float(_TINY))
    for channel in range(1, spectrogram.channels):
        cross = spectrogram.cross_spectra(channel, 0).reshape(len(frames), -1, _core.SONG_TILE).take(tiles, axis=1)
        sizes = shares * np.abs(cross).sum(axis=2)
        contact += np.einsum("jtb,ktb->jk", nearness @ sizes, sizes) / _core.SONG_TILE
        for k, rate in enumerate(classes.drift[:, channel].tolist()):
            still = cross * (np.cos(rate * turns) + 1j * np.sin(rate * turns))[..., None]
            own = (still * shares[k, ..., None]).view(np.float32).reshape(len(frames), -1)
            foretold = (nearness @ own).view(np.complex64).reshape(still.shape)
            by_tile = np.einsum("ktb,tb->kb", shares, np.einsum("tbj,tbj->tb", still, foretold.conj()))
            products[k] += np.einsum("kb,bd->kd", by_tile, swings).real.max(axis=1)
    correlations = products / contact
    ratios = (correlations / np.diag(correlations).clip(_LEAST_OWN)[:, None]).clip(*_RANGE)
    contact /= np.sqrt(np.outer(np.diag(contact), np.diag(contact)))
    return np.asarray((contact * (ratios + ratios.T) / 2 + _LEAST_CONTACT * _APART) / (contact + _LEAST_CONTACT))
