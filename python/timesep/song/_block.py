"""One block of a recording, brought to a standard rate and level, and its spectrograms."""

import copy
import sys
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.song._channels import CHUNK, live_chunks

Floats: TypeAlias = NDArray[np.float32]

SEARCH_RATE = 8000.0
"""Nearly all of a song's energy is under 4 kHz, so singers are sought at this rate, and rendered at twice it."""
OVERLAP = 4
"""Frames over each sample."""
_LEAST_NOISE = 1e-7  # Of the block's power: what lies under it is rounding, or the skirt of a filter.


def working_rate(fs: float, most: float) -> float:
    """The least of 1, 2, 4, ... kHz that holds all of a sound at `fs`, but no more than `most`."""
    return min(most, float(SEARCH_RATE * 2 ** np.ceil(np.log2(fs / SEARCH_RATE))))


def transform(
    sound: Floats, frame: int, overlap: int, threads: int, noise: Floats | None = None, bins: int | None = None
) -> _core.Spectrogram:
    """The spectrogram of (channels, samples), with `overlap` frames over each sample: its lowest `bins`, or all."""
    noise = np.zeros((len(sound), 1), np.float32) if noise is None else noise
    return _core.Spectrogram(sound, noise, frame=frame, hop=frame // overlap, bins=bins or frame // 2, threads=threads)


class Block:
    """`sound` is (channels, samples) at `rate`. Its channels are equally loud, and its power is 1.

    Where a channel has stopped, its samples are zero.
    """

    def __init__(self, samples: NDArray[np.floating[Any]], fs: float, rate: float, threads: int) -> None:
        """`samples` is (channels, samples) at `fs`, and is overwritten."""
        self.rate, self.threads, self._length = rate, threads, samples.shape[1]
        peaks = np.maximum(samples.max(axis=1), -samples.min(axis=1)).astype(np.float64)
        samples /= np.where(peaks > 0, peaks, 1).astype(samples.dtype)[:, None]
        self._live, self._chunks_a_second = live_chunks(samples, round(CHUNK * fs)), fs / round(CHUNK * fs)
        shares = self._live.mean(axis=1).clip(1e-9)
        self._silence(samples, fs)
        samples -= (samples.mean(axis=1, dtype=np.float64) / shares).astype(samples.dtype)[:, None]
        self._silence(samples, fs)
        self.sound: Floats = samples.astype(np.float32, copy=False)
        self._sizes = (0, 0)
        if rate != fs:
            from scipy.fft import next_fast_len

            # The ratio depends on the rates alone, so that lags mean the same in every block.
            base = working_rate(fs, SEARCH_RATE)
            outer, inner = next_fast_len(round(128 * fs / base)), round(128 * rate / base)
            repeats = next_fast_len(self._length // outer + 16, real=True)
            self._sizes, self.rate = (outer * repeats, inner * repeats), fs * inner / outer
            self.sound = self._resample(self.sound, *self._sizes, -(-self._length * inner // outer))
            self._silence(self.sound, self.rate)
        # Steps from sample to sample measure the hydrophones' gains without their rumble.
        levels = np.array([np.diff(row).std() for row in self.sound], np.float64) / np.sqrt(shares)
        levels[levels == 0] = 1
        self.sound /= levels[:, None]
        level = float(self.sound.std()) or 1.0
        self.sound /= level
        self.gains = (peaks * levels * level).astype(samples.dtype)
        self._latest: dict[tuple[int, int, int], _core.Spectrogram] = {}

    @property
    def heard(self) -> NDArray[np.bool_]:
        """Whether each channel is ever live."""
        return np.asarray(self._live.any(axis=1))

    def live_at(self, samples: NDArray[np.intp]) -> NDArray[np.bool_]:
        """(channels, samples)"""
        return self._live.take((samples * self._chunks_a_second / self.rate).astype(int), axis=1, mode="clip")

    def keep(self, channels: list[int]) -> None:
        """Silence all other channels."""
        if (others := self.heard & ~np.isin(np.arange(len(self.sound)), channels)).any():
            self._live[others], self.sound[others] = False, 0
            self._latest.clear()

    def with_sound(self, sound: Floats) -> Self:
        """Another sound of the same shape, over the same noise."""
        other = copy.copy(self)
        other.sound, other.noise, other._latest = sound, self.noise, {}
        return other

    def frame(self, seconds: float) -> int:
        """The power of two samples that lasts nearest to `seconds`."""
        return max(1 << round(np.log2(seconds * self.rate)), 64)

    def spectrogram(self, seconds: float, overlap: int = OVERLAP, most_bins: int = sys.maxsize) -> _core.Spectrogram:
        """Made on first use; only the last is kept."""
        frame = self.frame(seconds)
        key = (frame, overlap, bins := min(frame // 2, most_bins))
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = transform(self.sound, frame, overlap, self.threads, self.noise, bins)
        return self._latest[key]

    @cached_property
    def noise(self) -> Floats:
        """(channels, bands): the background, from frames short enough to fall between the units of a song."""
        quantile_to_mean = 3.0  # For Gaussian noise, averaged over four bins, at the tenth percentile.
        floors = []
        for row in self.sound:
            power = transform(row[None], self.frame(0.128), 2, self.threads).power()[2:-2]
            bands = np.mean([power[:, lane::4] for lane in range(4)], axis=0)
            sounding = bands[bands[:, 1:].mean(axis=1) > _LEAST_NOISE]  # Digital silence says nothing of the sea.
            rank = len(sounding) // 10
            floors.append(np.partition(sounding.T, rank)[:, rank] if len(sounding) else bands[0])
        return np.asarray(np.maximum(quantile_to_mean * np.array(floors), _LEAST_NOISE), np.float32)

    def remove_snaps(self) -> None:
        """Turn down the few milliseconds of each shrimp's snap, except in the bins where song is louder."""
        for row in self.sound:
            spectrogram = transform(row[None], self.frame(0.008), 2, self.threads)
            power = spectrogram.power()
            padded = np.pad(power, ((5, 5), (1, 1)), mode="edge")
            band = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
            pairs = band[:-1] + band[1:]
            near, far = np.maximum(pairs[2:-7], pairs[7:-2]), np.maximum(pairs[:-9], pairs[9:])
            around = np.minimum(near, far) / 6 + np.float32(_LEAST_NOISE)
            snaps = np.flatnonzero(np.count_nonzero(power > 1.5 * around, axis=1) > power.shape[1] // 2)
            level = np.median(power[snaps] - around[snaps], axis=1, keepdims=True) * 1.5
            mask = np.zeros_like(power)
            mask[snaps] = level / (level + around[snaps])
            row -= spectrogram.masked(mask, threads=self.threads)[0, 0]
        self._silence(self.sound, self.rate)

    def silence(self, images: Floats) -> None:
        """Zero (images, channels, samples) wherever a channel has stopped."""
        for image in images:
            self._silence(image, self.rate)

    def restore(self, image: Floats) -> NDArray[np.floating[Any]]:
        """A part of `sound`, at the rate and level of the input."""
        self._silence(image, self.rate)
        image = self._resample(image, *self._sizes[::-1], self._length) if self._sizes[0] else image
        return np.asarray(image * self.gains[:, None])

    def _silence(self, sound: NDArray[np.floating[Any]], rate: float) -> None:
        for row, live in zip(sound, self._live, strict=True):
            edges = np.flatnonzero(np.diff(live, prepend=True, append=True))
            places = np.where(edges < len(live), np.round(edges / self._chunks_a_second * rate), len(row)).astype(int)
            for first, last in places.reshape(-1, 2):
                row[first:last] = 0

    def _resample(self, sound: Floats, before: int, after: int, length: int) -> Floats:
        from scipy.fft import irfft, rfft

        workers = self.threads or -1
        spectrum = rfft(sound, before, norm="forward", workers=workers)[:, : min(before, after) // 2]
        return np.ascontiguousarray(irfft(spectrum, after, norm="forward", workers=workers)[:, :length])
