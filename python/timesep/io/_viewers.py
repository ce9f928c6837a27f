"""Files that show events over their sound, in and out: Raven's selection tables and Audacity's labels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._spans import time_within
from timesep.io._events import Events, warn
from timesep.io._folders import PathLike
from timesep.io._numbers import read_numbers
from timesep.io._table import Table
from timesep.io._whole import whole_file
from timesep.io._write import inert, open_text, text_columns

_BOX = ("Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)")
_AUDACITY = ("start_s", "end_s", "label", "low_hz", "high_hz")  # The columns of a table that was a file of labels.
_LENGTH = 0.002
"""Seconds of the box round an event that has no length of its own; Raven draws none round a point."""
_TOP = 24_000.0
"""The top of a box, in Hz, where no sample rate is known."""


def is_raven(table: Table) -> bool:
    return bool(table.find("Selection") and table.find("Begin Time (s)"))


def as_audacity(table: Table) -> Table | None:
    """One row for each label, if `table`, which has no header, is a file of Audacity labels."""
    if not 2 <= len(table.names) <= 8 or not len(table.values):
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
    point, text = np.isnan(end), third
    for name in table.names[3:]:  # A label's text may hold the separator.
        text = (text + " " + cells[name]).str.strip()
    labels = pd.DataFrame({"start_s": first, "end_s": second.mask(point, first), "label": text.mask(point, second)})
    follows = band.shift(-1, fill_value=False)
    for name, column in zip(_AUDACITY[3:], (second, third), strict=True):
        bound = column.shift(-1, fill_value="")
        labels[name] = bound.where(follows & ~bound.str.startswith("-"), "")
    return replace(table, values=labels[~band].astype(object), headed=True, verbatim=None)


def write_raven(path: PathLike, events: Events, annotations: Mapping[str, Any] | None = None) -> None:
    """Write a selection table, with a column for each of `annotations`, which hold one value for each event.

    As in Raven, times run along the sound files laid end to end.
    """
    begin, end, low, high = _boxes(events)
    top = events.recording.runs[0].fs / 2 if events.recording else _TOP
    numbers = _own_numbers(events, "Selection")
    raven = events.table if events.table and is_raven(events.table) else None
    usable = raven and np.all((numbers >= 1) & (numbers < 2**31)) and len(set(numbers // 1)) == len(events)
    columns: dict[str, Any] = {
        "Selection": numbers.astype(int) if usable else np.arange(1, len(events) + 1),
        "View": "Spectrogram 1",
        "Channel": np.nan_to_num(_own_numbers(events, "Channel"), nan=1).clip(1).astype(int) if raven else 1,
        _BOX[0]: _fixed(begin, 9),
        _BOX[1]: _fixed(np.where(end > begin, end, begin + _LENGTH), 9),
        _BOX[2]: _fixed(np.nan_to_num(low), 3),
        _BOX[3]: _fixed(np.where(np.isnan(high), np.fmax(top, 2 * low), high), 3),
    }
    if events.recording:
        index, offsets = events.recording.locate(events.times)
        files = [file.path.absolute() for file in events.recording.files]
        columns["Begin Path"] = np.array(list(map(str, files)), object)[index]
        columns["Begin File"] = np.array([file.name for file in files], object)[index]
        columns["File Offset (s)"] = _fixed(offsets, 9)
    elif raven:
        core = {raven.find(name) for name in columns}
        own = raven.frame().iloc[events.first_rows()]
        columns |= {} if usable else {"input_Selection": own[raven.named("Selection")].to_numpy()}
        columns |= {str(name): column.to_numpy() for name, column in own.items() if name not in core and name}
    for name, values in (annotations or {}).items():
        columns = {f"input_{own}" if own == name else own: column for own, column in columns.items()}
        columns[name] = values
    texts = [_fields([name, *cells]) for name, cells in text_columns(pd.DataFrame(columns)).items()]
    _write_lines(path, zip(*texts, strict=True))


def write_audacity(path: PathLike, events: Events, texts: Sequence[str] | None = None) -> None:
    """Write a label for each event. Times run along the sound files laid end to end."""
    begin, end, low, high = _boxes(events)
    labels = _fields([""] * len(events) if texts is None else inert(list(map(str, texts))))
    boxes = (_fixed(values, 6) for values in (begin, np.fmax(end, begin), np.fmax(low, -1), np.fmax(high, -1)))
    lines = []
    for start, stop, bottom, top, text, band in zip(*boxes, labels, np.fmax(low, high) >= 0, strict=True):
        lines += [(start, stop, text)] + [("\\", bottom, top)] * int(band)
    _write_lines(path, lines)


def _write_lines(path: PathLike, lines: Iterable[Iterable[str]]) -> None:
    with whole_file(path) as draft, open_text(draft) as file:
        file.writelines("\t".join(line) + "\n" for line in lines)


def _boxes(events: Events) -> list[NDArray[np.float64]]:
    """Begin, end, and low and high frequency of each event; NaN for what is not known."""
    if events.unit != "s":
        raise ValueError("Raven and Audacity need times in seconds; give --unit or --rate")
    if events.table and is_raven(events.table):
        return [_own_numbers(events, name) for name in _BOX]
    if events.table and tuple(events.table.names) == _AUDACITY:
        return [_own_numbers(events, name) for name in _AUDACITY if name != "label"]
    begin, unknown = events.times, np.full(len(events), np.nan)
    if events.recording:
        index, offsets = events.recording.locate(events.times)
        begin = offsets + np.cumsum([0, *(file.frames / file.fs for file in events.recording.files)])[index]
    elif events.sound_spans is not None:
        begin = time_within(events.sound_spans, begin)
    elif events.origin is not None:
        start = np.datetime_as_string(events.origin, "ms")
        warn(f"the labels count from {start} UTC, so they fit only sound that starts then")
    return [begin, unknown, unknown, unknown]


def _own_numbers(events: Events, name: str) -> NDArray[np.float64]:
    if events.table is None or (column := events.table.find(name)) is None:
        return np.full(len(events), np.nan)
    return events.table.numbers(column)[events.first_rows()]


def _fixed(values: NDArray[np.float64], decimals: int) -> list[str]:
    return [f"{value:.{decimals}f}" for value in values.tolist()]


def _fields(cells: list[str]) -> list[str]:
    """Neither program knows quotes, so tabs and line breaks become spaces. A spreadsheet does know them."""
    if not re.search('[\t\r\n"]', "".join(cells)):
        return cells
    return [f"'{text}" if text.startswith('"') else text for text in (" ".join(cell.split()) for cell in cells)]
