"""Tables saved as text."""

import codecs
import csv
import io
import re
import warnings
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy
import numpy as np
import pandas as pd

from timesep.io._dates import is_date
from timesep.io._names import as_time
from timesep.io._numbers import GROUPED, LONG, MISSING, decimal_mark
from timesep.io._options import Reading
from timesep.io._table import SAMPLE_ROWS, Dialect, Layout, Rows, Table, find_layout, is_value, make_table

_SAMPLE = 1 << 18
_SEPARATORS = "\t;|, "  # A comma comes late, since it may be a decimal one.
_NONE = "\x1f"  # The separator of a table with one column.


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text without its byte-order mark, and the encoding that writes it as it was."""
    # ftfy is slow, and learns nothing from the ASCII that follows the last other letter. UTF-16 needs an even length.
    end = np.flatnonzero(np.frombuffer(data, np.int8) < 0).max(initial=0) // 2 * 2 + _SAMPLE
    try:
        text = data.decode(encoding := encoding or ftfy.guess_bytes(data[:end])[1])
    except UnicodeError as error:
        raise ValueError(f"it is damaged, or needs another --encoding: {error}") from None
    marked = text.startswith("\ufeff") and data.startswith(codecs.BOM_UTF8)
    return text.removeprefix("\ufeff"), "utf-8-sig" if marked else codecs.lookup(encoding).name


def read_text(path: Path, reading: Reading, one_thread: bool) -> Table:
    """A table with any separator and decimal mark, below any titles."""
    changed, data = path.stat().st_mtime_ns, path.read_bytes()
    text, encoding = decode(data, reading.encoding)
    if "\0" in text:
        raise ValueError("it is damaged, or is no text table, or needs an --encoding such as utf-16-le")
    large = len(text) > _SAMPLE
    head = text[: max(text.rfind("\n", 0, _SAMPLE), text.rfind("\r", 0, _SAMPLE)) % _SAMPLE] if large else text
    try:
        separator, rows, layout = _split(head, reading.time)
        sample = [row for row in rows[layout.first :] if any(row)]
        layout = _check_widths(rows, layout)
        decimal = reading.decimal or decimal_mark(cell for row in sample[:10] for cell in row)
        width = max(map(len, [layout.names, *rows[layout.first :], [""]]))
        unproved = sample if decimal is None and separator in (";", _NONE) else []
        parse = partial(
            _parse,
            (path.absolute(), changed) if large and not one_thread else data,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal if decimal and separator != "," else ".",
            encoding=encoding,
            names=range(width),
            skiprows=layout.first,
            skipinitialspace=any(f"{mark} " in head for mark in (separator, "\n", "\r")),  # It slows pandas down.
            dtype={place: object for row in unproved for place, cell in enumerate(row) if GROUPED.fullmatch(cell)},
            na_values={place: [""] if place == (layout.time or 0) else MISSING for place in range(width)},
        )
        if separator != "\t" or '"' not in text:
            cells = parse()
        elif (quoted := _unless_stray_quotes(parse)) is not None:
            cells = quoted
        else:  # Raven and Audacity write a user's quotes as they are.
            parse = partial(parse, quoting=csv.QUOTE_NONE)
            cells = parse()
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{str(error).split('C error: ')[-1].strip()}; mend that row's separators or quotes") from None
    for place, cell in enumerate(sample[0] if sample else ()):
        if LONG.match(cell) and cells[place].dtype.kind == "f" and abs(cells[place]).max() > 1e8:
            cells[place] = parse(dtype=object, usecols=[place], na_values=[""])[place]
    written = {_NONE: ";" if decimal == "," else ",", " ": "\t"}.get(separator, separator)
    dialect = Dialect(written, decimal or ("." if separator == "," else None), encoding)
    # Without na_filter, cells that a short row lacks are empty too.
    return make_table(cells, layout, dialect, partial(parse, dtype=object, na_filter=False))


def _parse(source: bytes | tuple[Path, int], kept: list[int] | slice = slice(None), **options: Any) -> pd.DataFrame:
    """Cells with their rows' numbers. `source` may be a path and its date, as pandas reads that on several threads."""
    if not isinstance(source, bytes) and source[0].stat().st_mtime_ns != source[1]:
        raise ValueError(f"{source[0]} has changed since it was read; read it again")
    file = io.BytesIO(source) if isinstance(source, bytes) else source[0]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # Columns may mix types.
        cells: pd.DataFrame = pd.read_csv(
            file, compression=None, header=None, skip_blank_lines=False, keep_default_na=False, **options
        )
    return cells.iloc[:, kept].set_axis(pd.RangeIndex(len(cells)) + options["skiprows"] + 1)


def _split(head: str, time: str | None) -> tuple[str, Rows, Layout]:
    """The separator that gives the most convincing table, with that table's first rows."""
    tried = []
    for separator in (*(mark for mark in _SEPARATORS if mark in head), _NONE):
        lines = io.StringIO(re.sub(r"(?m)^ +| +(?=\r?$)", "", head) if separator == " " else head, newline="")
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))
        layout = find_layout(rows, time)
        data = [row for row in rows[layout.first :] if any(row)][:20]
        timed = [any(map(is_value, row if layout.time is None else row[layout.time :][:1])) for row in data]
        sound = 2 * sum(timed) >= len(data)
        width = len(layout.names) if layout.names else min(map(len, data), default=0)
        split = width > 1 and (separator != " " or all(len(row) == width for row in data))
        if separator == " " and as_time(" ".join(layout.names)) and all(is_date(" ".join(row)) for row in data):
            continue  # "Local time", above dates with their times.
        if layout.names and not split and separator != _NONE:
            continue
        rank = (sound and layout.time is not None, sound and split, split and separator != " ")
        tried.append(((*rank, separator == _NONE), separator, rows, layout))
        if all(rank):
            break
    return max(tried, key=lambda attempt: attempt[0])[1:]


def _check_widths(rows: Rows, layout: Layout) -> Layout:
    """Refuse rows with more cells than names, unless those are the row names that R leaves unnamed."""
    data = {line: row for line, row in enumerate(rows[layout.first :], layout.first + 1) if any(row)}
    long = [line for line, row in data.items() if any(row[len(layout.names) :]) and not row[0].startswith("#")]
    if not layout.names or not long:
        return layout
    if [row[0] for row in data.values()] == [str(count + 1) for count in range(len(long))] and len(long) > 2:
        return layout._replace(names=["", *layout.names], time=None if layout.time is None else layout.time + 1)
    raise ValueError(
        f"row {long[0]} has {len(data[long[0]])} cells, and the header {len(layout.names)}; "
        "name each column, and put quotes round cells that hold the separator"
    )


def _unless_stray_quotes(parse: partial[pd.DataFrame]) -> pd.DataFrame | None:
    """The cells between tabs; None if a quote is never closed, or if two make one cell of the rows between them."""
    with suppress(pd.errors.ParserError):
        cells = parse()
        texts = (column.dropna().astype(str) for _, column in cells.items() if column.dtype.kind == "O")
        return None if any(text.str.contains(r"[\r\n][^\t]*\t").any() for text in texts) else cells
    return None
