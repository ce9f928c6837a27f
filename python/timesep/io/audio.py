"""Sound files, read and written in blocks through soundfile."""

import io
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from timesep._audio import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS
from timesep.io._events import warn
from timesep.io._whole import whole_file

_UNREAD = (".m4a", ".aac", ".wma", ".w4v", ".wac", ".wv")
_WRITTEN = (".wav", ".rf64", ".w64", ".aif", ".aiff", ".flac", ".caf")
SUFFIXES = frozenset({*_WRITTEN, ".wave", ".bwf", ".aifc", ".mp3", ".ogg", ".opus", *_UNREAD})
WAV_LIMIT = 2**32 - 2**16
"""Bytes of samples past which `audio_writer` writes RF64."""
_WIDTHS = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_HEADS = {b"RIFF": "<4sI", b"RF64": "<4sI", b"RIFX": ">4sI", b"FORM": ">4sI", b"riff": "<4s12xQ"}
"""How a chunk states its name and size, by the first bytes of a WAV, RF64, AIFF or W64 file."""
_NO_LENGTH = 2**63 - 1
_OGG_PAGE = 255 * 4096  # The most frames in a page. libsndfile 1.2 seeks wrongly within the last.
_MP3_RESERVOIR = 1 << 15  # Frames whose bits a later one may borrow. Without them, a seek gives other samples.


@dataclass(frozen=True, slots=True)
class AudioFile:
    """A sound file whose length has been checked. It holds nothing open, so it pickles and threads can share it."""

    path: Path
    fs: float
    channels: int
    frames: int
    subtype: str
    """How samples are stored, by soundfile's name, such as "PCM_24"."""
    comment: str = ""
    _raw: tuple[int, str] | None = None  # Offset and byte order of the samples, if the header hides some of them.

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[np.float32]:
        """Frames `start` up to `stop`, with shape (frames, channels) and full scale 1."""
        stop = self.frames if stop is None else min(stop, self.frames)
        block = np.empty((max(stop - start, 0), self.channels), np.float32)
        if not len(block):
            return block
        first, raw = start, []
        if self._raw:
            size = self.channels * _WIDTHS[self.subtype]
            samples = np.fromfile(self.path, np.uint8, len(block) * size, offset=self._raw[0] + start * size).data
            first, raw = 0, [io.BytesIO(samples), "r", int(self.fs), self.channels, self.subtype, self._raw[1], "RAW"]
        with _opened(self.path, *raw) as file:
            latest = {"VORBIS": self.frames - _OGG_PAGE, "MPEG_LAYER_III": first - _MP3_RESERVOIR}.get(
                self.subtype, first
            )
            if safe := min(first, max(latest, 0)):
                file.seek(safe)
            file.read(first - safe, "float32")
            if (count := len(file.read(out=block))) < len(block):
                raise ValueError(f"{self.path} is damaged: its sound stops at {(start + count) / self.fs:.3f} s")
        return block


def open_audio(path: str | os.PathLike[str]) -> AudioFile:
    """Open a WAV, RF64, W64, AIFF, FLAC, MP3 or OGG file, or any other that soundfile reads.

    If the header states a wrong length, warns and gives all the sound that is there.
    Raises ValueError if the file is no sound file, and OSError if it cannot be opened.
    """
    path = Path(path)
    if path.suffix.lower() in _UNREAD:
        raise ValueError(f"{path} is compressed in a way that timesep does not read; convert it to WAV or FLAC")
    with path.open("rb") as stream, _opened(path) as file:
        audio = AudioFile(path, float(file.samplerate), file.channels, file.frames, file.subtype, file.comment)
        if not LOWEST_RATE <= audio.fs <= HIGHEST_RATE:
            raise ValueError(f"{path} states a rate of {audio.fs:g} Hz; mend its header, or give samples and a rate")
        if audio.channels > MOST_CHANNELS:
            raise ValueError(f"{path} has {audio.channels} channels; the limit is {MOST_CHANNELS}")
        if file.format in ("FLAC", "MP3", "OGG"):
            stated, audio = audio.frames, replace(audio, frames=_decodable_frames(audio))
        else:
            stated, audio = _check_chunks(stream, audio, file.endian)
    if stated not in (audio.frames, _NO_LENGTH):
        fault = "is cut short" if stated > audio.frames else "has a wrong length in its header"
        warn(
            f"{path} {fault}: it states {stated:,} frames and holds {audio.frames:,} "
            f"({audio.frames / audio.fs:.3f} s), which were read"
        )
    return audio


