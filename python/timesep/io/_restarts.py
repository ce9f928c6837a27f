"""Times that start again in each sound file, put on one clock by the dates beside them or in the files' names."""

import re
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._dates import is_clock, is_date
from timesep.io._events import durations, warn
from timesep.io._names import NOT_THE_EVENTS, as_time, squash
from timesep.io._options import Reading
from timesep.io._pamguard import by_sample_count
from timesep.io._starts import name_start
from timesep.io._table import Table
from timesep.io._times import Times, from_dates, read_column, resolution
from timesep.io.audio import SUFFIXES

_FILE = re.compile(
    r"(?:begin|sound|audio|wav|source|input|in)?(?:file|path|recording|wav|datei|fichier|archivo|arquivo"
    r"|ficheiro|bestand|fil|plik|tiedosto|файл)s?(?:name|path|id|number|no)?"
)
OVERLAP = 5.0
"""Seconds by which one recorder's files may seem to overlap, as its clock and its sample rate drift apart."""


def on_one_clock(table: Table, times: Times, reading: Reading, raven: bool) -> Times:
    """Undated `times`, dated if the table tells how. Files are never laid on top of each other."""
    if times.origin is not None or not len(times.values):
        return times
    falls = np.flatnonzero(np.diff(times.values) < -np.ptp(times.values) / 2)
    name = next((name for name in table.names if _names_files(table, name)), None)
    codes, files = pd.factorize(table.column(name).ffill().bfill() if name else pd.Series(0, table.values.index))
    found = [name_start(PureWindowsPath(str(file).strip()).name, reading.zone) for file in files]
    starts = np.array([start.date for start in found if start], "M8[ns]")
    named = 0 < len(starts) == len(files)
    # Raven's own dates are rounded copies of those in the names.
    if not (raven and named) and (len(falls) or raven or not reading.time):
        for dates in (_dates(table, own, reading, len(falls) > 0) for own in table.names if own != times.column):
            if dates and (placed := _by_dates(times, dates, reading)) is not times:
                return placed
    if name and named:
        offset = table.find("File Offset (s)", "File Offset")
        within = read_column(table, offset, Reading()).values if offset else np.nan
        # The offset may be rounded where the times are not.
        shifts = pd.Series(times.values - within).groupby(codes).median().to_numpy()
        if known := bool(np.isfinite(shifts).all() and times.unit == "s"):
            times = times._replace(values=times.values - np.where(np.abs(shifts) < 1e-3, 0, shifts)[codes])
        return _from_starts(times, from_dates(name, starts[codes]), codes, known or len(files) == 1)
    if name and len(files) and _overlap(times.values, codes) > 0:
        stride = 10.0 ** np.ceil(np.log10(2 * np.ptp(times.values)))  # Round, and too far for a train to cross.
        doubt = (
            f"the times start again in each file of column {name!r}, whose names hold no dates; "
            f"so each file was taken on its own, {stride:g} {times.unit} after the start of the last"
        )
        return times._replace(values=times.values + stride * codes, doubt=doubt)
    if not name and 0 < len(falls) < len(times.values) / 10 and (np.diff(times.values) < 0).sum() == len(falls):
        warn(
            f"the times fall back at row {table.values.index[falls[0] + 1]}, and were taken to be on one clock; "
            "if they start again in each sound file, add a column with the files' dated names"
        )
    return times


def _names_files(table: Table, name: str) -> bool:
    cell = table.first_cell(name)
    sound = PureWindowsPath(cell).suffix.lower() in SUFFIXES and not squash(name).startswith("end")
    return sound or bool(cell and (_FILE.fullmatch(squash(name)) or (re.match(r"\D", cell) and name_start(cell, None))))


def _dates(table: Table, name: str, reading: Reading, needed: bool) -> Times | None:
    """The column, if it holds the dates or clock times of all rows. One that is not `needed` may be unreadable."""
    cell = table.first_cell(name)
    if not cell or NOT_THE_EVENTS.search(squash(name)) or not (as_time(name) or is_date(cell)):
        return None
    try:
        dates = read_column(table, name, Reading(day_first=reading.day_first, zone=reading.zone))
    except ValueError:
        if needed and is_date(cell):
            raise
        return None
    return dates if (dates.origin is not None or is_clock(cell)) and np.isfinite(dates.values).all() else None


def _by_dates(times: Times, dates: Times, reading: Reading) -> Times:
    """`dates` are those of the files' starts, or the events' own, perhaps rounded. `times` if they tell nothing."""
    step, codes = max(min(resolution(dates), 60), 0.002), pd.factorize(dates.values)[0]
    if times.unit != "s" and step < 1:
        return dates._replace(values=by_sample_count(dates.values, times.values, reading.rate))
    spans = pd.Series(times.values).groupby(codes).agg(["min", "max"])
    coarse = resolution(dates) == 3600 or (spans["max"] - spans["min"]).max() > step
    if coarse or (times.values.max() <= step and len(codes) > 1):
        if len(spans) == 1 and not re.search("start|begin|file|rec", squash(dates.column)):
            return times
        return _from_starts(times, dates, codes, len(spans) == 1)
    order = np.lexsort((times.values, dates.values))
    lead = (dates.values - times.values)[order]
    runs = np.r_[0, np.cumsum(np.abs(np.diff(lead)) > step)]
    if not runs[-1] and abs(lead.max()) < 1e9:
        return times if dates.origin is None else times._replace(origin=dates.origin + durations(lead).max())
    if step >= 1 and 2 * runs[-1] > len(runs):
        raise ValueError(f"the columns {[times.column, dates.column]} give different times; choose one with --time")
    values = np.empty(len(order))
    values[order] = times.values[order] + pd.Series(lead).groupby(runs).transform("max").to_numpy()
    return Times(times.column, values, dates.origin)


def _from_starts(times: Times, starts: Times, codes: NDArray[Any], known: bool) -> Times:
    """`times`, counted from the `starts` of their files if that is `known`, or if they do not run on through them."""
    order = np.lexsort((times.values, starts.values))
    again = _overlap(times.values, codes) > 0 or (np.diff(times.values[order]) < 0).any()
    if not (known or again or "offset" in squash(times.column)):
        if (times.values < starts.values - OVERLAP).any() and squash(starts.column) != "date":
            warn(
                f"column {times.column!r} was taken to run on through the sound files, without their gaps; "
                "if it starts again in each, name it 'file offset'"
            )
        return times
    if times.unit != "s":
        if again:
            raise ValueError(f"column {times.column!r} starts again in each sound file; give --unit or --rate")
        return times
    values = starts.values + times.values
    if (seconds := _overlap(values, codes)) > OVERLAP:
        raise ValueError(
            f"by the dates in column {starts.column!r}, its sound files overlap by {seconds:.3g} s; "
            "give each recorder or channel a table of its own"
        )
    return Times(times.column, values, starts.origin)


def _overlap(values: NDArray[np.float64], codes: NDArray[Any]) -> float:
    """The most by which the events of one file reach into those of another."""
    firsts, lasts = pd.Series(values).groupby(codes).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy().T
    return float((np.maximum.accumulate(lasts)[:-1] - firsts[1:]).max(initial=0))
