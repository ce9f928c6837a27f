"""The filter on short frames of a wide array, which do not hold its lags: each hydrophone is filtered alone."""

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress
from timesep.song._block import Block, Floats, transform

# All are fitted to simulated seas.
SECONDS = 0.128
OVERLAP = 3
"""Frames over each sample, in every filter."""
_SUPPORT = 0.8  # The power to which a share follows the sound on one other hydrophone. On n others, √n times that.


class ShortFilter:
    """Units that collide on one hydrophone miss on the next. So an image's share of a cell is in proportion to

    (its power there) ^ ¾ · (the mixture's power on the other hydrophones, at the image's lags) ^ support
    """

    def __init__(self, block: Block, lags: NDArray[np.float64]) -> None:
        """`lags` is (images, channels), in seconds."""
        self._frame, self._threads = block.frame(SECONDS), block.threads
        self._noises = block.noise.repeat(self._frame // 2 // block.noise.shape[1], axis=1)
        self._mixtures = [self._transform(sound) for sound in block.sound]
        levels = np.array([_level(one.power(), noise) for one, noise in zip(self._mixtures, self._noises, strict=True)])
        hop = self._frame // OVERLAP
        steps = np.rint(lags * block.rate / hop).astype(int)
        self._starts = steps.max(axis=1, keepdims=True) - steps
        live = block.live_at(np.arange(levels.shape[1]) * hop)
        self._supports = [_support(levels, live, own) for own in self._starts]

    def refined(self, images: Floats, count: int, progress: Progress | None) -> Floats:
        """The first `count` of the `images`."""
        filtered = np.empty_like(images[:count])
        for channel, (mixture, noise) in enumerate(zip(self._mixtures, self._noises, strict=True)):
            shares = np.empty((len(images), mixture.frames, mixture.bins), np.float32)
            total = np.zeros(shares.shape[1:], np.float32)
            for share, image, support, start in zip(shares, images, self._supports, self._starts, strict=True):
                power = self._transform(image[channel]).power()
                root = np.sqrt(power)  # Two roots take a fraction of the time of a general power.
                np.multiply(root * np.sqrt(root), support[start[channel] :][: len(power)], out=share)
                total += power
            shares[:count] *= total / (total + noise) / (shares.sum(axis=0) + np.float32(1e-20))
            filtered[:, channel] = mixture.masked(shares[:count], threads=self._threads)[:, 0]
            if progress:
                progress((channel + 1) / len(self._mixtures))
        return filtered

    def _transform(self, sound: Floats) -> _core.Spectrogram:
        return transform(sound[None], self._frame, OVERLAP, self._threads)


def _level(power: Floats, noise: Floats) -> Floats:
    """Nats above the noise, over three frames, since a singer's rays spread over as many."""
    padded = np.pad(power, ((1, 1), (0, 0)), mode="edge")
    return np.asarray(np.log(1 + (padded[:-2] + power + padded[2:]) / (3 * noise)))


def _support(levels: Floats, live: NDArray[np.bool_], starts: NDArray[np.intp]) -> Floats:
    """From the mean level of the live channels, once each has been moved to its start.

    The mean takes in a cell's own channel too, which is the same for every image and so changes no share.
    """
    _, frames, bins = levels.shape
    total, heard = (np.zeros((frames + starts.max(), width), np.float32) for width in (bins, 1))
    for level, alive, start in zip(levels, live[:, :, None], starts, strict=True):
        total[start : start + frames] += level * alive
        heard[start : start + frames] += alive
    channels = int(live.any(axis=1).sum())
    return np.asarray(np.exp(total * (_SUPPORT * channels / max(channels - 1, 1) ** 0.5 / heard.clip(1))))
