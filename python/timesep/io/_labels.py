"""Raven's selection tables and Audacity's labels, as input."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._numbers import read_numbers
from timesep.io._starts import name_start
from timesep.io._table import Table
from timesep.io._times import Times

AUDACITY = ("start_s", "end_s", "label", "low_hz", "high_hz")
"""The columns of a table that was an Audacity file."""


def is_raven(table: Table) -> bool:
    return bool(table.find("Selection") and table.find("Begin Time (s)"))


def clock_times(table: Table, times: Times, rows: NDArray[np.bool_], zone: str | None) -> Times:
    """Raven lays its sound files end to end. If their names give their starts, put the gaps back."""
    name = table.find("Begin File", "Begin Path")
    if name is None or not rows.any():
        return times
    codes, files = pd.factorize(table.column(name)[rows].ffill().bfill())
    found = [name_start(PureWindowsPath(str(file).strip()).name, zone) for file in files]
    starts = np.array([start.date for start in found if start], "M8[ns]")
    offset = table.find("File Offset (s)", "File Offset")
    if not len(files) or len(starts) < len(files) or (offset is None and len(files) > 1):
        return times
    shifts: NDArray[Any] = np.zeros(len(files))
    if offset:
        # The offset is rounded, and the begin time is not.
        offsets = read_numbers(table.column(offset)[rows], table.dialect.decimal)[0].astype(np.float64)
        shifts = pd.Series(times.values - offsets).groupby(codes).median().to_numpy()
        shifts = np.where(np.abs(shifts) < 1e-3, 0, shifts)
    if not np.isfinite(shifts).all():
        return times
    begins = (starts - starts.min()) / np.timedelta64(1, "s") - shifts
    return times._replace(values=times.values + begins[codes], origin=starts.min())


def as_audacity(table: Table) -> Table | None:
    """One row for each label, if `table` is a file of Audacity labels."""
    if table.headed or not 2 <= len(table.names) <= 8 or not len(table.values):
        return None
    cells = table.frame().fillna("").astype(str).set_axis(table.values.index)
    first, second, third = (cells[name].str.strip() if name in cells else cells["1"].str[:0] for name in "123")
    band = first == "\\"
    start, end = (read_numbers(column, table.dialect.decimal)[0].astype(np.float64) for column in (first, second))
    worded = np.isnan(end) | third.str.contains(re.compile(r"[^\W\d]")).to_numpy(bool)
    counted = first[~band].str.fullmatch(r"\d+").all() and len(first) > 2 and (np.diff(start[~band]) == 1).all()
    if not band.any() and (
        counted
        or (end < start).any()
        or not (table.dialect.separator == "\t" or (worded.any() and len(table.names) == 3))
    ):
        return None
    point = np.isnan(end)
    text = third
    for name in table.names[3:]:
        text = (text + " " + cells[name]).str.strip()
    labels = pd.DataFrame({"start_s": first, "end_s": second.mask(point, first), "label": text.mask(point, second)})
    follows = band.shift(-1, fill_value=False)
    for name, column in zip(AUDACITY[3:], (second, third), strict=True):
        bound = column.shift(-1, fill_value="")
        labels[name] = bound.where(follows & ~bound.str.startswith("-"), "")
    return replace(table, values=labels[~band].astype(object), headed=True, verbatim=None)
