"""Checks of the settings that the rhythm methods share."""

import math
from numbers import Real

from timesep._control import whole_number

MOST_SOURCES = 64


def positive(value: object, name: str) -> float:
    """`value` as a float, or a ValueError unless it is finite and above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; give a finite number above 0")
    return float(value)


def optional(value: object, name: str) -> float | None:
    """Like `positive`, but None stays None."""
    return None if value is None else positive(value, name)


def share(value: object, name: str) -> float:
    """`value` as a float, or a ValueError unless it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} is {value!r}; give a number between 0 and 1")
    return float(value)


def source_count(value: object) -> int:
    """`n_sources` as an int."""
    return whole_number(value, "n_sources", 1, MOST_SOURCES)


def one_of(value: object, name: str, *choices: str) -> None:
    """A ValueError that lists the `choices`, unless `value` is one."""
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; give {' or '.join(map(repr, choices))}")
