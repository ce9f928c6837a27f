"""Sound files on one clock: consecutive files joined, and the gaps kept."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timesep._dropouts import Faded
from timesep._spans import merge_spans
from timesep.io._events import warn
from timesep.io._folders import PathLike, as_paths, files_in
from timesep.io._starts import ASSUMED, Start, read_starts
from timesep.io.audio import SUFFIXES, AudioFile, open_audio

_CHANNEL = re.compile(r"(?i)(?<![a-z])(?:ch|chan|channel|hyd|hydrophone|mic|tr|track)[-_ ]?(?:\d+|[a-h])(?![a-z])")
_MERGE = "if they are hydrophones of one array, merge them into one file with several channels"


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
        self.faded = Faded(self)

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
        """Start and end of each stretch that was recorded, in seconds. Zeros are not, so this reads the sound once."""
        return merge_spans(np.concatenate([run.start + run.faded.effort() for run in self.runs]))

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
        Sound files, or folders of them. Each starts when its header, its SoundTrap log or its name says.
        If none is dated, they follow one another without gaps.
    zone : str, optional
        The time zone of dates in file names, such as "Europe/Oslo" or "+02:00". UTC is assumed, with a warning.
    """
    found = list(files_in(given := as_paths(paths), SUFFIXES))
    if not found:
        raise ValueError(f"there is no sound file in {', '.join(map(str, given)) or 'an empty list'}")
    # Numbers that count up from file to file are those of parts, though they may look like milliseconds.
    numbered = _count_up(sorted(_last_number(path.stem) for path in found))
    files, starts = zip(*(read_starts(open_audio(path), zone, not numbered) for path in found), strict=True)
    for file in files:
        if (file.fs, file.channels) != (files[0].fs, files[0].channels):
            shapes = (f"{one.path} has {one.channels} channels at {one.fs:g} Hz" for one in (files[0], file))
            raise ValueError(f"{' and '.join(shapes)}; take them one at a time, or with timesep batch")
    if not any(starts):
        if len({own[0].lower() for path in found if (own := _CHANNEL.search(path.stem))}) > 1:
            raise ValueError(f"{found[0]} and {found[-1]} are named as channels are; {_MERGE}")
        if len(files) > 1:
            warn("the files' names hold no dates, so they were joined without gaps")
        return Timeline((Run(0.0, (Piece(file, 0, file.frames) for file in files)),), None)
    if not all(starts):
        raise ValueError(
            f"{found[starts.index([])]} has no date in its name, unlike the others; rename it or leave it out"
        )
    if any(own[0].assumed for own in starts):
        warn(ASSUMED)
    pieces = [pair for file, own in zip(files, starts, strict=True) for pair in _cut(file, own)]
    pieces.sort(key=lambda pair: (pair[0].date, _last_number(pair[1].file.path.stem)))
    recorders = list(dict.fromkeys(start.recorder for start, _ in pieces))
    counter = len(recorders) == len(files) and _count_up(list(map(_last_number, recorders)))
    timeline = _join(pieces, numbered, counter)
    if len(recorders) > 1 and not (counter and (len(files) > 2 or len(timeline.runs) == 1)):
        warn(
            f"the files seem to be from several recorders, {recorders[0]!r} and {recorders[1]!r}, and were put on one "
            "time line; give one recorder's files at a time, or use timesep batch"
        )
    return timeline


def _last_number(name: str) -> int:
    return int(re.findall(r"\d+", f"0 {name}")[-1])


def _count_up(numbers: list[int]) -> bool:
    return len(numbers) > 1 and numbers[-1] < 1000 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _cut(file: AudioFile, starts: list[Start]) -> list[tuple[Start, Piece]]:
    """A file that is cut short lacks its last segments."""
    starts = starts[:1] + [start for start in starts[1:] if start.frame < file.frames]
    ends = [*(start.frame for start in starts[1:]), file.frames]
    return [(start, Piece(file, start.frame, end - start.frame)) for start, end in zip(starts, ends, strict=True)]


def _join(pieces: list[tuple[Start, Piece]], numbered: bool, counter: bool) -> Timeline:
    """A piece follows the last without a gap unless it starts after that ends, as names may run slow."""
    origin, end, slow = pieces[0][0].date, 0.0, 0.0
    runs: list[tuple[float, list[Piece]]] = []
    for index, (start, piece) in enumerate(pieces):
        seconds, fs = float((start.date - origin) / np.timedelta64(1, "s")), piece.file.fs
        if not runs or seconds - end >= start.step - 1e-6:
            runs.append((end := seconds, []))
        else:
            earlier, last = pieces[index - 1]
            after = float((start.date - earlier.date) / np.timedelta64(1, "s"))
            overlap, parts = last.frames / fs - after, not after and numbered and _are_parts(last.file, piece.file)
            one = start.recorder == earlier.recorder or (counter and after > 0)
            if one and overlap > -start.step and not parts and (repeated := _repeated(last, piece, after, start.step)):
                piece = Piece(piece.file, piece.first + repeated, piece.frames - repeated)
            elif not parts:
                if overlap > (start.step if after else 0) and (after < overlap or not one):
                    raise ValueError(
                        f"{piece.file.path} starts {overlap:.6g} s before {last.file.path} ends; "
                        f"give one recorder's files at a time, or use timesep batch; {_MERGE}"
                    )
                slow = max(slow, end - seconds)
        runs[-1][1].append(piece)
        end += piece.frames / fs
    if slow > 1:
        warn(f"the files' dates run up to {slow:.3g} s behind their sound, which was joined")
    return Timeline(tuple(Run(*run) for run in runs), origin)


def _are_parts(first: AudioFile, second: AudioFile) -> bool:
    """Numbered files with one start are parts, unless they may be channels: as long as each other, and few."""
    counted = re.search(r"(?i)(?:part|pt|seg|split)\D?\d+$|\d{3}$", second.path.stem)
    return bool(counted) or not (first.frames == second.frames or _CHANNEL.search(second.path.stem[-12:]))


def _repeated(last: Piece, piece: Piece, after: float, step: float) -> int:
    """How many frames of `piece`, which starts about `after` seconds into `last`, are in that too."""
    head, fs = piece.file.read(piece.first, piece.first + min(piece.frames, 64)), piece.file.fs
    first, stop = max(round((after - step) * fs), 0), min(round((after + step) * fs) + len(head), last.frames)
    tail = last.file.read(last.first + first, last.first + stop).tobytes()
    if len(np.unique(head)) < 8 or not 0 <= (place := tail.find(head.tobytes())) == tail.rfind(head.tobytes()):
        return 0  # Silence and tones match by chance.
    return min(last.frames - first - place // head[0].nbytes, piece.frames)
