"""Which column of a table holds the times, and what they are in seconds."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._clock import since
from timesep.io._dates import is_clock, is_date, is_day, read_clock_times, read_dates, to_utc, unwrap
from timesep.io._events import durations, warn
from timesep.io._names import NOT_THE_EVENTS, SECONDS, as_part, as_time, squash, stated_unit
from timesep.io._numbers import read_numbers
from timesep.io._options import UNITS, Reading
from timesep.io._starts import OFFSET
from timesep.io._table import COMMENT, Table, is_value, starts_with

_EPOCH = np.datetime64("1970", "s")
_SINCE_1970 = (9e8, 2.5e9)  # Seconds from 1998 to 2049: numbers in this range are dates.
_DAY_COUNTS = {25569: (2e4, 6e4), 719529: (7.1e5, 7.6e5)}  # 1970 as Excel and MATLAB count days, and their ranges.
_POD_MINUTES = (5e7, 8e7)  # From 1995 to 2052, as a C-POD or an F-POD counts them: on Excel's days.
_MOST = {"min": 60, "s": 61, "ms": 61e3, "us": 61e6, "ns": 61e9}  # Of each part of a time.
_DAY_NAMES = ("date", "datum", "dato", "fecha", "data", "date utc", "utc date", "begin date", "start date")
_ZONED_MIDNIGHT = r"[T ]00:00:00(?:\.0+)? ?\+[\d:]+$"
_SUMMARY = re.compile(r"(?:(?:grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


class Times(NamedTuple):
    """The times in one column."""

    column: str
    values: NDArray[np.float64]
    """NaN where a cell holds no time."""
    origin: np.datetime64 | None = None
    unit: str = "s"
    doubt: str | None = None
    """What had to be assumed."""
    on_dial: bool = False
    """Whether they were written in hours and minutes, and so may be times of day."""


def find_times(table: Table, reading: Reading) -> Times:
    """The time of each row. Where several columns tell the same time, the finest."""
    doubts = {name: found[0] for name in table.names if (found := as_time(name))}
    names = [table.named(reading.time)] if reading.time is not None else _coarsest_part(table, doubts)
    names = names or [name for name, doubt in doubts.items() if doubt == min(doubts.values())]
    if not names:
        headless = "" if table.headed else " (there is no header; if these are decimal commas, add the header 'time')"
        raise ValueError(f"no column is named as times are; choose one of {table.listing()} with --time{headless}")
    read = [read_column(table, name, reading) for name in names]
    if reading.time is None and all(times.origin is not None and resolution(times) >= 1 for times in read):
        # Whole seconds may be the starts of files. The times within those are dated later.
        others = (read_column(table, name, reading) for name in doubts if name not in names)
        read += [times for times in others if times.origin is None and resolution(times) < 1]
    if len(read) > 1:
        read = [times for times in read if _steps(times) > 1] or read
        read.sort(key=lambda times: (times.unit != "s", times.origin is not None, -_steps(times)))
        if not all(_agree(read[0], other) for other in read[1:]):
            raise ValueError(
                f"the columns {[times.column for times in read]} give different times; choose one with --time"
            )
    _require_times(table, read[0].column, read[0].values)
    return read[0]


def _require_times(table: Table, name: str, values: NDArray[np.float64]) -> None:
    if not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        cell = table.frame()[name].iloc[row]
        shown = "nothing" if pd.isna(cell) or cell == "" else repr(str(cell)[:60])
        raise ValueError(
            f"row {table.values.index[row]} has {shown} in column {name!r}, which is no time; mend or delete that row"
        )


def event_rows(table: Table) -> NDArray[np.bool_]:
    """False for comments, repeated headers and totals at the foot."""
    events = np.ones(len(table.values), bool)
    if (comments := starts_with(first := table.values.iloc[:, 0], "#")).any():
        comments[comments] = [bool(re.match(COMMENT, _text(cell))) for cell in first[comments]]
        if table.headed and not as_time(table.names[0]):  # A first column of names may hold "#1".
            comments[comments] = [not any(map(is_value, map(_text, row))) for row in table.values[comments].to_numpy()]
        events &= ~comments
    for place, name in enumerate(table.names):
        column = table.values.iloc[:, place]
        if as_time(name) and (alike := starts_with(column, name[:1])).any():
            events[alike] &= np.array([_text(cell) != name for cell in column[alike]])
    for back in range(1, min(len(events), 5)):
        words = [text for cell in table.values.iloc[-back] if (text := _text(cell)) and not is_value(text)]
        if len(words) != 1 or not _SUMMARY.fullmatch(words[0]):
            break
        warn(f"row {table.values.index[-back]} ({words[0]!r}) is taken for a summary, not an event")
        events[-back] = False
    return events


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) is True else str(cell).strip()


def from_dates(name: str, dates: NDArray[np.datetime64], zone: str | None = None) -> Times:
    """Dates on the clock of `zone`, as seconds after the whole second in which the first falls."""
    if (missing := np.isnat(dates := to_utc(dates, zone))).all():
        return Times(name, np.full(len(dates), np.nan))
    origin = dates[~missing].min().astype("M8[s]").astype("M8[ns]")
    return Times(name, (dates - origin) / np.timedelta64(1, "s"), origin)


def read_column(table: Table, name: str, reading: Reading) -> Times:
    """The times in one column, completed by the columns that hold their day or their finer parts."""
    column, parts = table.column(name), _parts(table)
    cells = [str(cell) for cell in column.iloc[:20].dropna()] if column.dtype.kind == "O" else []
    stated = re.search(rf"(?i)(?:utc|gmt)(?:{OFFSET})?", name.replace(" ", "").replace("−", "-"))
    zone = stated[0] if stated else reading.zone
    if column.dtype.kind == "M" or 3 * sum(map(is_date, cells)) > len(cells):
        return _with_parts(table, from_dates(name, read_dates(column, reading.day_first, zone)))
    if column.dtype.kind == "m" or 3 * sum(map(is_clock, cells)) > len(cells):
        no_seconds = "s" in parts and cells and all(re.fullmatch(r"\d+:\d\d", cell.strip()) for cell in cells)
        seconds = read_clock_times(column) * (60 if no_seconds else 1)
    elif name == parts.get("h") and "min" in parts:
        seconds = table.numbers(name) * 3600
    else:
        numbers, typed = read_numbers(column, reading.decimal or table.dialect.decimal)
        named, part = as_time(name), as_part(name) if name in parts.values() and len(parts) > 1 else None
        unit = reading.unit or typed or table.unit(name) or (named[1] if named else part or stated_unit(name))
        if "hhmmss" not in squash(name):
            if not (unit or reading.rate) and table.find(*_DAY_NAMES) and _may_be_hhmmss(numbers):
                raise ValueError(f"column {name!r} may hold times of day; if so name it 'hhmmss', if not give --unit")
            times = _from_numbers(name, numbers, unit if unit in UNITS else None, reading.rate, zone)
            return _with_parts(table, times) if part or times.origin is not None else times
        seconds = (numbers // 10**4 * 3600 + numbers // 100 % 100 * 60 + numbers % 100).astype(np.float64).round(9)
    seconds = _with_parts(table, Times(name, seconds)).values
    if np.isnat(days := _days(table, parts, reading)).all():
        if "days" in parts and (np.diff(count := table.numbers(parts["days"])) >= 0).all():
            seconds = seconds + 86400 * np.nan_to_num(count // 1 - count[:1] // 1)  # Day 1, day 2 and so on.
        return Times(name, unwrap(seconds, name), on_dial=True)
    return from_dates(name, days + durations(seconds), zone)


def _may_be_hhmmss(numbers: NDArray[Any]) -> bool:
    valid = (numbers < 240_000) & (numbers % 10**4 < 6000) & (numbers % 100 < 60)
    return bool(len(numbers) >= 20 and valid.all() and numbers.max() > 10**4 and np.ptp(numbers) > 60)


def resolution(times: Times) -> float:
    """The longest of an hour, a minute, a second and its tenths that divides all `times`; 0 below a millisecond."""
    phase = 0 if times.origin is None else int(times.origin.astype("M8[ns]").astype(np.int64)) % (3600 * 10**9) / 1e9
    for step in (3600, 60, 1, 0.1, 0.01, 0.001):
        parts = (times.values[:100], times.values)  # The first few rule most steps out.
        if not any((np.abs((part + phase + step / 2) % step - step / 2) > 1e-7).any() for part in parts):
            return step
    return 0


def _parts(table: Table) -> dict[str, str]:
    """The column for each part of a date or a time. Of two, the plainer name."""
    found, parts = [None, *map(as_part, table.names), None], {}
    for place, name in sorted(enumerate(table.names), key=lambda pair: -len(pair[1])):
        before, part, after = found[place : place + 3]
        if part and table.names.count(name) == 1:
            month = squash(name) in ("m", "mm") and before != "h" and {before, after} & {"year", "days"}
            parts["month" if month else part] = name
    return parts


def _coarsest_part(table: Table, doubts: dict[str, int]) -> list[str]:
    """The column to start from, if the time is split over several and no other is sure to hold it."""
    parts = _parts(table)
    split = [parts[unit] for unit in ("h", *_MOST) if unit in parts]
    if len(split) < 2 or any(doubt == 0 and not as_part(name) for name, doubt in doubts.items()):
        return []
    _refuse_unknown_part(table, parts)
    finer = {unit: table.numbers(parts[unit]) for unit in _MOST if parts.get(unit) in split[1:]}
    beyond = any(((values > _MOST[unit]) & (values < np.inf)).any() for unit, values in finer.items())
    return [] if beyond or (np.modf(table.numbers(split[0]))[0] > 0).any() else split[:1]


def _refuse_unknown_part(table: Table, parts: dict[str, str]) -> None:
    """Whole numbers that stand where a part of the time is missing may be that part, in a language that we lack."""
    dayless = {"year", "month"} & parts.keys() and not table.find(*_DAY_NAMES)
    for finer, part, needed in (("h", "day", dayless), ("min", "hour", True), ("s", "minute", "h" in parts)):
        if needed and finer in parts and as_part(part) not in parts and (end := table.names.index(parts[finer])) > 1:
            before, name = table.names[end - 2 : end]
            if not as_part(name) and table.first_cell(name).isdigit() and is_value(table.first_cell(before)):
                raise ValueError(f"column {name!r} may hold the {part}; if so name it {part!r}, if not give --time")


def _with_parts(table: Table, times: Times) -> Times:
    """`times`, with each part added that is finer than they are. Spreadsheets tend to drop fractions of a second."""
    parts, own = _parts(table), SECONDS.get(as_part(times.column) or "", np.inf)
    for unit in (unit for unit in _MOST if unit in parts and SECONDS[unit] < own):
        step, numbers = resolution(times), table.numbers(name := parts[unit])
        known = numbers[np.isfinite(numbers)] * SECONDS[unit]
        most = np.inf if squash(name) == "mticks" else step + (step == 60)  # A SoundTrap's ticks pass the second.
        if SECONDS[unit] < step and len(known) and 0 <= known.min() <= known.max() <= most:
            _require_times(table, name, np.where(np.isnan(times.values), 0, numbers))
            if unit == "us" and table.dialect.decimal is None and (numbers % 1 > 0).any():
                raise ValueError(f"column {name!r} may have a decimal or a thousands mark; give --decimal")
            times = times._replace(values=times.values + numbers * SECONDS[unit])
    return times


def _days(table: Table, parts: dict[str, str], reading: Reading) -> NDArray[np.datetime64]:
    """The day of each event, from one column or from its year, month and day; NaT if there is none."""
    if {"year", "days"} <= parts.keys() and ("month" in parts or table.find("doy", "day of year", "jd", "julian day")):
        years, days = table.numbers(parts["year"]), table.numbers(parts["days"])
        months = table.numbers(parts["month"]) if "month" in parts else 1
        firsts = pd.DataFrame({"year": years + 2000 * (years < 100), "month": months, "day": 1})
        return np.asarray(pd.to_datetime(firsts, errors="coerce").to_numpy("M8[D]") + durations((days - 1) * 86400))
    # Under any other name, a column of days is known by its cells. One that never changes may be a deployment's.
    bare = (name for name in table.names if _holds_days(table, name) and table.column(name).nunique() > 1)
    if not (day := table.find(*_DAY_NAMES) or parts.get("days") or next(bare, None)):
        return np.array([], "M8[D]")
    if (column := table.column(day)).dtype.kind not in "iuf":
        if re.search(_ZONED_MIDNIGHT, table.first_cell(day)):  # In UTC it may fall on the day before.
            column = column.astype(str).str.replace(_ZONED_MIDNIGHT, "", regex=True)
        return read_dates(column, reading.day_first, None).astype("M8[D]")
    if (counted := _from_numbers(day, table.numbers(day), "days", None, None)).origin is not None:
        return np.asarray(counted.origin + durations(counted.values), "M8[D]")
    digits = column.astype(str).str[:8].where(column > 1e7)
    return pd.to_datetime(digits, format="%Y%m%d", errors="coerce").to_numpy("M8[D]")


def _holds_days(table: Table, name: str) -> bool:
    cell = table.first_cell(name)
    counted = re.search("day|dat[eou]", squash(name)) and re.fullmatch(r"[45]\d{4}|7\d{5}|20\d{6}", cell)
    return bool(counted or is_day(cell)) and not NOT_THE_EVENTS.search(squash(name))


def _from_numbers(name: str, numbers: NDArray[Any], unit: str | None, rate: float | None, zone: str | None) -> Times:
    with np.errstate(over="ignore"):
        values = numbers.astype(np.float64)
    finite = np.isfinite(values)
    if not finite.any():
        return Times(name, values)
    if rate is not None and unit in (None, "samples"):
        return Times(name, values / rate)
    least, most = (numbers.min(), numbers.max()) if finite.all() else (numbers[finite].min(), numbers[finite].max())
    if unit == "samples":
        return Times(name, values, unit="samples", doubt=f"column {name!r} counts samples; give --rate to have seconds")
    key = squash(name)
    if unit is None and least > 1.99e13 and most < 2.1e13 and finite.all():
        dates = pd.to_datetime(numbers.astype(np.int64).astype(str), format="%Y%m%d%H%M%S", errors="coerce")
        if dates.notna().all():
            return from_dates(name, dates.to_numpy("M8[ns]") + durations((numbers % 1).astype(float)), zone)
    for small in [unit] if unit else ["s", "ms", "us", "ns"]:
        ticks = round(1 / SECONDS[small])
        if ticks and "toa" not in key and _SINCE_1970[0] * ticks < least and most < _SINCE_1970[1] * ticks:
            start = int(least) // ticks
            offsets = since(numbers, numbers.dtype.type(start * ticks))
            sure = unit or numbers.dtype.kind == "f" or re.search("stamp|utc|unix|posix|epoch|date|rtime", key)
            doubt = None if sure else f"column {name!r} was read as {small} since 1970; if not, give --unit or --rate"
            return Times(name, offsets / ticks, np.datetime64(start * 10**9, "ns"), doubt=doubt)
    if unit == "min" and _POD_MINUTES[0] < least and most < _POD_MINUTES[1]:
        return from_dates(name, _EPOCH + durations(values * 60 - 25569 * 86400), zone)
    doubtful = "toa" in key or "ofarrival" in key
    for epoch, (first, last) in _DAY_COUNTS.items():
        if unit in (None, "days") and first < least and most < last:
            dense, stamp = most - least < 1e-3 * (len(values) - 1), bool(re.search("stamp|utc", key))
            if unit or re.search("date|(?:file|recording)start", key) or (dense and stamp):
                doubt = None if unit else f"column {name!r} was read as dates counted in days; if not, give --unit"
                return from_dates(name, _EPOCH + durations((values - epoch) * 86400), zone)._replace(doubt=doubt)
            doubtful |= bool(dense or stamp)
    if unit:
        return Times(name, values / round(1 / SECONDS[unit]) if SECONDS[unit] < 1 else values * SECONDS[unit])
    sparse = len(values) > 2 and float(most) - float(least) > 20 * len(values)
    if doubtful or (sparse and not (values[finite] % 1).any()):
        doubt = f"column {name!r} states no unit, and may not be in seconds; give --unit or --rate"
        return Times(name, values, unit="units", doubt=doubt)
    return Times(name, values)


def _steps(times: Times) -> int:
    """How many different times there are among the first."""
    return pd.Series(times.values[:1000]).nunique()


def _agree(times: Times, other: Times) -> bool:
    """Whether `other` is the same clock, perhaps rounded to seconds or counted from elsewhere."""
    if other.unit != times.unit or (other.origin is None) != (times.origin is None):
        return True
    difference = times.values - other.values
    difference = difference[np.isfinite(difference)]
    rounded = not (other.values % 1).any()
    return not len(difference) or bool(np.ptp(difference) <= (1.0 if rounded else 2e-3))
