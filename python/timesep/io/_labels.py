"""Raven's selection tables and Audacity's labels, as input."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from timesep.io._numbers import read_numbers
from timesep.io._table import Table

AUDACITY = ("start_s", "end_s", "label", "low_hz", "high_hz")
"""The columns of a table that was an Audacity file."""


def is_raven(table: Table) -> bool:
    return bool(table.find("Selection") and table.find("Begin Time (s)"))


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
        or np.isnan(start).all()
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
