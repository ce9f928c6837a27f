"""Dates and clock times, in any spelling, to the nanosecond."""

import re
import unicodedata
import warnings
import zoneinfo
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?P<zone>Z|[+-]\d\d:?\d\d)?")
ISO_BYTES = "S40"
"""Holds the longest `ISO` date and a few bytes more, so that a longer cell cannot pass for one."""

_BLOCK = 1 << 14
_CLOCK = re.compile(r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?")
_DATE = re.compile(
    r"(?P<day>\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(?:\d{4}|\d\d)|\d{8}(?=[T_ ]\d{6})"
    r"|\d\d?[- ][A-Za-z]{3,9}\.?[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
    r"(?:(?:[Tt_]|,? +)(?P<clock>\d\d?:\d\d(?::\d\d)?|\d{6})(?P<fraction>[.,]\d+)? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>[Zz]|UTC|GMT|(?:UTC)?[+-]\d\d(?::?\d\d)?)?)?"
)


def is_date(cell: str) -> bool:
    """Whether `cell` starts with a date, with or without a time."""
    return bool(_DATE.match(_plain(cell)))


def is_clock(cell: str) -> bool:
    """Whether `cell` is a time of day or a duration, such as 12:30:01.5."""
    return bool(_CLOCK.fullmatch(_plain(cell)))


def time_zone(name: str) -> tzinfo:
    """The zone with a name such as "Europe/Oslo", "UTC" or "+02:00"."""
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo  # type: ignore[return-value]
    try:
        return zoneinfo.ZoneInfo(name)
    except (ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        raise ValueError(f"zone is {name!r}; give a name such as Europe/Oslo, or an offset such as +02:00") from None


def to_utc(local: NDArray[np.datetime64], zone: str | None) -> NDArray[np.datetime64]:
    """Dates on the clock of `zone`, in UTC."""
    if zone is None:
        return local
    clock = time_zone(zone)
    try:
        return np.asarray(pd.DatetimeIndex(local).tz_localize(clock, ambiguous="infer").tz_convert(None), "M8[ns]")
    except Exception as error:  # Its type depends on the version of pandas.
        raise ValueError(
            f"a date falls where the clocks of {zone} changed ({error}); give --zone as an offset, such as +02:00"
        ) from None


def read_dates(column: "pd.Series[Any]", day_first: bool | None, zone: str | None) -> NDArray[np.datetime64]:
    """The dates in `column` in UTC, NaT where a cell holds none. Those that state no zone are in `zone`."""
    if column.dtype.kind == "M":
        if column.dt.tz is not None:
            return _nanoseconds(column.dt.tz_convert(None))
        return to_utc(_nanoseconds(column), zone)
    with suppress(ValueError):
        return _read_iso(np.asarray(column.to_numpy(), ISO_BYTES), zone)
    if column.dtype.kind == "S":
        column = column.astype(object).str.decode("utf-8", "replace")
    found = [_DATE.fullmatch(_plain(str(cell))) for cell in column.tolist()]
    days = _read_days({parts["day"] for parts in found if parts}, day_first, str(column.name))
    iso = [f"{days[parts['day']]}T{_clock(parts)}" if parts else "" for parts in found]
    dates = _nanoseconds(pd.to_datetime(iso, format="ISO8601", errors="coerce"))
    codes, zones = pd.factorize(np.array([parts and parts["zone"] for parts in found], object))
    if len(zones) and zone is None and not np.isnat(dates[codes < 0]).all():
        raise ValueError(f"only some dates in column {column.name!r} state a zone; give that of the others with --zone")
    dates[codes < 0] = to_utc(dates[codes < 0], zone)
    return np.asarray(dates - np.array([*map(_offset, zones), 0], "m8[m]")[codes])


def read_clock_times(column: "pd.Series[Any]") -> NDArray[np.timedelta64]:
    """Times of day or durations, NaT where a cell holds none. 12:30.5 has minutes and seconds."""
    if column.dtype.kind == "m":
        return column.to_numpy("m8[ns]")
    spans: list[float] = []
    for cell in column.tolist():
        text = _plain(str(cell)).upper().replace(",", ".")
        fields = [float(field) for field in text.rstrip(" APM").split(":")] if _CLOCK.fullmatch(text) else [np.nan]
        if text.endswith("M") and len(fields) > 1:
            fields = [fields[0] % 12 + 12 * text.endswith("PM"), *fields[1:], 0][:3]
        spans.append(sum(field * 60**place for place, field in enumerate(reversed(fields))))
    seconds = np.array(spans)
    return np.asarray(np.rint(np.where(seconds < 9e9, seconds, np.nan) * 1e9), "m8[ns]")


def unwrap(seconds: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """Clock times that are in order but for starting again at midnight, or at each hour, made to run on."""
    period = 3600 if seconds.max(initial=0) < 3600 else 86400
    steps = np.diff(seconds, prepend=seconds[:1])
    wraps = steps < -period / 2
    if not wraps.any() or seconds.max() >= period or ((steps < -60) & ~wraps).any():
        return seconds
    turn = "the hour" if period == 3600 else "midnight"
    warnings.warn(
        f"column {name!r} has no dates; where its times fall back, they were taken to pass {turn}", stacklevel=2
    )
    return seconds + period * np.cumsum(wraps)


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip()


def _nanoseconds(dates: Any) -> NDArray[np.datetime64]:
    """`dates` as datetime64[ns], with NaT for those that it cannot hold."""
    given = np.asarray(dates)
    years = given.astype("M8[Y]")
    return np.where(
        (years > np.datetime64("1700")) & (years < np.datetime64("2250")), given, np.datetime64("NaT", "s")
    ).astype("M8[ns]")


def _read_iso(cells: NDArray[np.bytes_], zone: str | None) -> NDArray[np.datetime64]:
    """The quick way, for ISO dates of a few lengths and zones. Raises ValueError for any others."""
    dates, zoned = np.empty(len(cells), "M8[ns]"), set()
    for start in range(0, len(cells), _BLOCK):
        block, out = np.ascontiguousarray(cells[start : start + _BLOCK]), dates[start : start + _BLOCK]
        left: Any = slice(None)
        for _ in range(32):
            if not (first := ISO.fullmatch(block[left][0].decode())):
                raise ValueError
            zoned.add(bool(first["zone"]))
            out[left], unlike = _read_alike(block[left], first)
            if unlike is None:
                break
            left = np.arange(len(block))[left][unlike]
        else:
            raise ValueError
    if len(zoned) > 1:
        raise ValueError
    return dates if True in zoned else to_utc(dates, zone)


def _read_alike(
    cells: NDArray[np.bytes_], first: re.Match[str]
) -> tuple[NDArray[np.datetime64], NDArray[np.bool_] | None]:
    """The dates that differ from the `first` only in their digits, and which cells, if any, are not such."""
    zone = first["zone"] or ""
    shape = re.sub(r"\d", "0", first[0].removesuffix(zone))
    least, reach = _template(shape, zone)
    digits = cells.view(np.uint8) - least[: cells.nbytes]
    wrong = digits > reach[: cells.nbytes]
    unlike = np.asarray(wrong.reshape(len(cells), -1).any(axis=1)) if wrong.any() else None
    nanoseconds = np.zeros(len(cells), np.int64)
    for place in (17, 18, *range(20, len(shape))):
        nanoseconds *= 10
        nanoseconds += digits[place :: cells.itemsize]
    nanoseconds *= 10 ** (9 - len(shape[20:]))
    # The first 16 letters hold the minute, which seldom changes.
    words = cells.view(np.uint64).reshape(len(cells), -1)
    new = np.flatnonzero(np.r_[True, (words[1:, 0] != words[:-1, 0]) | (words[1:, 1] != words[:-1, 1])])
    minutes = _nanoseconds(cells[new].astype("S16").astype("M8[m]") - np.timedelta64(_offset(zone), "m"))
    return minutes.repeat(np.diff(new, append=len(cells))) + nanoseconds.view("m8[ns]"), unlike


@lru_cache(maxsize=8)
def _template(shape: str, zone: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For each letter of a block of dates, its least code and how much greater that may be."""
    least = np.array([shape + zone], ISO_BYTES).view(np.uint8)
    reach = np.where((least == ord("0")) & (np.arange(len(least)) < len(shape)), 9, 0).astype(np.uint8)
    reach[17] = 5
    return np.tile(least, _BLOCK), np.tile(reach, _BLOCK)


def _offset(zone: str) -> int:
    """Minutes east of UTC."""
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if "-" in zone else 1)


def _clock(parts: re.Match[str]) -> str:
    clock = parts["clock"] or "0:00"
    hour, minute, second = [*clock.split(":"), "00"][:3] if ":" in clock else (clock[:2], clock[2:4], clock[4:])
    hours = int(hour) % 12 + 12 * (parts["half"].lower() == "pm") if parts["half"] else int(hour)
    return f"{hours:02}:{minute}:{second}.{(parts['fraction'] or '.0')[1:10]}"


def _read_days(days: set[str], day_first: bool | None, name: str) -> dict[str, str]:
    """Each of `days` as year-month-day. One order of day and month holds for all."""
    pairs = {day: found for day in sorted(days) if (found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d+)", day))}
    if day_first is None:
        if any(int(found[1]) > 12 for found in pairs.values()):
            day_first = True
        elif any(int(found[3]) > 12 for found in pairs.values()):
            day_first = False
        elif doubtful := [day for day, found in pairs.items() if int(found[1]) != int(found[3]) and found[2] != "."]:
            raise ValueError(
                f"{doubtful[0]!r} in column {name!r} may have its day or its month first; "
                "give --day-first or --month-first"
            )
    read = {}
    for day in days:
        spelling = "mixed"
        if found := pairs.get(day):
            spelling = found[2].join(
                [*(("%m", "%d") if day_first is False else ("%d", "%m")), "%y" if len(found[4]) == 2 else "%Y"]
            )
        elif found := re.match(r"\d{4}([-/.]?)", day):
            spelling = found[1].join(["%Y", "%m", "%d"])
        read[day] = str(pd.to_datetime(day, format=spelling, errors="coerce"))[:10]
    return read
