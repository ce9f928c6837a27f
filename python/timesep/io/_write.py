"""Tables out: as text, a workbook or Parquet. A user's text never becomes a formula."""

import re
from datetime import date, time, timedelta
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._extras import require
from timesep.io._events import Events
from timesep.io._folders import PathLike
from timesep.io._numbers import is_number
from timesep.io._table import Dialect

_TEXT = ("", ".csv", ".tsv", ".tab", ".txt")
_SHEET_ROWS, _CELL_LETTERS = 1_048_575, 32_767
_FORMULA = re.compile(r"\0(?:[\t\r]|\s*(?:[=@＝＠＋－]|[+-](?![\d.,]*(?:\0|\Z))))")


def check_table_path(path: PathLike) -> None:
    """Refuse, before any work is done, a name that `write_table` could not write."""
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".xlsx"):
        require("pyarrow" if suffix == ".parquet" else "xlsxwriter")
    elif suffix not in _TEXT:
        raise ValueError(f"a table cannot be written as {suffix}; end its name in .csv, .tsv, .txt, .xlsx or .parquet")


def is_text(path: PathLike) -> bool:
    """Whether `write_table` writes `path` as text."""
    return Path(path).suffix.lower() in _TEXT


def event_table(events: Events, *, typed: bool = False) -> pd.DataFrame:
    """The user's own rows; or, for events that came from no table, their times and features.

    Cells of a text table come back as the text that they were, unless `typed`.
    """
    if events.table is not None:
        return events.table.frame(typed=typed)
    columns: dict[str, Any] = {"time": events.times.round(9)}
    if events.origin is not None:
        columns["utc"] = utc(events.dates())
    if events.recording is not None and len(files := events.recording.files) > 1:
        index, offsets = events.recording.locate(events.times)
        columns |= {
            "file": np.array([file.path.name for file in files], object)[index],
            "file_offset_s": offsets.round(9),
        }
    return pd.DataFrame(columns | {name: _six_digits(values) for name, values in events.features.items()})


def utc(dates: NDArray[np.datetime64]) -> pd.DatetimeIndex:
    """UTC `dates` as a column that says so."""
    return pd.DatetimeIndex(dates).tz_localize("UTC")


def write_table(frame: pd.DataFrame, path: PathLike, dialect: Dialect | None = None) -> None:
    """Write `frame` in the format that the ending of `path` names: .csv, .tsv, .txt, .xlsx or .parquet.

    Text is spelled as `dialect`, that of the table which the rows came from; .tsv and .txt have tabs. Where a
    spreadsheet would take a cell of text for a formula, the cell gets an apostrophe in front.
    """
    check_table_path(path)
    suffix, dialect = Path(path).suffix.lower(), dialect or Dialect()
    if suffix == ".xlsx":
        _write_workbook(frame, path)
    elif suffix == ".parquet":
        _write_parquet(frame, path)
    else:
        separator = "\t" if suffix in (".tsv", ".tab", ".txt") else dialect.separator
        if separator == "\t" and suffix == ".csv" and not dialect.encoding.startswith("utf-16"):
            separator = ";" if dialect.decimal == "," else ","
        with Path(path).open("w", encoding=dialect.encoding, errors="backslashreplace", newline="") as file:
            write_rows(file, frame, separator, "," if dialect.decimal == "," != separator else ".")


def write_rows(
    file: IO[str], frame: pd.DataFrame, separator: str = ",", decimal: str = ".", header: bool = True
) -> None:
    """Write `frame` to an open text file."""
    _as_text(frame).to_csv(file, sep=separator, decimal=decimal, header=header, index=False, lineterminator="\n")


def text_columns(frame: pd.DataFrame) -> dict[str, list[str]]:
    """The cells of each column, as a text file would get them."""
    return {str(name): list(map(str, own.to_numpy(object, na_value=""))) for name, own in _as_text(frame).items()}


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its dates in ISO 8601, and its names and other text `inert`. Numbers stay as they are."""
    columns = {place: _text_column(column) for place, (_, column) in enumerate(frame.items())}
    return pd.DataFrame(columns, copy=False).set_axis(inert(list(map(str, frame.columns))), axis=1)


def inert(cells: list[str]) -> list[str]:
    """`cells`, with an apostrophe before each that a spreadsheet would run, and without bare carriage returns."""
    joined = "\0" + "\0".join(cells)
    if any(mark in joined for mark in "=@+-\t\r＝＠＋－") and _FORMULA.search(joined):
        cells = [f"'{cell}" if _FORMULA.match(f"\0{cell}") and not is_number(cell) else cell for cell in cells]
    return [re.sub(r"\r(?!\n)", "\n", cell) for cell in cells] if "\r" in joined else cells


def _six_digits(values: NDArray[np.float64]) -> NDArray[np.float64]:
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return np.asarray(values, np.float64).round(5 - int(np.log10(largest)) if largest else 0)


def _text_column(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind == "M":
        dates = column.to_numpy("M8[ns]")
        steps: Any = ("s", "ms", "us", "ns")
        step = next(step for step in steps if np.array_equal(dates.astype(f"M8[{step}]"), dates, equal_nan=True))
        cells = np.datetime_as_string(dates, step, "naive" if column.dt.tz is None else "UTC").tolist()
    else:
        cells = inert(list(map(str, column.tolist())))
    return pd.Series(cells, column.index, object).mask(column.isna())


def _write_workbook(frame: pd.DataFrame, path: PathLike) -> None:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS:
        raise ValueError(f"a sheet holds {_SHEET_ROWS:,} rows, not {len(frame):,}; write .csv or .parquet")
    columns = [
        _text_column(column).to_numpy(object, na_value="").tolist()
        if getattr(column.dtype, "tz", None)
        else column.astype(object).where(column.notna(), "").tolist()
        for _, column in frame.items()
    ]
    with Path(path).open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "remove_timezone": True})
        sheet = book.add_worksheet("events")
        dated, timed = (book.add_format({"num_format": f"{day}hh:mm:ss.000"}) for day in ("yyyy-mm-dd ", ""))
        sheet.set_column(0, len(columns), 22)
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate([list(map(str, frame.columns)), *zip(*columns, strict=True)]):
            for place, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif isinstance(cell, int | float) and abs(cell) < (1e15 if isinstance(cell, int) else np.inf):
                    sheet.write_number(row, place, cell)
                elif isinstance(cell, date | time | timedelta):
                    sheet.write_datetime(row, place, cell, dated if isinstance(cell, date) else timed)
                elif len(str(cell)) > _CELL_LETTERS:
                    raise ValueError(f"row {row + 1} has a cell that is too long for a workbook; write .csv")
                elif cell != "":
                    sheet.write_string(row, place, str(cell))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_parquet(frame: pd.DataFrame, path: PathLike) -> None:
    mixed = [
        name
        for name, column in frame.items()
        if pd.api.types.infer_dtype(column).startswith("mixed") and column.map(lambda cell: isinstance(cell, str)).any()
    ]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(Path(path), index=False)
