"""The images of overlapping blocks, cross-faded and put back on each channel's own clock."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from timesep.song._span import MARGIN, Samples, Span, read_floats

_PIECE = 1 << 16


class _Part(NamedTuple):
    output: int
    channel: int
    start: int
    samples: Samples


class Splicer:
    """Takes the blocks in order, and calls `write(images, residual)` as soon as every channel of a piece is whole."""

    def __init__(self, outputs: int, write: Callable[[Samples, Samples], object]) -> None:
        self._outputs, self._write = outputs, write
        self._parts: list[_Part] = []
        self._seams: list[int] = []  # Where the last block ended on each channel.
        self._done = 0

    def add(self, span: Span, images: dict[int, Samples]) -> None:
        """`images` has some outputs' sound, laid out as `span.read` gives it. It is overwritten."""
        frames, fade = span.sound.frames, round(MARGIN * span.sound.fs / 2)
        if span.start == 0:
            self._seams, self._done = [-2 * fade] * len(span.shifts), 0
        last = span.stop == frames
        seams = [
            frames + fade if last else max(span.stop + shift, before + 2 * fade)
            for shift, before in zip(span.shifts, self._seams, strict=True)
        ]
        rise = np.sin(np.pi / 2 * (np.arange(2 * fade, dtype=np.float32) + 0.5) / (2 * fade)) ** 2
        for output, image in images.items():
            for row, channel, shift, begin, end in zip(
                image, span.channels, span.shifts, self._seams, seams, strict=True
            ):
                start = span.first + shift
                for edge, gains in ((begin - fade, rise), (end - fade, rise[::-1])):
                    own, theirs = _overlap(start, len(row), edge, 2 * fade)
                    row[own] *= gains[theirs]
                own = _overlap(start, len(row), begin - fade, end - begin + 2 * fade)[0]
                self._parts.append(_Part(output, channel, start + own.start, row[own]))
        self._seams = seams
        self._flush(span, frames if last else min(min(seams, default=span.stop) - fade, frames))

    def _flush(self, span: Span, until: int) -> None:
        for first in range(self._done, until, _PIECE):
            mixture = read_floats(span.sound, first, min(first + _PIECE, until))
            piece = np.zeros((self._outputs, *mixture.shape), mixture.dtype)
            for output, channel, start, samples in self._parts:
                own, theirs = _overlap(first, len(mixture), start, len(samples))
                piece[output, own, channel] += samples[theirs]
            self._write(piece, mixture - piece.sum(axis=0))
        self._done = max(self._done, until)
        rests = (
            part._replace(start=max(part.start, until), samples=part.samples[max(until - part.start, 0) :].copy())
            for part in self._parts
        )
        self._parts = [rest for rest in rests if len(rest.samples) and span.stop < span.sound.frames]


def _overlap(start: int, length: int, other_start: int, other_length: int) -> tuple[slice, slice]:
    """Where two stretches overlap, as a slice of each."""
    first = max(start, other_start)
    last = max(min(start + length, other_start + other_length), first)
    return slice(first - start, last - start), slice(first - other_start, last - other_start)
