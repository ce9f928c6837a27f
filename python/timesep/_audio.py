"""Checks on audio and its rate, and what any source of samples looks like."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_CHANNELS = 256
LOWEST_RATE, HIGHEST_RATE = 1e3, 1e8
_DEAD = 1e-12  # A channel with this share of the loudest one's power holds nothing but rounding.
_COPY = 1e-6  # A channel that another explains but for this share of its power is a copy.
_DITHER, _ALIKE = 8 * 2.0**-30, 1e-2
"""So is one explained but for the second share, if the rest is dither: at most two steps of 16-bit sound."""
_FALL = 1e-4  # A channel has stopped where its share of the power is this far below its usual one. A guess.


class Sound(Protocol):
    """An unbroken stretch of samples that can be read anywhere, from any thread."""

    @property
    def fs(self) -> float: ...
    @property
    def channels(self) -> int: ...
    @property
    def frames(self) -> int: ...
    def read(self, start: int, stop: int) -> NDArray[np.floating[Any]]:
        """Frames `start` up to `stop`, with shape (frames, channels)."""


@dataclass(frozen=True, slots=True, eq=False)
class ArraySound:
    """An array that `as_audio` has checked, as a `Sound`."""

    samples: NDArray[Any]
    fs: float

    @property
    def channels(self) -> int:
        return int(self.samples.shape[1])

    @property
    def frames(self) -> int:
        return len(self.samples)

    def read(self, start: int, stop: int) -> NDArray[np.floating[Any]]:
        return as_floats(self.samples[start:stop])


def read_blocks(sound: Sound, size: int = 1 << 16) -> Iterator[NDArray[np.floating[Any]]]:
    """All of `sound`, `size` frames at a time."""
    for start in range(0, sound.frames, size):
        yield sound.read(start, min(start + size, sound.frames))


def as_rate(fs: object) -> float:
    """`fs` as a number of samples a second."""
    if fs is None:
        raise ValueError("fs is missing; give the sample rate in Hz, such as 48000")
    if isinstance(fs, np.ndarray) and fs.size == 1:
        fs = fs.item()
    if not isinstance(fs, Real) or not LOWEST_RATE <= float(fs) <= HIGHEST_RATE:
        shown = f"an array of shape {fs.shape}" if isinstance(fs, np.ndarray) else repr(fs)
        raise ValueError(f"fs is {shown}; give the sample rate in Hz, from {LOWEST_RATE:,.0f} to {HIGHEST_RATE:,.0f}")
    return float(fs)


def as_audio(audio: ArrayLike) -> NDArray[Any]:
    """`audio` as real numbers of shape (samples, channels), without a copy. See also `require_finite`."""
    if np.ma.is_masked(audio):
        raise ValueError("audio has masked samples; fill them with zeros first")
    array = np.asarray(audio)
    if array.dtype.kind not in "fiu":
        raise ValueError(f"audio has type {array.dtype}; give real samples, as integers or floats")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(f"audio has shape {array.shape}; give (samples,) or (samples, channels)")
    samples, channels = array.shape
    if 0 < samples < channels and channels > 16:
        raise ValueError(f"audio has shape {array.shape}, so its axes look swapped; give (samples, channels): audio.T")
    if channels > MOST_CHANNELS:
        raise ValueError(f"audio has {channels} channels; the limit is {MOST_CHANNELS}")
    return array


def as_floats(audio: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """Floats as they are. Integers of up to 32 bits on the scale of a sound file, whose full scale is 1."""
    if audio.dtype.kind == "f":
        return audio
    if audio.dtype.itemsize > 4:
        return audio.astype(np.float64)
    floats: NDArray[np.float32] = np.multiply(audio, 2.0 ** (1 - 8 * audio.dtype.itemsize), dtype=np.float32)
    return floats - np.float32(1) if audio.dtype.kind == "u" else floats


def require_finite(audio: NDArray[Any], first: int = 0) -> None:
    """Refuse NaN and infinity in (samples, channels) audio, whose first row is sample number `first`."""
    if audio.dtype.kind == "f" and audio.size and not (np.isfinite(audio.min()) and np.isfinite(audio.max())):
        sample, channel = np.unravel_index(np.argmin(np.isfinite(audio)), audio.shape)
        raise ValueError(
            f"sample {first + sample} of channel {channel + 1} is {audio[sample, channel]}; "
            "replace the samples that are not finite, for example with numpy.nan_to_num"
        )


def usable_channels(blocks: Iterable[NDArray[Any]], channels: int, *, whole: bool = True) -> list[int]:
    """Indices of the channels that are neither dead nor a copy of an earlier one, at any gain.

    Warns of the others, counting from 1, unless all are silent, and of those that are dead for a while.
    Unless `whole`, reads `blocks` only until no channel is in doubt.
    """
    products, count, powers = np.zeros((channels, channels)), 0, []
    for block in blocks:
        steps = np.subtract(block[1:], block[:-1], dtype=np.float64)  # Drops offsets, and hum that channels share.
        if not np.isfinite(gram := steps.T @ steps).all():
            return list(range(channels))  # Whoever reads the samples names the bad one.
        products, count = products + gram, count + len(steps)
        powers += [np.diag(gram)] * (len(steps) > 64)
        if not whole and not _channel_faults(products, count):
            break
    faults = _channel_faults(products, count)
    if 0 < len(faults) < channels:
        named = "; ".join(f"channel {channel + 1} {fault}" for channel, fault in faults.items())
        warnings.warn(f"{named}: left out", stacklevel=3)
    usable = [channel for channel in range(channels) if channel not in faults]
    if usable and len(power := np.reshape(powers, (-1, channels))[:, usable]):
        share = power / np.diag(products)[usable]
        for channel, dead in zip(usable, (share < _FALL * share.max(axis=1, keepdims=True)).T, strict=True):
            if dead.any():
                warnings.warn(
                    f"channel {channel + 1} is dead for {dead.mean():.0%} of the sound, first at "
                    f"{dead.argmax() / len(dead):.0%} of its length; cut that part off, or leave the channel out",
                    stacklevel=3,
                )
    return usable


def _channel_faults(products: NDArray[np.float64], count: int) -> dict[int, str]:
    power, faults = np.diag(products), {}
    for channel, own in enumerate(power):
        if own <= _DEAD * power.max():
            faults[channel] = "is dead"
            continue
        for other in (other for other in range(channel) if other not in faults):
            rest = 1 - (products[channel, other] / np.sqrt(own) / np.sqrt(power[other])) ** 2
            if rest < _COPY or (rest < _ALIKE and rest * min(own, power[other]) < _DITHER * count):
                faults[channel] = f"copies channel {other + 1}"
                break
    return faults
