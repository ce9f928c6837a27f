"""Tables in binary files: workbooks, Parquet, NumPy, HDF5 and SQLite."""

import io
import os
import re
import sqlite3
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from timesep._extras import require
from timesep.io._events import NoEvents
from timesep.io._names import as_feature, as_time, squash, stated_unit
from timesep.io._numbers import decimal_mark
from timesep.io._table import SAMPLE_ROWS, Dialect, Layout, Table, find_layout, from_frame, make_table

_PULSE_COLUMNS = {  # In the order and the units of the Turing Deinterleaving Challenge.
    "time": "toa_us",
    "carrier": "frequency_mhz",
    "pulse width": "pulse_width_us",
    "angle": "aoa_deg",
    "level": "amplitude_db",
}
_OF_A_PULSE = {"frequency": "carrier", "width": "pulse width"}


def read_workbook(path: Path, time: str | None, sheet: str | None) -> Table:
    """The sheet that has a time column."""
    require("python_calamine")
    from python_calamine import CalamineWorkbook

    with (
        path.open("rb") as file,
        _damage("a workbook"),
        closing(CalamineWorkbook.from_filelike(file)) as book,
    ):
        names = [_pick(sheet, book.sheet_names, "sheet")] if sheet else book.sheet_names
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    layouts = {
        name: find_layout([list(map(str, row)) for row in grid[:SAMPLE_ROWS]], time)
        for name, grid in grids.items()
        if grid
    }
    timed = [name for name, layout in layouts.items() if layout.time is not None] or list(layouts)
    filled = [name for name in timed if len(grids[name]) > layouts[name].first] or timed
    if len(filled) != 1:
        raise ValueError(f"it has the sheets {filled}; choose one with --sheet" if filled else "it has no cells")
    name = filled[0]
    return _sheet_table(_with_microseconds(path, name, grids[name]), layouts[name])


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
    array = array.astype(array.dtype.newbyteorder("="))
    if array.ndim not in (1, 2):
        raise ValueError(f"it has shape {array.shape}; save one time for each event, as a vector")
    if array.dtype.names:
        return from_frame(pd.DataFrame(array))
    if array.ndim == 1 or 1 in array.shape:
        return from_frame(pd.DataFrame({"sample" if array.dtype.kind in "iu" else "time": array.reshape(-1)}))
    return from_frame(pd.DataFrame(array, columns=range(1, array.shape[1] + 1)))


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
    return from_frame(
        pd.DataFrame({name: column.astype(column.dtype.newbyteorder("=")) for name, column in columns.items()})
    )


def read_only_uri(path: PurePath) -> str:
    """SQLite refuses the host that `Path.as_uri` gives to a network share, so here the host is part of the path."""
    return f"file://{'/' * (not path.as_posix().startswith('/'))}{quote(os.fsencode(path.as_posix()))}?mode=ro"


