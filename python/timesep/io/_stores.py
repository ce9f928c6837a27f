"""Tables in binary files: workbooks, Parquet, NumPy, HDF5 and SQLite."""

import io
import math
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote
from zipfile import ZipFile

import numpy as np
import pandas as pd

from timesep._extras import require
from timesep.io._events import NoEvents, warn
from timesep.io._names import as_feature, as_time, squash, stated_unit
from timesep.io._numbers import decimal_mark
from timesep.io._table import SAMPLE_ROWS, Dialect, Table, find_layout, from_columns, from_frame, make_table

_PULSE_COLUMNS = ("toa_us", "frequency_mhz", "pulse_width_us", "aoa_deg", "amplitude_db")
"""In the order and the units of the Turing Deinterleaving Challenge."""
_PULSE_PLACES = {"time": 0, "carrier": 1, "frequency": 1, "pulse width": 2, "width": 2, "angle": 3, "level": 4}
_DATES = datetime | time | timedelta


def read_workbook(path: Path, time: str | None, sheet: str | None) -> Table:
    """The sheet that has a time column."""
    require("python_calamine")
    grids = _grids(data := path.read_bytes(), sheet)
    rows = {name: [list(map(str, row)) for row in grid[:SAMPLE_ROWS]] for name, grid in grids.items() if grid}
    layouts = {name: find_layout(own, time) for name, own in rows.items()}
    timed = [name for name, layout in layouts.items() if layout.time is not None] or list(layouts)
    filled = [name for name in timed if len(grids[name]) > layouts[name].first] or timed
    if len(filled) != 1:
        raise ValueError(f"it has the sheets {filled}; choose one with --sheet" if filled else "it has no cells")
    grid, layout = grids[filled[0]], layouts[filled[0]]
    dated = any(isinstance(cell, _DATES) for row in grid[:SAMPLE_ROWS] for cell in row)
    if dated and path.suffix.lower() in (".xlsx", ".xlsm"):
        pairs = zip(grid, _grids(_without_styles(data), filled[0])[filled[0]], strict=True)
        grid = [list(map(_unrounded, row, days)) for row, days in pairs]
    body = grid[layout.first :]
    cells = pd.DataFrame(body, pd.RangeIndex(layout.first + 1, len(grid) + 1), range(len(grid[0])), object)
    mark = decimal_mark(cell for row in body[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    return make_table(_with_integers(cells.mask(cells == "").infer_objects()), layout, Dialect(decimal=mark))


def read_parquet(path: Path) -> Table:
    require("pyarrow")
    from pyarrow import parquet

    with path.open("rb") as file, _damage("a Parquet file"):
        frame = parquet.read_table(file).to_pandas(integer_object_nulls=True)
    return from_frame(frame.reset_index() if any(frame.index.names) else frame)


def read_npy(path: Path) -> Table:
    """A vector of times, or a table as a matrix or a record array. Whole numbers count samples."""
    with path.open("rb") as file, _damage("a NumPy array"):
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim not in (1, 2):
        raise ValueError(f"it has shape {array.shape}; save one time for each event, as a vector")
    if array.dtype.names:
        return from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim == 1 or 1 in array.shape:
        return from_columns({"sample" if array.dtype.kind in "iu" else "time": array.reshape(-1)})
    return from_columns({str(place): column for place, column in enumerate(array.T, 1)})


def spike_rate(path: Path) -> float | None:
    """The sample rate in the `params.py` that spike sorters leave beside `spike_times.npy`. It is never run."""
    params = path.with_name("params.py")
    if path.name != "spike_times.npy" or not params.is_file():
        return None
    found = re.search(rb"(?m)^sample_rate *= *(\d+\.?\d*(?:[eE][+-]?\d\d?)?)\s*(?:#|$)", params.read_bytes())
    return (float(found[1]) or None) if found else None


def read_hdf5(path: Path) -> Table:
    """Pulses as the Turing Deinterleaving Challenge stores them, or else one vector for each column."""
    require("h5py")
    import h5py

    with path.open("rb") as stream, _damage("an HDF5 file"), h5py.File(stream, "r") as file:
        found = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset) and item.shape}
        columns = {name: item[()].reshape(-1) for name, item in found.items() if item.shape[1:] in ((), (1,))}
        if "data" in found and found["data"].ndim == 2:
            metadata = file.get("metadata", file)
            given = metadata.get("feature_names", metadata.attrs.get("feature_names", ()))
            names = _pulse_names([np.asarray(name).astype(str).item() for name in given], found["data"].shape[1])
            columns = dict(zip(names, found["data"][()].T, strict=True)) | columns
    if len({len(column) for column in columns.values()}) != 1:
        raise ValueError("it holds neither a matrix named 'data' nor vectors of one length")
    return from_columns(columns)


