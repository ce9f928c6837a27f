"""Blocks of a recording, whose channels may each be read from a place of their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep._audio import Sound, require_finite

Samples: TypeAlias = NDArray[np.floating[Any]]

# Seconds, all guessed.
_BLOCK = 36.0  # The most in a block: enough for each singer to repeat its units, and short against drift.
MARGIN = 2.0
"""By which a block reaches into its neighbours. They cross-fade over the inner half of that."""
_OVERHANG = 8.0  # The most by which the first and last block grow, to take in the ends of shifted channels.


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    """Frames `start` to `stop` of a sound. Each of `channels` is read `shifts` frames later than that."""

    sound: Sound
    start: int
    stop: int
    time: float
    """Of the middle, in seconds."""
    channels: tuple[int, ...]
    shifts: tuple[int, ...]

    @property
    def first(self) -> int:
        """The first frame that is read."""
        if self.start > 0:
            return self.start - round(MARGIN * self.sound.fs)
        return -min(max(0, *self.shifts), round(_OVERHANG * self.sound.fs))

    @property
    def last(self) -> int:
        if self.stop < self.sound.frames:
            return self.stop + round(MARGIN * self.sound.fs)
        return self.stop + min(-min(0, *self.shifts), round(_OVERHANG * self.sound.fs))

    def shifted(self, by: dict[int, int]) -> Self:
        """`by` has more frames for some places in `channels`."""
        return replace(self, shifts=tuple(shift + by.get(place, 0) for place, shift in enumerate(self.shifts)))

    def holds(self, place: int) -> bool:
        """Whether the shift leaves any of that channel in the span."""
        return -self.stop < self.shifts[place] < self.sound.frames - self.start

    def read(self) -> Samples:
        """(channels, frames), with zeros beyond the ends of the sound."""
        first, last, rows = self.first, self.last, None
        for shift in set(self.shifts):
            begin, end = (min(max(edge + shift, 0), self.sound.frames) for edge in (first, last))
            samples = read_floats(self.sound, begin, end)
            rows = np.zeros((len(self.channels), last - first), samples.dtype) if rows is None else rows
            for row, channel, own in zip(rows, self.channels, self.shifts, strict=True):
                if own == shift and begin < end:
                    row[begin - shift - first : end - shift - first] = samples[:, channel]
        assert rows is not None
        return rows


def read_floats(sound: Sound, start: int, stop: int) -> Samples:
    """(frames, channels) of finite samples, in single or double precision."""
    samples = sound.read(start, stop)
    require_finite(samples, start)
    return samples.astype(np.float64 if samples.itemsize > 4 else np.float32, copy=False)


def cut(sound: Sound, start: float, channels: list[int]) -> Iterator[Span]:
    """Equal blocks of a sound that starts at `start` seconds."""
    edges = np.linspace(0, sound.frames, int(np.ceil(sound.frames / sound.fs / _BLOCK)) + 1).round().astype(int)
    for first, last in pairwise(edges.tolist()):
        yield Span(sound, first, last, start + (first + last) / 2 / sound.fs, tuple(channels), (0,) * len(channels))