def read_database(path: Path, sheet: str | None) -> Table:
    """PAMGuard's table of all clicks if it has rows, else that of the marked ones; or the table named `sheet`."""
    with _damage("an SQLite database"), closing(sqlite3.connect(read_only_uri(path.resolve()), uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace").strip()

        def select(name: str, limit: int = -1) -> sqlite3.Cursor:
            return database.execute('SELECT * FROM "{}" LIMIT ?'.format(name.replace('"', '""')), (limit,))

        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        kinds = [[name for name in names if name.lower().endswith(end)] for end in ("_clicks", "_offlineclicks")]
        filled = [[name for name in kind if select(name, 1).fetchone()] for kind in kinds]
        chosen = [_pick(sheet, names, "table")] if sheet else filled[0] or filled[1] or (kinds[0] + kinds[1])[:1]
        if not chosen and any(name.lower().startswith("pamguard") for name in names):
            raise NoEvents("it has no table of clicks; PAMGuard keeps them in .pgdf files")
        if len(chosen := chosen or names) != 1:
            raise _Refusal(f"choose one of its tables with --sheet: {chosen}")
        if not sheet and any(kinds) and not filled[0]:
            held = "only the clicks that were marked, and no bearings" if filled[1] else "no clicks"
            warnings.warn(f"{chosen[0]} holds {held}; PAMGuard keeps all in .pgdf files", stacklevel=2)
        cursor = select(chosen[0])
        return from_frame(
            _with_integers(pd.DataFrame(cursor.fetchall(), columns=[name for name, *_ in cursor.description]))
        )


class _Refusal(ValueError):
    """A message of ours, raised where a library's errors are being put into words."""


@contextmanager
def _damage(kind: str) -> Iterator[None]:
    """Libraries raise errors of many types for a damaged file."""
    try:
        yield
    except (_Refusal, NoEvents, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from error


def _with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """So that an identifier goes back out as 7, not 7.0."""
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f" and (column.isna() | ((column == column.round()) & (column.abs() < 2**53))).all():
            frame.isetitem(place, column.astype("Int64").array)
    return frame


def _pick(name: str, names: list[str], kind: str) -> str:
    for own in sorted(names, key=lambda own: own != name):
        if own.casefold() == name.casefold():
            return own
    raise _Refusal(f"it has no {kind} {name!r}, only {names}")


def _pulse_names(given: list[str], width: int) -> list[str]:
    """The names in a file, with the challenge's units for those that state none."""
    if len(given) != width:
        return list(_PULSE_COLUMNS.values()) if width == len(_PULSE_COLUMNS) else [str(n + 1) for n in range(width)]
    kinds = ["time" if as_time(name) else (as_feature(name) or ("",))[0] for name in given]
    kinds = [_OF_A_PULSE.get(kind, kind) for kind in kinds]
    return [
        name if (stated_unit(name) and kind != "level") or kinds.count(kind) > 1 else _PULSE_COLUMNS.get(kind, name)
        for name, kind in zip(given, kinds, strict=True)
    ]


def _with_microseconds(path: Path, sheet: str, grid: list[list[Any]]) -> list[list[Any]]:
    """Readers round dates to the millisecond. Without its styles, a workbook gives them as numbers of days."""
    from python_calamine import CalamineWorkbook

    kinds = (datetime, time, timedelta)
    if not any(isinstance(cell, kinds) for row in grid[:SAMPLE_ROWS] for cell in row) or path.suffix.lower() not in (
        ".xlsx",
        ".xlsm",
    ):
        return grid
    bare = io.BytesIO()
    with _damage("a workbook"), zipfile.ZipFile(path) as book, zipfile.ZipFile(bare, "w") as copy:
        for part in book.namelist():
            if squash(part) != "xlstylesxml":
                copy.writestr(part, book.read(part))
    bare.seek(0)
    with closing(CalamineWorkbook.from_filelike(bare)) as plain:
        numbers = plain.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    for row, own in zip(grid, numbers, strict=True):
        for place, (cell, days) in enumerate(zip(row, own, strict=True)):
            if isinstance(cell, kinds) and isinstance(days, float):
                row[place] = _unrounded(cell, days % 1 * 86_400_000)
    return grid


def _unrounded(cell: datetime | time | timedelta, milliseconds: float) -> datetime | time | timedelta:
    rest = timedelta(milliseconds=milliseconds - round(milliseconds))
    if abs(rest) <= timedelta(microseconds=5):  # Excel keeps 15 digits, which puts whole milliseconds this far out.
        return cell
    return (datetime.combine(date(2000, 1, 2), cell) + rest).time() if isinstance(cell, time) else cell + rest


def _sheet_table(grid: list[list[Any]], layout: Layout) -> Table:
    body = grid[layout.first :]
    cells = pd.DataFrame(body, pd.RangeIndex(layout.first + 1, len(grid) + 1), range(len(grid[0])), object)
    mark = decimal_mark(cell for row in body[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    return make_table(_with_integers(cells.mask(cells == "").infer_objects()), layout, Dialect(decimal=mark))
