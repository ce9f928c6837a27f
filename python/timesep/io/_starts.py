"""When a recording starts, and who made it: by its header, its SoundTrap log or its name."""

import re
import struct
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timesep._audio import as_rate
from timesep.io._events import warn
from timesep.io.audio import AudioFile, read_chunks

_DAY, _CLOCK = r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)", r"(\d\d)[-:._h]?(\d\d)[-:._m]?(\d\d)"
OFFSET = r"[+-]\d\d?(?:\.50?|\.75|[:.]?(?:00|30|45))?(?!\d)"
"""What may follow the letters UTC in a name or a header."""
_END = (  # Not a rate, nor the date that follows. A dash begins a zone only in an ISO date; see name_start.
    r"(?!\d)(?:(?:[.,](?=\d{1,6}(?!\d))|_(?=\d{3}(?!\d)))(\d+)(?!\d| ?k|hz))?"
    rf"(z(?![a-z])|[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d)|[-_ ]?(?:utc|gmt)(?:{OFFSET})?)?"
)
_NAMES = (  # A serial number can look like a date, so the surest patterns come first.
    r"(?<=\d\.)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)" + _END,
    _DAY + r"(?:[-_t $.@]{0,3}| at )" + _CLOCK + _END,
    r"(?<!\d)(\d\d)[-.]?(\d\d)[-.]?(\d\d)[-_t.]?" + _CLOCK + _END,
    _DAY + r"[-_t ](\d\d)[-h]?(\d\d)()" + _END,
)
_YEAR_LAST = re.compile(r"(?<!\d)(?<!\d[-.])(\d\d)([-.])(\d\d)\2((?:19|20)\d\d)(?!\d)")
_TWELVE_HOURS = re.compile(r"(?i)(?<!\d)(\d\d?)([-.:]\d\d[-.:]\d\d)[ _]?([ap])m(?![a-z\d])")
ASSUMED = "dates in file names were assumed to be UTC; if they are not, give --zone"
DAY = 86400.0
_LOST = 0.05
"""Seconds of missing sound that a log may state of a whole file. Those seen state a few milliseconds."""


class Start(NamedTuple):
    """When a stretch of a file starts."""

    date: np.datetime64
    """UTC."""
    step: float
    """How far out the date may be, in seconds."""
    assumed: bool = False
    """Whether nothing gave the zone."""
    frame: int = 0
    recorder: str = ""
    """What tells its recorder from others: a serial number, or the name without its dates."""
    of_day: float = 0.0
    """Seconds since midnight, as the name has them."""


def read_starts(file: AudioFile, zone: str | None, fraction: bool) -> tuple[AudioFile, list[Start]]:
    """`file` with its true rate, and the start of each of its stretches; none if it is not dated."""
    path, chunks = file.path, read_chunks(file.path, b"fmt ", b"harp", b"guan")
    if b"harp" in chunks:
        try:
            return _read_harp(file, chunks[b"harp"], *struct.unpack_from("<12xH", chunks.get(b"fmt ", b"")))
        except (struct.error, ValueError) as error:
            raise ValueError(f"{path} has a damaged x.wav header, so its times are unknown: {error}") from None
    if re.search("(?i)threshold|trigger", file.comment) or path.stem.endswith("T"):
        _refuse_triggered(path)
    named, logged = name_start(path.name, zone, file.fs, fraction), _logged_start(log_of(path))
    stated = logged or _stated_start(f"{file.comment}\n{chunks.get(b'guan', b'').decode(errors='replace')}", zone)
    if named and stated:
        apart = abs(named.date - stated.date) / np.timedelta64(1, "s")
        if (apart if logged or apart > 14 * 3600 else (apart + 2) % 900 - 2) > 2:  # A header explains its own zone.
            by_name, own = (np.datetime_as_string(start.date, "s") for start in (named, stated))
            source = "log" if logged else "header"
            warn(f"{path.name} starts at {own} UTC by its {source}, which was used, but {by_name} by its name")
        elif stated.assumed or (apart < 1 and named.step < stated.step):
            stated = named
        stated = stated._replace(recorder=stated.recorder or named.recorder)
    return file, [start for start in (stated, named) if start][:1]


def log_of(path: Path) -> Path:
    """Where a SoundTrap leaves the log of a recording."""
    return path.with_suffix(".log.xml")


def name_start(name: str, zone: str | None, rate: float = 0, fraction: bool = True) -> Start | None:
    """The first date and time in a file name. Unless it states a zone it is in `zone`, or UTC."""
    name = _TWELVE_HOURS.sub(_in_24_hours, _YEAR_LAST.sub(_year_first, re.sub(r"(?i)\.[a-z]\w{1,3}$", "", name)))
    for pattern in _NAMES:
        first, rest = None, name
        # From the right, since a serial number and the date after it can pass for a date and a time.
        for found in reversed(list(re.finditer(f"(?=({pattern}))", rest.lower()))):
            *fields, digits, stated = found.groups("")[1:]
            with suppress(ValueError):
                if first is None or found.end(1) <= first[0]:
                    year, month, day, hour, minute, second = (int(field or 0) for field in fields)
                    year += (2000 if year < 70 else 1900) * (year < 100)
                    local = datetime(year, month, day, hour, minute, second)
                    digits = digits * (fraction and int(digits or 0) not in (rate, rate / 1000))
                    stated = stated * (not re.match(r"-\d", stated) or bool(re.search(r"\dt\d", found[1])))
                    first, rest = (found.start(), local, digits, stated), rest[: found.start()] + rest[found.end(1) :]
        if first:
            return _start(*first[1:], zone)._replace(recorder=rest.strip("-_. "))
    return None


