"""Tables saved as text."""

import codecs
import csv
import io
import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy
import pandas as pd

from timesep.io._numbers import GROUPED, LONG, MISSING, decimal_mark
from timesep.io._options import Reading
from timesep.io._table import SAMPLE_ROWS, Dialect, Layout, Rows, Table, find_layout, is_value, make_table

_SAMPLE = 1 << 18
_SEPARATORS = "\t;|, "  # A comma comes late, since it may be a decimal one.
_NONE = "\x1f"  # The separator of a table with one column.


@dataclass(frozen=True, slots=True)
class _Body:
    """The rows below a header, and how to split them."""

    source: bytes | tuple[Path, int]
    """A small file's bytes; or a large file and its date of change, since pandas reads a path with several threads."""
    dialect: Dialect
    layout: Layout
    width: int
    padded: bool
    """Whether cells may start with spaces. Skipping those slows pandas down."""
    quoting: Any = csv.QUOTE_MINIMAL

    def parse(self, **options: Any) -> pd.DataFrame:
        """The cells, with the numbers of their rows."""
        if not isinstance(self.source, bytes) and self.source[0].stat().st_mtime_ns != self.source[1]:
            raise ValueError(f"{self.source[0]} has changed since it was read; read it again")
        cells: pd.DataFrame = pd.read_csv(
            io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source[0],
            sep=r"\s+" if self.dialect.separator == " " else self.dialect.separator,
            encoding=self.dialect.encoding,
            compression=None,
            header=None,
            names=range(self.width),
            skiprows=self.layout.first,
            skip_blank_lines=False,
            skipinitialspace=self.padded,
            keep_default_na=False,
            quoting=self.quoting,
            low_memory=False,
            **options,
        )
        cells.index = pd.RangeIndex(self.layout.first + 1, self.layout.first + 1 + len(cells))
        return cells


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text without its byte-order mark, and the encoding that writes it as it was."""
    try:
        text, encoding = (data.decode(encoding), encoding) if encoding else ftfy.guess_bytes(data)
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
    head = text[:_SAMPLE]
    if len(text) > _SAMPLE:
        head = head[: max(head.rfind("\n"), head.rfind("\r"))]
    try:
        separator, rows, layout = _split(head, reading.time)
        sample = [row for row in rows[layout.first :] if any(row)]
        layout = _check_widths(rows, layout)
        decimal = reading.decimal or decimal_mark(cell for row in sample[:10] for cell in row)
        dialect = Dialect(separator, decimal or ("." if separator == "," else None), encoding)
        source = (path.absolute(), changed) if len(text) > _SAMPLE and not one_thread else data
        width = max(map(len, [layout.names, *rows[layout.first :], [""]]))
        body = _Body(source, dialect, layout, width, any(f"{mark} " in head for mark in (separator, "\n", "\r")))
        return _read_body(body, sample, separator == "\t" and '"' in text)
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{str(error).split('C error: ')[-1].strip()}; mend that row's separators or quotes") from None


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


def _read_body(body: _Body, sample: Rows, tabs_and_quotes: bool) -> Table:
    layout, dialect = body.layout, body.dialect
    anchor = layout.time or 0
    first = dict(enumerate(sample[0])) if sample else {}
    types: dict[int, Any] = {}
    if dialect.decimal is None and dialect.separator in (";", _NONE):
        types = {place: object for row in sample for place, cell in enumerate(row) if GROUPED.fullmatch(cell)}
    options = {
        "dtype": types,
        "decimal": dialect.decimal if dialect.decimal and dialect.separator != "," else ".",
        "na_values": {place: [""] if place == anchor else MISSING for place in range(body.width)},
    }
    try:
        cells = body.parse(**options)
        stray = tabs_and_quotes and _swallowed_rows(cells)
    except pd.errors.ParserError:
        if not tabs_and_quotes:
            raise
        stray = True
    if stray:  # Raven and Audacity write a user's quotes as they are.
        body = replace(body, quoting=csv.QUOTE_NONE)
        cells = body.parse(**options)
    for place, cell in first.items():
        if LONG.match(cell) and cells[place].dtype.kind == "f" and abs(cells[place]).max() > 1e8:
            cells[place] = body.parse(dtype=object, usecols=[place], na_values=[""])[place]
    separator = {_NONE: ";" if dialect.decimal == "," else ",", " ": "\t"}.get(dialect.separator, dialect.separator)
    # Without na_filter, cells that a short row lacks are empty too.
    verbatim = partial(body.parse, dtype=object, na_filter=False)
    return make_table(cells, layout, replace(dialect, separator=separator), verbatim)


def _swallowed_rows(cells: pd.DataFrame) -> bool:
    """Whether two stray quotes made one cell of the rows between them."""
    texts = (cells[place].dropna().astype(str) for place in cells.columns if cells[place].dtype.kind == "O")
    return any(text.str.contains(r"[\r\n][^\t]*\t").any() for text in texts)