@contextmanager
def audio_writer(
    path: str | os.PathLike[str], fs: float, channels: int, frames: int, subtype: str = "FLOAT"
) -> Iterator[Any]:
    """A `soundfile.SoundFile` to `write` blocks to, `frames` in all. A WAV that would pass 4 GiB becomes RF64.

    The suffix picks the format, and a `subtype` that it lacks becomes 24 bits. The file appears only once complete.
    """
    import soundfile

    if (suffix := Path(path).suffix.lower()) not in _WRITTEN:
        raise ValueError(f"{path} has no suffix of a sound file; use .wav, .flac, .w64 or .aiff")
    kind = "AIFF" if suffix == ".aif" else suffix[1:].upper()
    if subtype not in _WIDTHS or not soundfile.check_format(kind, subtype):
        subtype = "PCM_24"
    if frames * channels * _WIDTHS[subtype] > WAV_LIMIT:
        if kind == "AIFF":
            raise ValueError(f"{path} would pass the 4 GiB that AIFF can hold; use .wav")
        kind = "RF64" if kind == "WAV" else kind
    try:
        with (
            whole_file(path) as draft,
            soundfile.SoundFile(_name(draft), "w", round(fs), channels, subtype, format=kind) as file,
        ):
            yield file
    except soundfile.LibsndfileError as error:
        raise ValueError(f"cannot write {channels} channels at {fs:g} Hz to {path}: {error.error_string}") from error


def _name(path: Path) -> str | bytes:
    """soundfile cannot encode every name that Linux allows, and cannot share a file descriptor on Windows."""
    return str(path) if sys.platform == "win32" else os.fsencode(path)


@contextmanager
def _opened(path: Path, *raw: Any) -> Iterator[Any]:
    """A `soundfile.SoundFile` of `path`; or of `raw`, the arguments for samples that were taken out of it."""
    import soundfile

    try:
        with soundfile.SoundFile(*raw or [_name(path)]) as file:
            # Otherwise soundfile seeks after every read, which fails at the end of a FLAC that states no length.
            file.seekable = lambda: False
            yield file
    except soundfile.LibsndfileError as error:
        reason = error.error_string if path.stat().st_size else "the file is empty"
        raise ValueError(f"{path} cannot be read as sound: {reason}") from error


def _decodable_frames(audio: AudioFile) -> int:
    """The stated length if the last frame is there; otherwise as many as decode."""
    if audio.frames != _NO_LENGTH:
        with suppress(ValueError):
            audio.read(max(audio.frames - 1, 0))
            return audio.frames
    frames, block = 0, np.empty((4096, audio.channels), np.int16)
    with suppress(ValueError), _opened(audio.path) as file:
        while count := len(file.read(out=block)):
            frames += count
    return frames


def read_chunks(path: Path, *names: bytes) -> dict[bytes, bytes]:
    """The bodies of those of `names` that the file has. libsndfile passes over the chunks that it does not know."""
    with path.open("rb") as stream:
        chunks = islice(_walk(stream, stream.read(4)), 64)
        return {name: stream.read(min(size, 1 << 24)) for name, size, _ in chunks if name in names}


def _walk(stream: BinaryIO, magic: bytes, position: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """The name and stated size of each chunk's body, at which `stream` is left, and where the next chunk starts."""
    first, counted, align = (40, 24, 8) if magic == b"riff" else (12, 0, 2)  # W64 counts a chunk's head in its size.
    head, position, long_size = struct.Struct(_HEADS.get(magic, "")), position or first, None
    while magic in _HEADS and position + head.size <= os.fstat(stream.fileno()).st_size:
        stream.seek(position)
        name, size = head.unpack(stream.read(head.size))
        size = long_size if (name, size) == (b"data", 0xFFFFFFFF) and long_size is not None else max(size - counted, 0)
        position += head.size + size + -size % align
        yield name, size, position
        if name == b"ds64":
            long_size = int.from_bytes(stream.read(16)[8:], "little")


def _check_chunks(stream: BinaryIO, audio: AudioFile, endian: str) -> tuple[int, AudioFile]:
    """The number of frames that the header states, and `audio` with all those that the file holds.

    libsndfile reads a file that is cut short, or whose length was never filled in, without complaint.
    """
    magic, end = stream.read(4), os.fstat(stream.fileno()).st_size
    name, size, padded = next((one for one in _walk(stream, magic) if one[0] in (b"data", b"SSND")), (b"", 0, 0))
    if not name or audio.subtype not in _WIDTHS:
        return audio.frames, audio
    offset, skip = stream.tell(), 8 + int.from_bytes(stream.read(4)) if name == b"SSND" else 0
    offset, size, frame = offset + skip, max(size - skip, 0), audio.channels * _WIDTHS[audio.subtype]
    # Not every writer pads.
    whole = offset + size <= end and any(_ends_cleanly(stream, magic, at, end) for at in (offset + size, padded))
    frames = (size if whole else end - offset) // frame
    endian = endian.replace("FILE", "BIG" if _HEADS[magic].startswith(">") else "LITTLE")
    return size // frame, replace(audio, frames=frames, _raw=(offset, endian) if frames > audio.frames else None)


def _ends_cleanly(stream: BinaryIO, magic: bytes, position: int, end: int) -> bool:
    """Whether what starts at `position` is the end of the file, a chunk or a tag, rather than more samples."""
    for name, size, _ in _walk(stream, magic, position):
        return name.startswith((b"ID3", b"TAG")) or (all(32 <= code < 127 for code in name) and position + size <= end)
    return True
