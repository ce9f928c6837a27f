"""Stretches of zeros in a sound, where the recorder heard nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timesep._audio import Sound, read_blocks
from timesep._spans import merge_spans

_SHORTEST = 32
"""Frames. Noise of one bit or more has no run of zeros so long."""
_FADE, _CONTEXT = 0.005, 0.05
"""Seconds over which noise fades into a dropout, and over which it is told from a click. Both are guesses."""
_ONSET = 8.0
"""Sound beside zeros is a click, and no noise, if its steps are this many times those further off. A guess."""


class Faded:
    """`sound`, faded into and out of each dropout, so that their edges are no clicks. It notes them as it is read."""

    def __init__(self, sound: Sound) -> None:
        self._sound, self.fs, self.channels, self.frames = sound, sound.fs, sound.channels, sound.frames
        self._fade, self._context = round(_FADE * sound.fs), max(round(_CONTEXT * sound.fs), _SHORTEST)
        self._read: set[tuple[int, int]] = set()
        self._zeros: set[tuple[int, int]] = set()

    def read(self, start: int, stop: int) -> NDArray[np.floating[Any]]:
        first, block = self._around(start, stop, self._fade + _SHORTEST)
        if np.any(((probes := block[:: _SHORTEST // 4, 0] == 0)[3:]) & probes[2:-1] & probes[1:-2] & probes[:-3]):
            first, block = self._around(start, stop, self._fade + 2 * self._context)
            block = self._faded(block, first, range(start - self._fade, stop + self._fade))
        self._read.add((start, stop))
        return block[start - first : stop - first]

    def effort(self) -> NDArray[np.float64]:
        """Start and end in seconds of each stretch between dropouts; at either end of the sound it may be empty."""
        if np.diff(merge_spans(np.array(list(self._read)))).sum() < self.frames:
            for _ in read_blocks(self, 1 << 20):
                pass
        edges = np.concatenate([[0], merge_spans(np.array(list(self._zeros))).reshape(-1), [self.frames]])
        return np.asarray(edges.reshape(-1, 2) / self.fs)

    def _around(self, start: int, stop: int, margin: int) -> tuple[int, NDArray[np.floating[Any]]]:
        return max(start - margin, 0), self._sound.read(max(start - margin, 0), min(stop + margin, self.frames))

    def _faded(self, block: NDArray[np.floating[Any]], first: int, wanted: range) -> NDArray[np.floating[Any]]:
        runs = np.flatnonzero(np.diff(~block.any(axis=1), prepend=False, append=False)).reshape(-1, 2)
        near = (runs[:, 1] + first > wanted.start) & (runs[:, 0] + first < wanted.stop)
        faded, ramp = block.copy(), np.sin(np.linspace(0, np.pi / 2, self._fade))[:, None] ** 2
        for begin, end in runs[near & (runs[:, 1] - runs[:, 0] >= _SHORTEST)].tolist():
            sides = [(block[:begin][::-1], faded[:begin][::-1]), (block[end:], faded[end:])]
            noisy = [own for side, own in sides if self._is_noise(side[: self._context])]
            for own in noisy:
                own[: self._fade] *= ramp[: len(own)]
            if noisy or end - begin >= self._context:  # Sound that is fainter than one bit has short runs of zeros.
                self._zeros.add((first + begin, first + end))
        return faded

    def _is_noise(self, side: NDArray[np.floating[Any]]) -> bool:
        with np.errstate(invalid="ignore", over="ignore"):  # Whoever asked for the samples names a bad one.
            steps = np.abs(np.diff(side, axis=0)).max(axis=1)
            return len(steps) > 0 and bool(steps[: self._fade].max() < _ONSET * np.median(steps))
