"""Which columns of a table are features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._events import warn
from timesep.io._names import as_feature, stated_unit
from timesep.io._numbers import read_numbers
from timesep.io._table import Table


def recognised(table: Table) -> list[str]:
    """The columns that are named as measurements are. Delays give way to the bearings that were made from them."""
    named = {name: found[0] for name in table.names if (found := as_feature(name)) and table.names.count(name) == 1}
    bearings = any(quantity == "angle" and table.column(name).notna().any() for name, quantity in named.items())
    return [name for name, quantity in named.items() if not (bearings and quantity == "delay")]


def read_features(
    table: Table, names: Sequence[str], chosen: bool, rows: NDArray[np.intp] | None
) -> tuple[dict[str, NDArray[np.float64]], dict[str, str]]:
    """Each feature's value for each event, and its column. An event of several `rows` takes the first value.

    A column without numbers is an error if the user has `chosen` it, and is passed over if not.
    """
    features, columns = {}, {}
    for name in names:
        numbers, typed = read_numbers(table.column(name), table.dialect.decimal)
        with np.errstate(over="ignore"):
            values = numbers.astype(np.float64)
        known = np.isfinite(values)
        if not known.any():
            if chosen and len(values):
                raise ValueError(f"column {name!r} holds no numbers, so it is no feature; leave it out of --features")
            continue
        if not known.all():
            values[~known] = np.nan
            unread = table.unread(name, ~known & (True if rows is None else rows >= 0))
            if not chosen and len(unread) > known.sum():
                continue
            if len(unread):
                warn(
                    f"row {unread.index[0]} has {unread.iloc[0][:40]!r} in column {name!r}; "
                    f"cells that hold no finite number ({len(unread):,}) count as missing"
                )
        key = _feature_name(name, typed or table.unit(name), values)
        key = key if key not in features else name
        if rows is not None:
            values = np.array(pd.Series(values[rows >= 0]).groupby(rows[rows >= 0]).first())
        features[key], columns[key] = values, name
    return features, columns


def _feature_name(name: str, unit: str | None, values: NDArray[np.float64]) -> str:
    """`name`, made to end in _deg or _rad if it is an angle. With no unit stated, small angles are radians."""
    quantity, own = as_feature(name) or (None, stated_unit(name))
    unit = unit or own if quantity in (None, "angle") else None
    if unit is None and quantity == "angle":
        largest = np.abs(values).max(initial=-1, where=np.abs(values) <= 360)  # More is a placeholder, such as -999.
        unit = "rad" if 0 <= largest <= 2 * np.pi + 0.01 else "deg"
    return f"{name}_{unit}" if unit in ("deg", "rad") and not name.endswith(f"_{unit}") else name
