"""Which channels of a recording are worth using, and when each is live."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._audio import Sound, read_blocks, usable_channels
from timesep.song._span import Samples, cut

WHY_TWO = "singers are told apart by how their sound differs between hydrophones, so two or more are needed"
CHUNK = 1 / 32
"""Seconds over which a channel's level is measured."""

# All are guessed.
_COPY = 0.02  # The greatest share of a channel's power that can be dither.
_STEADY = 2.0  # The most by which dither's power grows from the quiet half of a recording to its loudest tenth.
_STOPPED = 0.01  # A channel has stopped if it stays under this share of what the others hear in their pauses,
_SPELL = 65  # for this many chunks.


def choose_channels(sounds: tuple[Sound, ...]) -> list[int]:
    """The channels that are neither dead nor copies, in an order that depends on their sound alone.

    Empty for silence.
    """
    used = usable_channels((block for sound in sounds for block in read_blocks(sound)), sounds[0].channels)
    if len(used) > _core.SONG_MOST_CHANNELS:
        raise ValueError(f"the audio has {len(used)} live channels; choose at most {_core.SONG_MOST_CHANNELS} of them")
    for span in (span for sound in sounds if used for span in cut(sound, 0, used)):
        steps = np.diff(span.read())
        if (sizes := np.abs(steps).max(axis=1, initial=0)).any():
            steps = (steps / np.where(sizes > 0, sizes, 1)[:, None]).astype(np.float32, copy=False)
            copies = _dithered_copies(steps, round(CHUNK * span.sound.fs))
            if copies:
                named = (f"channel {used[copy] + 1} copies channel {used[of] + 1}" for copy, of in copies.items())
                warnings.warn(f"{'; '.join(named)}, but for a steady noise: left out", stacklevel=3)
            order = np.argsort([_peakiness(row) for row in steps], kind="stable")[::-1]
            used = [used[place] for place in order if place not in copies]
            break
    if len(used) == 1:
        raise ValueError(f"only channel {used[0] + 1} is neither dead nor a copy; {WHY_TWO}")
    return used


def live_chunks(sound: Samples, size: int) -> NDArray[np.bool_]:
    """(channels, chunks): False where a channel is digitally silent, or has nothing left but its recorder's noise."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    power = np.array([_products(steps, steps, size) for steps in map(np.diff, sound)])
    power /= power.mean(axis=1, keepdims=True) + 1e-300
    pauses = minimum_filter1d(power, _SPELL).max(axis=0)
    stopped = maximum_filter1d(maximum_filter1d(power, _SPELL) < _STOPPED * pauses, _SPELL)
    return np.asarray((power > 0) & ~stopped)


def _products(one: NDArray[Any], other: NDArray[Any], size: int) -> NDArray[np.float64]:
    """The inner product in each whole chunk."""
    whole = len(one) // size * size
    return np.asarray(np.einsum("ij,ij->i", one[:whole].reshape(-1, size), other[:whole].reshape(-1, size)), float)


def _dithered_copies(steps: Samples, size: int) -> dict[int, int]:
    """Each copy's original. What tells two hydrophones apart grows with the sound; what tells a copy apart does not."""
    copies: dict[int, int] = {}
    powers = [_products(row, row, size) for row in steps]
    for copy, of in zip(*np.tril_indices(len(steps), -1), strict=True):
        product, own, other = _products(steps[copy], steps[of], size).sum(), powers[copy].sum(), powers[of].sum()
        if copy not in copies and of not in copies and product**2 > (1 - _COPY) * own * other:
            rest = steps[copy] - steps[of] * np.float32(product / other)
            left = _products(rest, rest, size)[np.argsort(powers[of])]
            if left[-len(left) // 10 :].mean() <= _STEADY * left[: len(left) // 2 + 1].mean():
                copies[int(copy)] = int(of)
    return copies


def _peakiness(steps: Samples) -> float:
    """The same at any gain, and higher where song stands further out of the noise."""
    mean = np.abs(steps).mean(dtype=np.float64)
    return float(np.mean(np.square(steps), dtype=np.float64) / mean**2) if mean else 0.0
