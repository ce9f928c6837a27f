"""Where each channel's clock stands against the others, from the lags at which the channels agree."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timesep.song._block import Block, Floats
from timesep.song._span import Span

MOST_OFFSET = 60.0
"""Seconds by which a clock may differ from where it was last known to be."""

_FRAME = 4.096  # Seconds: so short that 100 ppm between clocks does not blur a frame's correlation.
_REACH = 6  # Half frames on each side that one look covers.
_STRIDE = 20.0  # Seconds from one look to the next; under twice the reach.
_STEPS = 512  # Lags in half a frame, after pooling.
_TOP_BIN = 8192  # 2 kHz.
# These are fitted to simulated seas.
_SPREAD = 15  # Pooled lags that hold most of one singer's rays.
_SWELL = 125  # Pooled lags that hold all of them.
_LEAST_AGREEMENT = 2.0  # Chance reached 1.1, and the loudest singer 3 or more.
_LEAST_BESIDE = 1.35  # For another singer, which is sought among fewer lags.
_OVER_CHANCE = 1.5  # And it must be so many times the best at lags too far off to be a singer's.
_LEAST_ECHO = 0.8  # For a channel with itself, which is sought among fewer still.
_WEAKEST = 0.15  # Of the best agreement: what is less is a side lobe, or a far singer.
_LONG_LAGS = slice(10, 125)  # Pooled lags: 0.04 to 0.5 s.
_MOST_LOPSIDED = 2.6  # A 2 m pair gave up to 1.7, and a 300 m pair 4.9 or more.
# These are guessed.
_WIDEST = 2.8  # Seconds between the lags of two singers, on hydrophones 2 km apart.
_TOLERANCE = 0.25  # Seconds of misalignment that cost less than the ends that a shift leaves without a partner.


class Aligned(NamedTuple):
    span: Span
    block: Block
    longest_lag: float
    """Seconds by which a singer's sound still comes earlier or later on one channel than on another."""


def align(span: Span, block: Block, read: Callable[[Span], Block]) -> Aligned:
    """`span`, whose sound is `block`, with each channel shifted to the middle of its singers' lags."""
    fs = span.sound.fs
    anchor, *others = np.flatnonzero(block.heard).tolist()
    found = _lags(block, anchor, others)
    for far in (sign * step for step in np.arange(_STRIDE, MOST_OFFSET + 1, _STRIDE) for sign in (1, -1)):
        lost = [channel for channel in range(len(span.shifts)) if channel != anchor and channel not in found]
        trial = span.shifted({channel: round(far * fs) for channel in lost})
        if lost := [channel for channel in lost if trial.holds(channel)]:
            found |= {channel: lags + far for channel, lags in _lags(read(trial), anchor, lost).items()}
    middles = {channel: lags.mean() * (abs(lags.mean()) > _TOLERANCE) for channel, lags in found.items()}
    longest = max((np.abs(lags - middles[channel]).max() for channel, lags in found.items()), default=0.0)
    if any(middles.values()):
        span = span.shifted({channel: round(middle * fs) for channel, middle in middles.items()})
        block = read(span)
    return Aligned(span, block, float(longest))