def read_only_uri(path: PurePath) -> str:
    """SQLite refuses the host that `Path.as_uri` gives to a network share, so here the host is part of the path."""
    return f"file://{'/' * (not path.as_posix().startswith('/'))}{quote(os.fsencode(path.as_posix()))}?mode=ro"


def read_database(path: Path, sheet: str | None) -> Table:
    """PAMGuard's table of all clicks if it has rows, else that of the marked ones; or the table named `sheet`."""
    uri, errors = read_only_uri(path.resolve(strict=True)), (sqlite3.Error, UnicodeError)
    with _damage("an SQLite database", errors), closing(sqlite3.connect(uri, uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace").strip()

        def select(name: str, limit: int = -1) -> sqlite3.Cursor:
            return database.execute('SELECT * FROM "{}" LIMIT ?'.format(name.replace('"', '""')), (limit,))

        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        kinds = [[name for name in names if name.lower().endswith(end)] for end in ("_clicks", "_offlineclicks")]
        filled = [[name for name in kind if select(name, 1).fetchone()] for kind in kinds]
        chosen = filled[0] or filled[1] or (kinds[0] + kinds[1])[:1]
        if sheet and not (chosen := [name for name in names if name.casefold() == sheet.casefold()]):
            raise ValueError(f"it has no table {sheet!r}, only {names}")
        if not chosen and any(name.lower().startswith("pamguard") for name in names):
            raise NoEvents("it has no table of clicks; PAMGuard keeps them in .pgdf files")
        if len(chosen := chosen or names) != 1:
            raise ValueError(f"choose one of its tables with --sheet: {chosen}")
        if not sheet and any(kinds) and not filled[0]:
            held = "only the clicks that were marked, and no bearings" if filled[1] else "no clicks"
            warn(f"{chosen[0]} holds {held}; PAMGuard keeps all in .pgdf files")
        names = [name for name, *_ in select(chosen[0], 0).description]
        return from_frame(_with_integers(pd.DataFrame(select(chosen[0]).fetchall(), columns=names)))


@contextmanager
def _damage(kind: str, errors: Any = Exception) -> Iterator[None]:
    """Libraries raise errors of many types for a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except errors as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from error


def _with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """So that an identifier goes back out as 7, not 7.0."""
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f" and (column.isna() | ((column == column.round()) & (column.abs() < 2**53))).all():
            frame.isetitem(place, column.astype("Int64").array)
    return frame


def _pulse_names(given: list[str], width: int) -> list[str]:
    """The names in a file, with the challenge's units for those that state none."""
    if len(given) != width:
        return list(_PULSE_COLUMNS) if width == len(_PULSE_COLUMNS) else [str(n + 1) for n in range(width)]
    kinds = ["time" if as_time(name) else (as_feature(name) or ("",))[0] for name in given]
    usual = [_PULSE_COLUMNS[_PULSE_PLACES[kind]] if kind in _PULSE_PLACES else "" for kind in kinds]
    return [
        name if not own or usual.count(own) > 1 or (stated_unit(name) and own != "amplitude_db") else own
        for name, own in zip(given, usual, strict=True)
    ]


def _grids(workbook: bytes, sheet: str | None) -> dict[str, list[list[Any]]]:
    """The rows of each sheet, or of `sheet` alone."""
    from python_calamine import CalamineWorkbook

    with _damage("a workbook"), CalamineWorkbook.from_filelike(io.BytesIO(workbook)) as book:
        names = [name for name in book.sheet_names if not sheet or name.casefold() == sheet.casefold()]
        grids = {own: book.get_sheet_by_name(own, load_merged_cells=False).to_python(False) for own in names}
    if sheet and not grids:
        raise ValueError(f"it has no sheet {sheet!r}, only {book.sheet_names}")
    return grids


def _without_styles(workbook: bytes) -> bytes:
    """Readers round dates to the millisecond. Without its styles, a workbook gives them as numbers of days."""
    with _damage("a workbook"), ZipFile(io.BytesIO(workbook)) as book, ZipFile(bare := io.BytesIO(), "w") as copy:
        for part in (part for part in book.namelist() if squash(part) != "xlstylesxml"):
            copy.writestr(part, book.read(part))
    return bare.getvalue()


def _unrounded(cell: Any, days: Any) -> Any:
    if not isinstance(cell, _DATES) or not isinstance(days, float):
        return cell
    rest = timedelta(milliseconds=math.remainder(days % 1 * 86_400_000, 1))
    if abs(rest) <= timedelta(microseconds=5):  # Excel keeps 15 digits, which puts whole milliseconds this far out.
        return cell
    return (datetime.combine(date(2000, 1, 2), cell) + rest).time() if isinstance(cell, time) else cell + rest
