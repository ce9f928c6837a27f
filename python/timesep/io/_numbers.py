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
    r"(?P<open>\()?(?P<sign>[+-]?)(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*)(?P<power>[eE][+-]?\d+|)"
    r"(?P<minus>-)?(?(open)\)) ?(?P<unit>[^\W\d]{1,12}|°)?"
)
_STYLES = {  # For each decimal mark, the digits that it makes sense of, and the thousands mark that goes with it.
    ".": (re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?", re.ASCII), ","),
    ",": (re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?", re.ASCII), "."),
}


def is_number(cell: str) -> bool:
    """Whether `cell` is a number in any spelling."""
    return bool(_parse(cell)[0])


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one decimal mark that `cells` prove, if any: "0,5" proves the comma, and "1,234" nothing."""
    proved = {mark for cell in cells if len(readings := _parse(cell)[0]) == 1 for mark in readings}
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
    values, units = np.full(len(cells) + 1, np.nan, np.longdouble), set[str]()
    for index, cell in enumerate(cells):
        if isinstance(cell, str):
            readings, unit = _parse(cell)
            plain = readings.get(mark) or next(iter(readings.values()), "nan")
            values[index] = np.longdouble(plain) if len(plain) < 40 and "e" not in plain else float(plain)
            units |= {unit} if unit else set()
        elif not isinstance(cell, bool) and hasattr(cell, "__float__"):
            values[index] = cell if isinstance(cell, int) else float(cell)
    if len(units) > 1:
        raise ValueError(f"column {column.name!r} mixes the units {sorted(units)}; give it one unit")
    return values[codes], next(iter(units), None)


def _parse(cell: str) -> tuple[dict[str, str], str | None]:
    """The number as Python spells it, for each decimal mark that makes sense of `cell`; and its unit."""
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-").strip())
    if not found or ((unit := found["unit"]) and not (unit := unit_of(unit))):
        return {}, None
    sign = "-" if found["open"] or found["minus"] or found["sign"] == "-" else ""
    digits, power = re.sub("[ '’]", "", found["digits"]), found["power"].lower()
    fitting = {mark: digits.replace(other, "") for mark, (style, other) in _STYLES.items() if style.fullmatch(digits)}
    return {mark: sign + own.replace(",", ".") + power for mark, own in fitting.items()}, unit


def _unproved_mark(cells: Iterable[object], name: str) -> str:
    """Where every number has the same mark it is the decimal one; 950 beside 1,234 could be either."""
    readings = {text: set(_parse(text)[0].values()) for text in (str(cell).removesuffix(".0") for cell in cells)}
    doubtful = [text for text, own in readings.items() if len(own) > 1]
    if doubtful and any(re.fullmatch(r"-?\d{1,3}", plain) for own in readings.values() for plain in own):
        raise ValueError(f"{doubtful[0]!r} in column {name!r} may have a decimal or a thousands mark; give --decimal")
    if commas := [text for text in doubtful if "," in text]:
        warn(f"{commas[0]!r} in column {name!r} was read with a decimal comma; if not, give --decimal .")
    return "," if commas else "."