def lopsided(block: Block, one: int, other: int) -> bool:
    """Whether two channels agree far more at some long lag than at its opposite.

    A loud singer that is broadside to a wide pair makes it seem compact. But a compact pair's long lags come from
    echoes, and lie alike on both sides, where another singer on a wide pair lies on one.
    """
    from scipy.ndimage import uniform_filter1d

    agreement = uniform_filter1d(_agreement(_phases(block, one), _phases(block, other)), 3)
    later, earlier = agreement[len(agreement) // 2 :], agreement[len(agreement) // 2 - 1 :: -1]
    return bool(np.abs(later - earlier)[_LONG_LAGS].max() > _MOST_LOPSIDED)


def _lags(block: Block, anchor: int, channels: list[int]) -> dict[int, NDArray[np.float64]]:
    """The least and the greatest lag behind `anchor` of the singers, for each of `channels` that has any."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    step, first, found = block.frame(_FRAME) / 2 / _STEPS / block.rate, _phases(block, anchor), {}
    for channel in channels:
        agreement = _peaks(_agreement(_phases(block, channel), first))
        lags = (np.arange(len(agreement)) - len(agreement) / 2) * step
        if agreement.max() < _LEAST_AGREEMENT:
            continue
        # Two singers of one song also agree, at any lag. But only a true lag has other singers' beside it.
        support = uniform_filter1d((agreement - _LEAST_AGREEMENT / 2).clip(0), round(2 * _TOLERANCE / step))
        best = np.argmax(support * np.where(np.abs(lags) < 2 * _TOLERANCE, 2, 1))
        near = np.abs(lags - lags[best]) < _WIDEST
        chance = np.clip(_OVER_CHANCE * agreement[~near].max(), _LEAST_BESIDE, _LEAST_AGREEMENT)
        least = max(_WEAKEST * agreement[near].max(), chance)
        singers = np.flatnonzero(near & (agreement >= least))
        if singers.size and np.ptp(lags[singers]) > 2 * _TOLERANCE:
            # An echo, or a second singer of the same song, makes a channel agree with itself as well.
            echoes = _peaks(_agreement(first, first)) * (np.abs(lags) > 2 * _TOLERANCE)
            echoes = maximum_filter1d(echoes, round(3 * _TOLERANCE / step))[singers - best + len(lags) // 2]
            echoed = echoes > np.maximum(agreement[singers] / 3, _LEAST_ECHO)
            singers = singers[~echoed | (np.abs(lags[singers] - lags[best]) < 2 * _TOLERANCE)]
        if singers.size:
            found[channel] = lags[singers[[0, -1]]]
    return found


def _phases(block: Block, channel: int) -> NDArray[np.complex64]:
    """(frames, bins): the phase of each cell, times its share above the noise."""
    from scipy.fft import rfft

    size = block.frame(_FRAME)
    padded = np.pad(block.sound[channel], (size // 4, size // 2 + max(size - block.sound.shape[1], 0)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2]
    window = np.hanning(size).astype(np.float32) / np.float32(np.sqrt(0.375 * size))
    spectra = rfft(frames * window)[:, : min(size // 2, _TOP_BIN)]
    power = spectra.real**2 + spectra.imag**2 + np.float32(1e-20)
    noise = block.noise[channel].repeat(size // 2 // block.noise.shape[1])[: power.shape[1]]
    return np.asarray(spectra * ((1 - 2 * noise / power).clip(0) / np.sqrt(power)))


def _agreement(later: NDArray[np.complex64], first: NDArray[np.complex64]) -> Floats:
    """Against lag, Σ log(1 + power of a frame's cross-correlation, over its usual power) / √frames, less its median.

    The sum is without phase, so motion does not disturb it. The logarithm keeps any one frame from deciding. The
    frames' sum with phase, which shows a faint singer that keeps still, is added in the same way.
    """
    from scipy.fft import ifft

    (frames, bins), parts = first.shape, np.zeros((2 * _REACH + 1, _STEPS), np.float32)
    for part, step in zip(parts, range(-_REACH, _REACH + 1), strict=True):
        if (count := frames - abs(step)) > 0:
            lags = ifft(later[max(step, 0) :][:count] * first[max(-step, 0) :][:count].conj())
            lags = np.hstack([lags[:, -bins // 4 :], lags[:, : bins // 4]])
            part[:] = _evidence(lags) + _evidence(lags.sum(axis=0, keepdims=True))
    return parts.ravel()


def _evidence(lags: NDArray[np.complex64]) -> Floats:
    parts = lags.view(np.float32).reshape(len(lags), _STEPS, -1)
    power = np.einsum("tlj,tlj->tl", parts, parts)
    usual = np.sqrt(power).mean(axis=1, keepdims=True) ** 2
    total = np.log1p(power / (usual + np.float32(1e-30))).sum(axis=0)
    return np.asarray((total - np.median(total)) / np.sqrt(max(int(np.count_nonzero(usual)), 1), dtype=np.float32))


def _peaks(agreement: Floats) -> Floats:
    """What stands out by the width of a singer's rays. Chance rises and falls more slowly, as windows and units do."""
    from scipy.ndimage import grey_opening, uniform_filter1d

    pooled = uniform_filter1d(agreement, _SPREAD)
    peaks = pooled - uniform_filter1d(grey_opening(pooled, _SWELL), _SWELL // 2)
    return np.asarray(peaks - np.median(peaks))
