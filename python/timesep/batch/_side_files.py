"""What recorders and people leave beside the data: sensor logs, settings and notes. They hold no events."""

import re
from pathlib import Path

import numpy as np

from timesep._kinds import words
from timesep.io import Events
from timesep.io._events import NoEvents
from timesep.io._names import as_feature
from timesep.io._options import Reading
from timesep.io._read import read_files, read_table
from timesep.io._table import SAMPLE_ROWS, Table, is_value
from timesep.io._text import decode

_HOUSEKEEPING = re.compile(
    r"\b(?:temp|temp[eé]ratu\w*|degrees [cf]|deg ?[cf]|celsius|batt?er\w*|batt?|vbatt?|volt\w*|power v|spannung"
    r"|humid\w*|acc[xyz]?|accel\w*|gyro\w*|magnet\w*|salinity|memory|disk|free space)\b|° ?[cf]\b"
)
_POSITION = re.compile(
    r"\b(?:[xyz]|lat|latitude|long?|longitude|depth|pressure|altitude|pitch|roll|yaw|tilt|heading"
    r"|tiefe|druck|profondeur|pression|profundidad|presi[oó]n|diepte|druk|dybde|trykk?)\b"
)
"""A table of located clicks has these too."""
_SETTING = re.compile(r"\s*(?:\[.*\]\s*$|[^\W\d][^,;]*?(?:=|:\s|\s:|:$))")
_TICK = 0.002
"""The share by which a logger's intervals vary. A guess: an animal's vary by 0.01 or more."""


def read_unless_side_file(path: Path, reading: Reading, threads: int | None) -> Events:
    """The events in a file. Raises NoEvents if it was never meant to hold any."""
    try:
        events = read_files([path], reading, threads)
    except ValueError:
        _refuse_notes(path, reading, 1)
        _refuse_unreadable_log(path, reading)
        raise
    if not len(events):
        _refuse_notes(path, reading, 2)  # One line is the header of a table without rows.
    _refuse_log(events)
    return events


def _refuse_log(events: Events) -> None:
    """Raise NoEvents if these are a logger's readings: a clock sets their times."""
    if events.table is None or events.effort is not None or not len(events):
        return
    sensors = _sensors(events.table, _HOUSEKEEPING, _POSITION)
    steps = np.diff(np.unique(events.times))
    regular = len(steps) > 1 and np.quantile(np.abs(steps / np.median(steps) - 1), 0.8) < _TICK
    whole = events.unit != "samples" and not (events.times % 1).any()
    if sensors and (regular or whole):
        raise NoEvents(f"it is a log of {', '.join(sensors[:4])}")
    if len(events.table.names) > 1 and regular and whole and events.origin is not None:
        raise NoEvents(f"it is a log, with a row every {np.median(steps):g} s")


def _refuse_notes(path: Path, reading: Reading, fewest: int) -> None:
    if path.suffix.lower() == ".txt":
        lines = decode(path.read_bytes(), reading.encoding)[0].splitlines()[:SAMPLE_ROWS]
        lines = [line for line in lines if line.strip() and "\0" not in line]
        if len(lines) >= fewest and 2 * sum(map(_is_row_of_data, lines)) < len(lines):
            raise NoEvents("it holds notes or settings, and no table")


def _refuse_unreadable_log(path: Path, reading: Reading) -> None:
    try:
        sensors = _sensors(read_table(path, reading), _HOUSEKEEPING)
    except ValueError:
        return
    if sensors:
        raise NoEvents(f"it is a log of {', '.join(sensors[:4])}")


def _is_row_of_data(line: str) -> bool:
    cells = re.split(r"[\t,;|]", line.strip())
    values = [is_value(cell.strip('" ')) for cell in (cells if len(cells) > 1 else line.split())]
    return not _SETTING.match(line) and (any(values) if len(cells) > 1 else 2 * sum(values) >= len(values))


def _sensors(table: Table, *kinds: re.Pattern[str]) -> list[str]:
    """The columns that are of those `kinds`; none if another is a measurement of clicks."""
    sensors = [name for name in table.names if any(kind.search(" ".join(words(name))) for kind in kinds)]
    axes = [name for name in table.names if re.match(r"(?i)a_?[xyz]\b", name)]
    sensors += axes * (len(axes) == 3)  # Alone, az is an azimuth.
    return [] if any(as_feature(name) for name in table.names if name not in sensors) else list(dict.fromkeys(sensors))
