"""When a recording starts: by its name, its SoundTrap log or its x.wav header."""

import re
import struct
import warnings
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

_CLOCK = r"(\d\d)[-:._h]?(\d\d)[-:._m]?(\d\d)"
_END = r"(?:[._](\d{3}))?(?!\d)(z|[-_ ]?utc)?"
_NAMES = (  # A serial number can look like a date, so the surest patterns come first.
    r"^\d+\.(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)" + _END,
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_t .]?" + _CLOCK + _END,
    r"(?<!\d)(\d\d)(\d\d)(\d\d)[-_t.]?(\d\d)(\d\d)(\d\d)" + _END,
)


class Start(NamedTuple):
    """When a stretch of a file starts."""

    date: np.datetime64
    """UTC."""
    step: float
    """How far out the date may be, in seconds."""
    assumed: bool = False
    """Whether nothing gave the zone."""
    frame: int = 0


def read_starts(path: Path, zone: str | None) -> list[Start]:
    """One start for each segment of an x.wav, one for another file that is dated, and none for one that is not."""
    if segments := _segments(path):
        return segments
    named, logged = name_start(path.name, zone), _logged_start(log_of(path))
    if named and logged and abs(named.date - logged.date) > np.timedelta64(2, "s"):
        by_name, by_log = (np.datetime_as_string(start.date, "s") for start in (named, logged))
        warnings.warn(
            f"{path.name} starts at {by_log} UTC by its log, which was used, but {by_name} by its name", stacklevel=2
        )
    return [start for start in (logged, named) if start][:1]


def log_of(path: Path) -> Path:
    """Where a SoundTrap leaves the log of a recording."""
    return path.with_suffix(".log.xml")


def name_start(name: str, zone: str | None) -> Start | None:
    """The last date and time in a file name. They are in `zone`, or UTC."""
    for pattern in _NAMES:
        for *fields, millis, utc in reversed(re.findall(f"(?={pattern})", name.lower())):
            year, month, day, hour, minute, second = map(int, fields)
            try:
                local = datetime(year + (2000 if year < 70 else 1900) * (year < 100), month, day, hour, minute, second)
            except ValueError:
                continue
            date = np.datetime64(local, "ns") + np.timedelta64(int(millis or 0), "ms")
            if zone and not utc:
                from timesep.io._dates import to_utc

                date = to_utc(np.array([date]), zone)[0]
            return Start(date, 0.002 if millis else 1.0, not (utc or zone))
    return None


def _logged_start(log: Path) -> Start | None:
    """Logs are often cut short, and so are no valid XML."""
    if not log.is_file():
        return None
    text = log.read_text("utf-8", "replace")
    if found := re.search(r'SamplingStartTimeUTC="((?:19|20)\d\d-\d\d-\d\dT\d\d:\d\d:\d\d)', text):
        micros = re.search(r'SamplingStartTimeSubS="(\d{1,6}) us', text)
        with suppress(ValueError):
            return Start(np.datetime64(found[1], "ns") + np.timedelta64(int(micros[1]) if micros else 0, "us"), 1.0)
    warnings.warn(f"{log} has no SamplingStartTimeUTC as year-month-day, so it was not used", stacklevel=2)
    return None


def _segments(path: Path) -> list[Start]:
    """The segments in the `harp` chunk of a WAV, which sound libraries skip."""
    chunks: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        if file.read(12)[::8] != b"RW":  # RIFF or RF64, then WAVE.
            return []
        for _ in range(64):
            if len(head := file.read(8)) < 8 or head[:4] == b"data":
                break
            size, position = int.from_bytes(head[4:], "little"), file.tell()
            if head[:4] in (b"fmt ", b"harp"):
                chunks[head[:4]] = file.read(min(size, 1 << 24))
            file.seek(position + size + size % 2)
    if b"harp" not in chunks:
        return []
    try:
        return _read_harp(chunks[b"harp"], *struct.unpack_from("<2xHI4xH", chunks.get(b"fmt ", b"")))
    except (struct.error, ValueError) as error:
        raise ValueError(f"{path} has a damaged x.wav header, so its times are unknown: {error}") from None


def _read_harp(harp: bytes, channels: int, rate: int, frame_bytes: int) -> list[Start]:
    version, count = struct.unpack_from("<B35xH", harp)
    padding = 4 * channels * (version == 2)
    if not count or not frame_bytes:
        raise ValueError("it lists no sound")
    starts, frame = [], 0
    for index in range(count):
        year, month, day, hour, minute, second, millis, length, own_rate = struct.unpack_from(
            "<6BH4xI4xI8x", harp, 56 + padding + index * (32 + padding)
        )
        if own_rate != rate:
            raise ValueError(f"segment {index + 1} has a rate of {own_rate} Hz, and the file {rate} Hz")
        date = np.datetime64(datetime(2000 + year % 200, month, day, hour, minute, second), "ns")
        starts.append(Start(date + np.timedelta64(millis, "ms"), 0.002, frame=frame))
        frame += length // frame_bytes
    return starts
