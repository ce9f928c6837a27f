"""Dates and clock times, in any spelling, to the nanosecond."""

import re
import unicodedata
import zoneinfo
from datetime import timezone, tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._events import warn
from timesep.io._starts import utc_offset

_CLOCK = re.compile(r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?")
_DAYS = {  # The ways to write a day, and their formats. {a} and {b} are the day and the month, in a column's order.
    r"\d{4}([-/.])\d\d?[-/.]\d\d?": r"%Y\1%m\1%d",
    r"\d{8}(?=[T_ ]\d{6})": "%Y%m%d",
    r"\d\d?([-/.])\d\d?[-/.](?:\d{4}|\d\d)": r"{a}\1{b}\1{year}",
    r"\d{4}([-/ ])[A-Za-z]{3,9}[-/ ]\d\d?": r"%Y\1{month}\1%d",
    r"\d\d?(\.? |-)[A-Za-z]{3,9}(\.?[- ])(?:\d{4}|\d\d)": r"%d\1{month}\2{year}",
    r"[A-Za-z]{3,9}(\.? )\d\d?(,? )\d{4}": r"{month}\1%d\2%Y",
}
_DATE = re.compile(
    rf"(?P<lead>\s*)(?P<day>{'|'.join(_DAYS)})(?:(?P<gap>[Tt_]|,?\s+)(?P<clock>\d\d?:\d\d(?::\d\d)?|\d{{6}})"
    r"(?:(?P<mark>[.,])\d+)?(?P<half>\s?[AaPp][Mm])?)?(?P<zone>\s*(?:[Zz]|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?\s*)"
)
_SPELLINGS = 24
"""The most formats and zones in one column."""


def is_date(cell: str) -> bool:
    """Whether `cell` starts with a date, with or without a time."""
    return bool(_DATE.match(_plain(cell)))


def is_day(cell: str) -> bool:
    """Whether `cell` is a date without a time of day."""
    return bool((parts := _DATE.fullmatch(_plain(cell))) and not (parts["clock"] or "").strip("0:"))


def is_clock(cell: str) -> bool:
    """Whether `cell` is a time of day or a duration, such as 12:30:01.5."""
    return bool(_CLOCK.fullmatch(_plain(cell)))


def time_zone(name: str) -> tzinfo:
    """The zone with a name such as "Europe/Oslo", "UTC" or "+02:00"."""
    if re.fullmatch(r"(?i)z|utc|gmt|(?:utc|gmt)?[+-][01]?\d(?:[:.]?[0-5]\d|\.5|\.75)?", name):
        return timezone(utc_offset(name).astype(object))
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
    cells, name = column.reset_index(drop=True).dropna().astype(str), str(column.name)
    cells = cells[~cells.isin(["now", "today"])]  # pandas reads these in any format.
    dates, zoned = np.full(len(column), np.datetime64("NaT", "ns")), np.zeros(len(column), bool)
    for _ in range(_SPELLINGS):  # Each round reads the cells that are spelled as the first that is left.
        if cells.empty:
            break
        left = np.arange(len(cells)) > 0
        if parts := _DATE.fullmatch(cells.iloc[0]):
            if day_first is None and re.match(r"\d\d?[-/.]\d", parts["day"]):
                day_first = _is_day_first(cells, name)
            stated = parts["zone"]
            alike = cells[cells.str.endswith(stated)].str.removesuffix(stated) if stated else cells
            read = _nanoseconds(pd.to_datetime(alike, format=_format(parts, day_first), errors="coerce", cache=False))
            rows = alike.index[~np.isnat(read)]
            dates[rows], zoned[rows] = read[~np.isnat(read)] - utc_offset(stated), bool(stated.strip())
            left &= np.isnat(dates[cells.index])
        cells = cells[left]
    if zoned.any() and zone is None and not np.isnat(dates[~zoned]).all():
        raise ValueError(f"only some dates in column {name!r} state a zone; give that of the others with --zone")
    dates[~zoned] = to_utc(dates[~zoned], zone)
    return dates


def read_clock_times(column: "pd.Series[Any]") -> NDArray[np.float64]:
    """Times of day or durations in seconds, NaN where a cell holds none. 12:30.5 has minutes and seconds."""
    if column.dtype.kind == "m":
        return np.asarray(column.dt.total_seconds())
    spans: list[float] = []
    for cell in column.tolist():
        text = _plain(str(cell)).upper().replace(",", ".")
        fields = [float(field) for field in text.rstrip(" APM").split(":")] if _CLOCK.fullmatch(text) else [np.nan]
        if text.endswith("M") and len(fields) > 1:
            fields = [fields[0] % 12 + 12 * text.endswith("PM"), *fields[1:], 0][:3]
        spans.append(sum(field * 60**place for place, field in enumerate(reversed(fields))))
    seconds = np.array(spans)
    return np.where(seconds < 1e9, seconds, np.nan).round(9)


def unwrap(seconds: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """Clock times that are in order but for starting again at midnight, or at each hour, made to run on."""
    period = 3600 if seconds.max(initial=0) < 3600 else 86400
    steps = np.diff(seconds, prepend=seconds[:1])
    wraps = steps < -period / 2
    if not wraps.any() or seconds.max() >= period or ((steps < -60) & ~wraps).any():
        return seconds
    turn = "the hour" if period == 3600 else "midnight"
    warn(f"column {name!r} has no dates; where its times fall back, they were taken to pass {turn}")
    return seconds + period * np.cumsum(wraps)


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip()


def _nanoseconds(dates: Any) -> NDArray[np.datetime64]:
    """`dates` as datetime64[ns], with NaT for those that it cannot hold."""
    given = pd.DatetimeIndex(dates)
    return given.where((given >= pd.Timestamp("1701")) & (given < pd.Timestamp("2250"))).to_numpy("M8[ns]")


def _format(parts: re.Match[str], day_first: bool | None) -> str:
    """The format of a date, without its zone. pandas' own guess fails on years of two digits, and on AM and PM."""
    text = parts.string[parts.start("day") :]
    day = next(found.expand(spelling) for pattern, spelling in _DAYS.items() if (found := re.match(pattern, text)))
    a, b = ("%d", "%m") if day_first else ("%m", "%d")
    year = "%Y" if re.search(r"\d{4}", parts["day"]) else "%y"
    month = "%B" if re.search("[A-Za-z]{4}", parts["day"]) else "%b"
    day = parts["lead"] + day.format(a=a, b=b, year=year, month=month)
    if not (clock := parts["clock"]):
        return day
    fields = ["%I" if parts["half"] else "%H", "%M", "%S"]
    clock = ":".join(fields[: clock.count(":") + 1]) if ":" in clock else "".join(fields)
    fraction = f"{parts['mark']}%f" if parts["mark"] else ""
    return day + parts["gap"] + clock + fraction + (f"{parts['half'][:-2]}%p" if parts["half"] else "")


def _is_day_first(cells: "pd.Series[str]", name: str) -> bool:
    """One order of day and month holds for a whole column. Dotted dates have the day first."""
    days = [day for text in cells.str[:12].unique() if (day := re.match(r"\s*(\d\d?)([-/.])(\d\d?)\2(\d+)", text))]
    if len({day[4] for day in days}) > len({day.group(1, 3) for day in days}) and len(days[0][4]) == 2:
        raise ValueError(
            f"{days[0][0]!r} in column {name!r} may have its year first; if so write the years in full, "
            "if not give --day-first or --month-first"
        )
    if decisive := [place for place in (1, 3) if any(int(day[place]) > 12 for day in days)]:
        return decisive[0] == 1
    if doubtful := [day[0] for day in days if int(day[1]) != int(day[3]) and day[2] != "."]:
        raise ValueError(
            f"{doubtful[0]!r} in column {name!r} may have its day or its month first; give --day-first or --month-first"
        )
    return True