def table_start(name: str, zone: str | None) -> Start | None:
    """As `name_start`; but a table may be named by a day alone, which starts at midnight and has the step `DAY`."""
    at_midnight = re.sub(_DAY + r"(?!T?\d)", r"\g<0>T000000", _YEAR_LAST.sub(_year_first, name))
    day = name_start(at_midnight, zone, fraction=False)
    return name_start(name, zone) or (day and day._replace(step=DAY))


def _year_first(found: re.Match[str]) -> str:
    """Dotted dates have the day first. One that may have either order is no date."""
    day, mark, month, year = found.groups()
    day, month = (month, day) if int(month) > 12 else (day, month)
    return year + month + day if mark == "." or int(day) > 12 or day == month else ""


def _in_24_hours(found: re.Match[str]) -> str:
    return f"{int(found[1]) % 12 + 12 * (found[3] in 'pP'):02}{found[2]}" if int(found[1]) <= 12 else found[0]


def _start(local: datetime, fraction: str, stated: str, zone: str | None) -> Start:
    date = np.datetime64(local, "ns") + np.timedelta64(int(fraction[:9].ljust(9, "0")), "ns")
    if zone and not stated:
        from timesep.io._dates import to_utc

        date = to_utc(np.array([date]), zone)[0]
    step = max(10.0 ** -len(fraction), 0.002)
    return Start(date - utc_offset(stated), step, not (stated or zone), of_day=(local - local.min).seconds)


def utc_offset(zone: str) -> np.timedelta64:
    """How far east of UTC a zone is that is written as Z, UTC-5, +0530, +5.5 or the like."""
    found = re.search(r"([+-])(\d\d?(?:\.50?|\.75)?)(?:[:.]?(\d\d))?(?!\d)", zone)
    minutes = int(f"{found[1]}1") * (60 * float(found[2]) + int(found[3] or 0)) if found else 0
    return np.timedelta64(int(minutes), "m")


def _stated_start(text: str, zone: str | None) -> Start | None:
    """The start in an AudioMoth's comment, or in GUANO."""
    serial = re.search(r"(?m)(?:by AudioMoth|^Serial:) *(\w+)", text)
    with suppress(ValueError):
        if found := re.search(r"Recorded at (\S+ \S+) \((UTC.*?)\)", text):
            start = _start(datetime.strptime(found[1], "%H:%M:%S %d/%m/%Y"), "", found[2], zone)
        elif found := re.search(r"(?m)^Timestamp: *((?:19|20)[\d-]{8}[T ][\d:]{8})\.?(\d*)(Z|[+-][\d:]+|)", text):
            start = _start(datetime.fromisoformat(found[1]), found[2].rstrip("0"), found[3], zone)
        return found and start._replace(recorder=serial[1] if serial else "")
    return None


def _refuse_triggered(path: Path) -> None:
    """An AudioMoth writes one block of 512 bytes for each quiet stretch: 32 samples of 1 or -1, and then zeros."""
    if count := path.stat().st_size // 512:
        blocks = np.memmap(path, "<i2", "r", shape=(count, 256))
        blocks = blocks[(np.abs(blocks[:, :32]) == 1).all(axis=1)]
        if not blocks[:, 32:].any(axis=1).all():
            raise ValueError(f"{path} is triggered, so its quiet stretches are cut out; expand it with AudioMoth's app")


def _logged_start(log: Path) -> Start | None:
    """Logs are often cut short, and so are no valid XML."""
    if not log.is_file():
        return None
    text = log.read_text("utf-8", "replace")
    if stream := re.search(r'<CFG ID="(\d+)"(?:(?!</CFG>).)*<SUFFIX>\s*wav\s*<', text, re.DOTALL):
        text = "".join(re.findall(rf'<PROC_EVENT ID="{stream[1]}">[^>]*>', text))  # Click snippets have their own.
    if (gap := re.search(r'CumulativeSamplingGap="(\d+) us', text)) and int(gap[1]) / 1e6 > _LOST:
        warn(f"by {log.name}, {int(gap[1]) / 1e6:.4g} s of sound were lost at unknown places, so later times are early")
    if found := re.search(r'SamplingStartTimeUTC="((?:19|20)\d\d-\d\d-\d\dT\d\d:\d\d:\d\d)', text):
        micros = re.search(r'SamplingStartTimeSubS="(\d{1,6}) us', text)
        with suppress(ValueError):
            return Start(np.datetime64(found[1], "ns") + np.timedelta64(int(micros[1]) if micros else 0, "us"), 1.0)
    warn(f"{log} has no SamplingStartTimeUTC as year-month-day, so it was not used")
    return None


def _read_harp(file: AudioFile, harp: bytes, frame_bytes: int) -> tuple[AudioFile, list[Start]]:
    """The segments of an x.wav. Theirs is the true rate: that of the WAV header may be made up for playback."""
    version, count = struct.unpack_from("<B35xH", harp)
    padding, starts, rates, frame = 4 * file.channels * (version == 2), [], set[int](), 0
    named = name_start(file.path.name, None)
    for index in range(count):
        year, month, day, hour, minute, second, millis, length, rate = struct.unpack_from(
            "<6BH4xI4xI8x", harp, 56 + padding + index * (32 + padding)
        )
        date = np.datetime64(datetime(2000 + year % 200, month, day, hour, minute, second), "ns")
        starts.append(Start(date + np.timedelta64(millis, "ms"), 0.002, False, frame, named.recorder if named else ""))
        frame, rates = frame + length // max(frame_bytes, 1), rates | {rate}
    if len(rates) != 1:
        raise ValueError(f"its segments have the rates {sorted(rates)}" if rates else "it lists no sound")
    return replace(file, fs=as_rate(rates.pop())), starts
