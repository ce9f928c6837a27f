"""Numbers as people type them and spreadsheets save them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._events import warn
from timesep.io._names import unit_of

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "None", "#N/A", "-")
LONG = re.compile(r"\d{8}[\d.,]{11}|\d{14}[.,]")
"""A number with more digits than a float64 holds, such as a date in nanoseconds."""

GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose mark may be either a decimal or a thousands one."""

_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[+-]?)(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*)(?P<power>[eE][+-]?\d+)?"
    r"(?P<minus>-)?(?(open)\)) ?(?P<unit>[^\W\d]{1,12}|°)?"
)
_STYLES = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?"),
}


def is_number(cell: str) -> bool:
    """Whether `cell` is a number in any spelling."""
    return bool(_marks(_match(cell)))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one decimal mark that `cells` prove, if any: "0,5" proves the comma, and "1,234" nothing."""
    proved = {mark for cell in cells if len(marks := _marks(_match(cell))) == 1 for mark in marks}
    return proved.pop() if len(proved) == 1 else None


def read_numbers(column: "pd.Series[Any]", decimal: str | None) -> tuple[NDArray[Any], str | None]:
    """The numbers in `column`, NaN where a cell holds none, and the unit that is typed beside them.

    `decimal` is the table's decimal mark; the column's own cells overrule it. Raises ValueError if it is needed
    and not known.
    """
    if column.dtype.kind in "iuf":
        return column.to_numpy(), None
    codes, cells = pd.factorize(column.astype(object))
    proved = decimal_mark(cell for cell in cells if isinstance(cell, str))
    mark = proved or decimal or _unproved_mark(cells, str(column.name))
    # A long double keeps the nanoseconds of a date, on the machines that have one.
    values = np.full(len(cells) + 1, np.nan, np.longdouble)
    units = set()
    for index, cell in enumerate(cells):
        if isinstance(cell, str):
            if found := _match(cell):
                values[index] = _value(found, mark)
                units.add(found["unit"] and unit_of(found["unit"]))
        elif not isinstance(cell, bool) and hasattr(cell, "__float__"):
            values[index] = cell if isinstance(cell, int) else float(cell)
    units.discard(None)
    if len(units) > 1:
        raise ValueError(f"column {column.name!r} mixes the units {sorted(map(str, units))}; give it one unit")
    return values[codes], next(iter(units), None)


def _match(cell: str) -> re.Match[str] | None:
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-").strip())
    return found if found and (not found["unit"] or unit_of(found["unit"])) else None


def _marks(found: re.Match[str] | None) -> dict[str, str]:
    """Each decimal mark that makes sense of a number, and the digits that it gives."""
    digits = re.sub("[ '’]", "", found["digits"]) if found else "none"
    fitting = (mark for mark, style in _STYLES.items() if style.fullmatch(digits) and digits.isascii())
    return {mark: digits.replace("," if mark == "." else ".", "").replace(",", ".") for mark in fitting}


def _value(found: re.Match[str], mark: str) -> Any:
    """The number, read with `mark` unless only the other mark makes sense of it."""
    marks = _marks(found)
    plain = marks.get(mark, min(marks.values())) + (found["power"] or "") if marks else "nan"
    value = np.longdouble(plain) if len(plain) < 40 and not found["power"] else float(plain)
    return -value if found["open"] or found["minus"] or found["sign"] == "-" else value


def _unproved_mark(cells: Iterable[object], name: str) -> str:
    """Where every number has the same mark it is the decimal one; 950 beside 1,234 could be either."""
    numbers = [found["digits"] for cell in cells if (found := _match(str(cell).removesuffix(".0")))]
    doubtful = [number for number in numbers if GROUPED.fullmatch(number)]
    if doubtful and any(number.isdigit() and len(number) < 4 for number in numbers):
        raise ValueError(f"{doubtful[0]!r} in column {name!r} may have a decimal or a thousands mark; give --decimal")
    if commas := [number for number in doubtful if "," in number]:
        warn(f"{commas[0]!r} in column {name!r} was read with a decimal comma; if not, give --decimal .")
    return "," if commas else "."
