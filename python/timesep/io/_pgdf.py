"""PAMGuard's binary click files. Records vary in length, so each field is gathered from all of them at once."""

import io
import mmap
import statistics
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._control import Progress
from timesep.io._events import NoEvents, warn
from timesep.io._options import Reading
from timesep.io._pamguard import sample_period
from timesep.io._table import Table, from_frame

_CHUNK = struct.Struct(">ii")
_FILE_FOOTER, _MODULE_HEADER, _NOISE = -2, -3, -6
_NANOS, _CHANNELS, _UID, _SAMPLE, _DURATION, _BAND, _MILLIS, _DELAYS = (1 << bit for bit in range(1, 9))
_WORDS = (0x400, 0x800, 0x1000, 0x2000)  # Sequence map, noise, signal and signal excess: four bytes each.
_LAST_MILLIS = 7e12  # The year 2191.
_HOUR, _SLACK = 3_600_000, 60_000  # Milliseconds. A click may be dated a little outside its file.


class _Clicks(NamedTuple):
    name: str
    module: str
    columns: dict[str, NDArray[Any]]
    start: int
    end: int
    """By the header and the footer, in milliseconds since 1970; 0 if there is no footer."""


def read_pgdf(
    paths: Sequence[Path], reading: Reading, progress: Progress | None
) -> tuple[Table, NDArray[np.datetime64]]:
    """The clicks in `paths`, and the dates at which each file starts and ends. Other modules' files are passed over."""
    files, other = [], None
    for done, path in enumerate(paths, 1):
        try:
            files.append(_read_file(path))
        except NoEvents as error:
            other = error
        except ValueError as error:
            if len(paths) == 1:
                raise
            warn(f"{path} was left out: {error}")
        if progress:
            progress(done / len(paths))
    if not files:
        raise other if other and len(paths) == 1 else ValueError("none of its .pgdf files holds clicks")
    modules = sorted({file.module for file in files})
    files = sorted((file for file in files if reading.sheet in (None, file.module)), key=lambda file: file.start)
    if len({file.module for file in files}) != 1:
        raise ValueError(f"it holds the clicks of the detectors {modules}; choose one with --sheet")
    columns = {name: np.concatenate([file.columns[name] for file in files]) for name in files[0].columns}
    if np.isfinite(delays := columns.pop("delay_samples")).any():
        period = 1 / reading.rate if reading.rate else sample_period(columns["UTC"], columns["startSample"]) / 1000
        columns["delay_s"] = np.fmin(columns["delay_s"], (delays * period).round(10))
    frame = pd.DataFrame({name: values for name, values in columns.items() if name == "UTC" or _known(values)})
    frame["UTC"] = pd.DatetimeIndex(columns["UTC"].astype("M8[ms]"), tz="UTC")
    names = pd.Categorical([file.name for file in files])
    frame["BinaryFile"] = names.repeat([len(file.columns["UTC"]) for file in files])
    return from_frame(frame), _spans(files)


