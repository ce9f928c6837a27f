"""Which column of a table holds the times, and what they are in seconds."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._clock import since
from timesep.io._dates import is_clock, is_date, read_clock_times, read_dates, to_utc, unwrap
from timesep.io._names import SECONDS, as_time, squash, stated_unit, unit_of
from timesep.io._numbers import read_numbers
from timesep.io._options import Reading
from timesep.io._table import COMMENT, Table, is_value, starts_with

_SINCE_1970 = (9e8, 2.5e9)  # Seconds from 1998 to 2049: numbers in this range are dates.
_DAY_COUNTS = {25569: (2e4, 6e4), 719529: (7.1e5, 7.6e5)}  # 1970 as Excel and MATLAB count days, and their ranges.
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


def find_times(table: Table, reading: Reading, events: NDArray[np.bool_]) -> Times:
    """The times of the rows that are `events`. Where several columns tell the same time, the finest.

    A column of dates beside one of seconds dates those.
    """
    if reading.time is not None:
        names = [table.named(reading.time)]
    else:
        doubts = {name: found.doubt for name in table.names if (found := as_time(name))}
        names = [name for name, doubt in doubts.items() if doubt == min(doubts.values())]
    if not names:
        headless = "" if table.headed else " (there is no header; if these are decimal commas, add the header 'time')"
        raise ValueError(f"no column is named as times are; choose one of {table.listing()} with --time{headless}")
    read = [_read_column(table, name, reading, events) for name in names]
    if len(read) > 1 and events.sum() > 1:
        read = [times for times in read if _steps(times) > 1] or read
        read.sort(key=lambda times: (times.unit != "s", -_steps(times), times.origin is not None))
        if not all(_agree(read[0], other) for other in read[1:]):
            raise ValueError(
                f"the columns {[times.column for times in read]} give different times; choose one with --time"
            )
    times = read[0]
    if not np.isfinite(times.values).all():
        row = np.flatnonzero(events)[np.argmin(np.isfinite(times.values))]
        cell = table.frame()[times.column].iloc[row]
        shown = "nothing" if pd.isna(cell) or cell == "" else repr(str(cell)[:60])
        raise ValueError(
            f"row {table.values.index[row]} has {shown} in column {times.column!r}, which is no time; "
            "mend or delete that row"
        )
    for other in read[1:] if times.origin is None and times.unit == "s" else ():
        if other.origin is not None and len(lead := other.values - times.values) and abs(lead.max()) < 1e9:
            times = times._replace(origin=other.origin + np.timedelta64(round(lead.max() * 1e9), "ns"))
    if times.doubt:
        warnings.warn(times.doubt, stacklevel=2)
    return _with_fraction(table, times, events)


def event_rows(table: Table) -> NDArray[np.bool_]:
    """False for comments, repeated headers and totals at the foot."""
    events = np.ones(len(table.values), bool)
    if not len(events):
        return events
    first = table.values.iloc[:, 0]
    comments = starts_with(first, "#")
    if comments.any():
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
        warnings.warn(
            f"row {table.values.index[-back]} ({words[0]!r}) is taken for a summary, not an event", stacklevel=2
        )
        events[-back] = False
    return events


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if pd.isna(cell) is True else str(cell).strip()


def from_dates(name: str, dates: NDArray[np.datetime64]) -> Times:
    """Dates, as seconds after the whole second in which the first falls."""
    ticks, missing = dates.view(np.int64), np.isnat(dates)
    if missing.all():
        return Times(name, np.full(len(dates), np.nan))
    origin = int(ticks[~missing].min() if missing.any() else ticks.min()) // 10**9 * 10**9
    seconds = np.subtract(ticks, origin, out=np.empty(len(dates)), dtype=np.int64, casting="unsafe")
    seconds /= 1e9
    seconds[missing] = np.nan
    return Times(name, seconds, np.datetime64(origin, "ns"))


def _read_column(table: Table, name: str, reading: Reading, events: NDArray[np.bool_]) -> Times:
    column = table.column(name) if events.all() else table.column(name)[events]
    cells = [str(cell) for cell in column.iloc[:20].dropna()] if column.dtype.kind == "O" else []
    zone = None if re.search("utc|gmt", squash(name)) else reading.zone
    if column.dtype.kind in "MS" or 3 * sum(map(is_date, cells)) > len(cells):
        return from_dates(name, read_dates(column, reading.day_first, zone))
    if column.dtype.kind == "m" or 3 * sum(map(is_clock, cells)) > len(cells):
        spans = read_clock_times(column)
        day = table.find("date", "day", "datum", "fecha", "date utc", "utc date", "begin date", "start date")
        if day and not np.isnat(days := read_dates(table.column(day)[events], reading.day_first, None)).all():
            return from_dates(name, to_utc(days.astype("M8[D]") + spans, zone))
        return Times(name, unwrap(spans / np.timedelta64(1, "s"), name))
    numbers, typed = read_numbers(column, reading.decimal or table.dialect.decimal)
    named = as_time(name)
    unit = reading.unit or typed or table.unit(name) or (named.unit if named else stated_unit(name))
    return _from_numbers(name, numbers, unit if unit in (*SECONDS, "samples") else None, reading.rate)


def _from_numbers(name: str, numbers: NDArray[Any], unit: str | None, rate: float | None) -> Times:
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
    for small in [unit] if unit else ["s", "ms", "us", "ns"]:
        ticks = round(1 / SECONDS[small])
        if ticks and "toa" not in key and _SINCE_1970[0] * ticks < least and most < _SINCE_1970[1] * ticks:
            start = int(least) // ticks
            offsets = since(numbers, numbers.dtype.type(start * ticks))
            sure = unit or numbers.dtype.kind == "f" or re.search("stamp|utc|unix|posix|epoch|date", key)
            doubt = None if sure else f"column {name!r} was read as {small} since 1970; if not, give --unit or --rate"
            return Times(name, offsets / ticks, np.datetime64(start * 10**9, "ns"), doubt=doubt)
    doubtful = "toa" in key or "ofarrival" in key
    for epoch, (first, last) in _DAY_COUNTS.items():
        if unit in (None, "days") and first < least and most < last:
            dense, stamp = most - least < 1e-3 * (len(values) - 1), bool(re.search("stamp|utc", key))
            if unit or "date" in key or (dense and stamp):
                start = int((float(least) - epoch) * 86400)
                doubt = None if unit else f"column {name!r} was read as dates counted in days; if not, give --unit"
                return Times(name, (values - epoch) * 86400 - start, np.datetime64(start * 10**9, "ns"), doubt=doubt)
            doubtful |= bool(dense or stamp)
    if unit:
        return Times(name, values / round(1 / SECONDS[unit]) if SECONDS[unit] < 1 else values * SECONDS[unit])
    sparse = len(values) > 2 and float(most) - float(least) > 20 * len(values)
    if doubtful or (sparse and not (values[finite] % 1).any()):
        doubt = f"column {name!r} states no unit, and may not be in seconds; give --unit or --rate"
        return Times(name, values, unit="units", doubt=doubt)
    return Times(name, values)


def _with_fraction(table: Table, times: Times, events: NDArray[np.bool_]) -> Times:
    """Some programs keep the fraction of a second in a column of its own, and spreadsheets tend to drop it."""
    if times.origin is None or (times.values[:100] % 1).any() or (times.values % 1).any():
        return times
    for name in table.names:
        if (unit := unit_of(squash(name).removeprefix("utc"))) in ("ms", "us", "ns"):
            fraction = read_numbers(table.column(name)[events], None)[0].astype(np.float64) * SECONDS[unit]
            if ((fraction >= 0) & (fraction < 1)).all():
                return times._replace(values=times.values + fraction)
    return times


def _steps(times: Times) -> int:
    """How many different times there are among the first."""
    head = times.values[:1000]
    return len(np.unique(head[np.isfinite(head)]))


def _agree(times: Times, other: Times) -> bool:
    """Whether `other` is the same clock, perhaps rounded to seconds or counted from elsewhere."""
    if other.unit != times.unit:
        return True
    difference = times.values - other.values
    difference = difference[np.isfinite(difference)]
    rounded = not (other.values % 1).any()
    return not len(difference) or bool(np.ptp(difference) <= (1.0 if rounded else 2e-3))
