"""Sound files on one clock: consecutive files joined, and the gaps kept."""

import os
import warnings
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timesep.io._events import merge_spans
from timesep.io._folders import PathLike, files_in
from timesep.io._starts import Start, read_starts
from timesep.io.audio import SUFFIXES, AudioFile, open_audio

_OVERLAP = 3.0
"""Seconds by which one recorder's files may overlap, as its clock and its sample rate drift apart."""


class Piece(NamedTuple):
    """Frames `first` up to `first + frames` of a file."""

    file: AudioFile
    first: int
    frames: int


class Run:
    """An unbroken stretch of sound, which reads like one file."""

    def __init__(self, start: float, pieces: Iterable[Piece]) -> None:
        self.start, self.pieces = start, tuple(pieces)
        self.fs, self.channels = self.pieces[0].file.fs, self.pieces[0].file.channels
        self.edges = [0, *accumulate(piece.frames for piece in self.pieces)]
        self.frames = self.edges[-1]

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """Frames `start` up to `stop`, with shape (frames, channels)."""
        blocks, stop = [], min(stop, self.frames)
        while start < stop:
            index = bisect_right(self.edges, start) - 1
            piece, end = self.pieces[index], min(stop, self.edges[index + 1])
            shift = piece.first - self.edges[index]
            blocks.append(piece.file.read(start + shift, end + shift))
            start = end
        return blocks[0] if len(blocks) == 1 else np.concatenate([np.empty((0, self.channels), np.float32), *blocks])


@dataclass(frozen=True, slots=True, eq=False)
class Timeline:
    """Recordings in the order of time."""

    runs: tuple[Run, ...]
    """Each starts `run.start` seconds after `origin`."""
    origin: np.datetime64 | None
    """The UTC date of the first sample, if known."""

    @property
    def files(self) -> list[AudioFile]:
        return list(dict.fromkeys(piece.file for run in self.runs for piece in run.pieces))

    @property
    def effort(self) -> NDArray[np.float64]:
        """Start and end of each stretch that was recorded, in seconds."""
        return merge_spans(np.array([(run.start, run.start + run.frames / run.fs) for run in self.runs]))

    def locate(self, times: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each time, its index in `files` and the seconds into that file's sound."""
        index = {file: place for place, file in enumerate(self.files)}
        starts, files, firsts = np.array(
            [
                (run.start + edge / run.fs, index[piece.file], piece.first / run.fs)
                for run in self.runs
                for edge, piece in zip(run.edges, run.pieces, strict=False)
            ]
        ).T
        piece = (np.searchsorted(starts, times, "right") - 1).clip(0)
        return files[piece].astype(np.intp), times - starts[piece] + firsts[piece]


def read_timeline(paths: PathLike | Iterable[PathLike], *, zone: str | None = None) -> Timeline:
    """Put the recordings of one recorder on one clock.

    Parameters
    ----------
    paths : path, or several
        Sound files, or folders of them. Each starts when its x.wav header, its SoundTrap log or its name says.
        If none is dated, they follow one another without gaps.
    zone : str, optional
        The time zone of dates in file names, such as "Europe/Oslo" or "+02:00". UTC is assumed, with a warning.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    found = [file for path in given for file in (files_in(path, SUFFIXES) if path.is_dir() else [path])]
    if not found:
        raise ValueError(f"there is no sound file in {', '.join(map(str, given)) or 'an empty list'}")
    files = [open_audio(path) for path in found]
    for file in files:
        if (file.fs, file.channels) != (files[0].fs, files[0].channels):
            shapes = (f"{one.path} has {one.channels} channels at {one.fs:g} Hz" for one in (files[0], file))
            raise ValueError(f"{' and '.join(shapes)}; take them one at a time, or with timesep batch")
    starts = [read_starts(path, zone) for path in found]
    if not any(starts):
        if len(files) > 1:
            warnings.warn("the files' names hold no dates, so they were joined without gaps", stacklevel=2)
        return Timeline((Run(0.0, (Piece(file, 0, file.frames) for file in files)),), None)
    if not all(starts):
        raise ValueError(
            f"{found[starts.index([])]} has no date in its name, unlike the others; rename it or leave it out"
        )
    if any(own[0].assumed for own in starts):
        warnings.warn("dates in file names were assumed to be UTC; if they are not, give --zone", stacklevel=2)
    pieces = [pair for file, own in zip(files, starts, strict=True) for pair in _cut(file, own)]
    return _join(sorted(pieces, key=lambda pair: pair[0].date))


def _cut(file: AudioFile, starts: list[Start]) -> list[tuple[Start, Piece]]:
    """A file that is cut short lacks its last segments."""
    starts = starts[:1] + [start for start in starts[1:] if start.frame < file.frames]
    ends = [*(start.frame for start in starts[1:]), file.frames]
    return [(start, Piece(file, start.frame, end - start.frame)) for start, end in zip(starts, ends, strict=True)]


def _join(pieces: list[tuple[Start, Piece]]) -> Timeline:
    origin, end = pieces[0][0].date, -np.inf
    runs: list[tuple[float, list[Piece]]] = []
    for start, piece in pieces:
        seconds = float((start.date - origin) / np.timedelta64(1, "s"))
        if runs and (seconds < end - _OVERLAP or (seconds == runs[-1][0] and seconds < end - start.step / 2)):
            raise ValueError(
                f"{piece.file.path} starts {end - seconds:.6g} s before {runs[-1][1][-1].file.path} ends; "
                "give one recorder's files at a time, or use timesep batch"
            )
        if abs(seconds - end) >= start.step - 1e-6:
            runs.append((seconds, []))
            end = seconds
        runs[-1][1].append(piece)
        end += piece.frames / piece.file.fs
    return Timeline(tuple(Run(*run) for run in runs), origin)