def _header_shift(file: _Clicks) -> int | None:
    """The milliseconds that put a file's header and footer round its clicks, if they are in another zone."""
    if not len(millis := file.columns["UTC"]) or file.end < file.start:
        return None
    shifts = sorted(range(-14 * _HOUR, 14 * _HOUR + 1, _HOUR // 4), key=lambda shift: (shift % _HOUR > 0, abs(shift)))
    least, most = int(millis.max()) - file.end - _SLACK, int(millis.min()) - file.start + _SLACK
    return next((shift for shift in shifts if least <= shift <= most), None)


def _spans(files: list[_Clicks]) -> NDArray[np.datetime64]:
    """When each file starts and ends, on the clock of the clicks. A file that cannot tell follows the others."""
    shifts = [_header_shift(file) for file in files]
    usual = statistics.mode([shift for shift in shifts if shift is not None] or [0])
    if shift := next(filter(None, shifts), 0):
        warn(f"the headers' clock is {shift / _HOUR:g} h from the clicks', which was used")
    spans = []
    for file, own in zip(files, shifts, strict=True):
        start, end = np.array([file.start, max(file.start, file.end)]) + (usual if own is None else own)
        spans.append((file.columns["UTC"].min(initial=start), file.columns["UTC"].max(initial=end)))
    return np.array(spans).astype("M8[ms]")


def _known(values: NDArray[Any]) -> bool:
    return not len(values) or bool((values >= 0).any() if values.dtype.kind == "i" else np.isfinite(values).any())


def click_numbers(path: Path) -> tuple[str, list[int]]:
    """The detector that made a file, and each click's `ClickNo`, which counts the records of noise too."""
    *_, module, position = _read_header(data := path.read_bytes())
    starts, others, _ = _walk(data, position)
    return module, np.searchsorted(sorted(starts + others[_NOISE]), starts).tolist()


def _read_file(path: Path) -> _Clicks:
    with path.open("rb") as file:
        layout, start, module, position = _read_header(file.read(1 << 12))
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    starts, others, position = _walk(data, position)
    if position < len(data):
        warn(f"{path} is cut short or damaged at byte {position:,}; read the {len(starts):,} clicks before it")
    if starts and not others[_MODULE_HEADER]:
        raise ValueError("it is damaged: its module header is missing")
    version = next((int.from_bytes(data[at + 8 : at + 12]) for at in others[_MODULE_HEADER]), 0)
    columns = _read_records(_Cursor(data, np.array(starts, np.int64)), layout, version)
    if not ((columns["UTC"] >= 0) & (columns["UTC"] < _LAST_MILLIS)).all():
        raise ValueError("it is damaged: a click has an impossible date")
    end = next((int.from_bytes(data[at + 12 : at + 20]) for at in others[_FILE_FOOTER]), 0)
    return _Clicks(path.name, module, columns, start, end if end < _LAST_MILLIS else 0)


def _read_header(head: bytes) -> tuple[int, int, str, int]:
    """The file's format number, start, module name and header length. The length that it states is too short."""
    if head[12:24] != b"PAMGUARDDATA":
        raise ValueError("it is no PAMGuard binary file" if head else "it is empty")
    fields = io.BytesIO(head[24:])

    def text() -> str:
        return fields.read(*struct.unpack(">H", fields.read(2))).decode(errors="replace")

    try:
        _, _, (start,) = text(), text(), struct.unpack(">q16x", fields.read(24))
        kind, module, stream, (extra,) = text(), text(), text(), struct.unpack(">I", fields.read(4))
    except struct.error:
        raise ValueError("it is cut short within its header") from None
    if not kind.endswith("Click Detector") or stream != "Clicks":
        raise NoEvents(f"it holds no clicks, but the {stream!r} of the {kind!r} module {module!r}")
    if not 0 <= start < _LAST_MILLIS:
        raise ValueError("it is damaged: it has an impossible start date")
    return int.from_bytes(head[8:12], "big"), start, module, 24 + fields.tell() + extra


def _walk(data: mmap.mmap | bytes, position: int) -> tuple[list[int], dict[int, list[int]], int]:
    """Where each click starts, where the chunks of each other kind do, and where the sound chunks end."""
    starts, others, size, unpack = list[int](), defaultdict[int, list[int]](list), len(data), _CHUNK.unpack_from
    while position + 8 <= size:
        length, kind = unpack(data, position)
        if length < 8 or position + length > size:
            break
        (starts if kind >= 0 else others[kind]).append(position)
        position += 48 if (kind, length) == (_FILE_FOOTER, 36) else length  # Early footers state too little.
    return starts, others, position


class _Cursor:
    """A place in every record."""

    def __init__(self, data: mmap.mmap, starts: NDArray[np.int64]) -> None:
        self._data, self.at, self._ends = data, starts.copy(), starts + 8
        self._ends = starts + self.take(">i4")
        self.at += 4

    def peek(self, code: str, present: Any = True, skip: Any = 0) -> NDArray[Any]:
        """The next field of each record: NaN or -1 where it is not `present`."""
        kind = np.dtype(code)
        if (present & (self.at + skip + kind.itemsize > self._ends)).any():
            raise ValueError("it is damaged, or of an unknown version: a click is shorter than its fields")
        fields: NDArray[Any] = np.ndarray(len(self._data) - kind.itemsize + 1, kind, self._data, strides=1)
        missing = np.float64(np.nan) if kind.kind == "f" else np.int64(-1)
        with np.errstate(invalid="ignore"):
            return np.where(present, fields[np.where(present, self.at + skip, 0)], missing)

    def take(self, code: str, present: Any = True) -> NDArray[Any]:
        values = self.peek(code, present)
        self.at += np.dtype(code).itemsize * present
        return values

    def floats(self, present: Any, wanted: int) -> list[NDArray[Any]]:
        """The first few of a counted list of floats."""
        count = self.take(">u2", present).clip(0)
        values = [self.peek(">f4", count > index, 4 * index) for index in range(wanted)]
        self.at += 4 * count
        return values


def _read_records(cursor: _Cursor, layout: int, version: int) -> dict[str, NDArray[Any]]:
    millis = cursor.take(">i8")
    flags = cursor.take(">u2") if layout >= 3 else np.full(len(millis), _NANOS | _CHANNELS if layout == 2 else 0)
    cursor.at += 8 * (flags & _NANOS > 0)
    channels = cursor.take(">u4", flags & _CHANNELS > 0)
    uid, sample = cursor.take(">i8", flags & _UID > 0), cursor.take(">i8", flags & _SAMPLE > 0)
    cursor.at += 4 * (flags & _DURATION > 0) + 8 * (flags & _BAND > 0) + 4 * (flags & _MILLIS > 0)
    (delay,) = cursor.floats(flags & _DELAYS > 0, 1)
    cursor.at += sum(4 * (flags & word > 0) for word in _WORDS)
    body = cursor.take(">i4") > 0
    if version <= 3:
        sample, channels = cursor.take(">i8", body), cursor.take(">u4", body)
    cursor.at += 4  # The channels that triggered.
    kind = cursor.take(">i2", body)
    cursor.at += 4 * (version >= 2)
    (delay_samples,) = cursor.floats(body & (version <= 3), 1)
    bearing, elevation = cursor.floats(body, 2)
    if layout <= 4:  # A pair of angles is a cone round the array's axis, and a roll about that.
        cone, roll = bearing, elevation
        bearing = np.where(np.isnan(roll), cone, np.arctan2(np.sin(cone) * np.cos(roll), np.cos(cone)))
        elevation = np.arcsin(np.sin(cone) * np.sin(roll))
    if version >= 3:
        cursor.floats(body, 0)
    cursor.at += 2 * (version <= 3)
    peak = cursor.take(">f4", body)
    return {
        "UID": uid,
        "UTC": millis,
        "startSample": sample,
        "ChannelBitmap": channels,
        "SpeciesCode": kind,
        "bearing_deg": np.degrees(bearing).round(4),
        "elevation_deg": np.degrees(elevation).round(4),
        "delay_s": delay.round(10),
        "delay_samples": delay_samples,
        "amplitude_db": (20 * np.log10(np.where(peak > 0, peak, np.nan))).round(3),
    }
