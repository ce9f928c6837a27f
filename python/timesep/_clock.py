"""Event times, as users give them, made into sorted offsets on a clock of known step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_EVENTS = 1_000_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Clock:
    """Checked event times. Dates and durations count in seconds; numbers keep their unit."""

    given: NDArray[Any]
    """The times as given, in the caller's order."""
    offsets: NDArray[np.float64]
    """Ascending, from 0."""
    origin: float
    """The earliest time."""
    order: NDArray[np.intp] | None
    """The caller's index of each offset, or None if the times were in order."""
    step: float
    """The clock's tick, or the precision of the numbers if they show none."""

    def sort(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values in the caller's order, put in time order."""
        return values if self.order is None else values[self.order]

    def unsort(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values in time order, put in the caller's order."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def as_times(times: ArrayLike) -> NDArray[Any]:
    """`times` as a vector of finite numbers, dates or durations."""
    if getattr(getattr(times, "dtype", None), "tz", None) is not None:
        times = np.asarray(times, "datetime64[ns]")
    if np.any(getattr(times, "recordmask", False)):
        raise ValueError("times has masked values; drop those events first")
    array = np.asarray(times)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"times has shape {array.shape}; give one time for each event, as a vector")
    if len(array) > MOST_EVENTS:
        raise ValueError(f"{len(array):,} events are more than the limit of {MOST_EVENTS:,}; use a Stream")
    if array.dtype == object:
        array = _from_objects(array)
    if array.dtype.kind not in "fiumM":
        raise ValueError(f"times has type {array.dtype}; give numbers or dates, or read a file with read_events")
    if array.dtype.kind in "fmM" and not np.isfinite(array).all():
        bad = int(np.argmin(np.isfinite(array)))
        raise ValueError(f"times[{bad}] is {array[bad]}; drop the events that have no finite time")
    return array


def since(times: NDArray[Any], origin: Any) -> NDArray[np.float64]:
    """`times - origin` for times at or after it, subtracted before any precision is lost."""
    if times.dtype.kind in "mM":
        return np.asarray((times - origin) / np.timedelta64(1, "s"))
    if times.dtype.kind in "iu":
        return (times.astype(np.uint64) - np.asarray(origin).astype(np.uint64)).astype(np.float64)
    return np.asarray(np.subtract(times, origin, dtype=np.result_type(times, np.float64)), np.float64)


def as_number(time: Any) -> float:
    """One time as a float: dates in seconds since 1970, durations in seconds."""
    kind = np.asarray(time).dtype.kind
    if kind == "M":
        time = time - np.datetime64(0, "s")
    return float(time / np.timedelta64(1, "s") if kind in "mM" else time)


def read_clock(times: ArrayLike) -> Clock:
    """Check `times`, sort them and find the step of their clock."""
    given = as_times(times).copy()
    if not len(given):
        return Clock(given, np.empty(0), 0.0, None, 0.0)
    order = np.argsort(given, kind="stable") if (given[1:] < given[:-1]).any() else None
    ordered = given if order is None else given[order]
    with np.errstate(over="ignore"):
        offsets = since(ordered, ordered[0])
    if not np.isfinite(offsets[-1]):
        raise ValueError(f"times run from {ordered[0]} to {ordered[-1]}, too far to subtract; use a larger unit")
    precision = float(np.spacing(offsets[-1]))
    if given.dtype.kind == "f":
        precision = max(precision, float(np.spacing(max(abs(ordered[0]), abs(ordered[-1])))))
    return Clock(given, offsets, as_number(ordered[0]), order, max(precision, _tick(offsets, precision)))


def _from_objects(array: NDArray[Any]) -> NDArray[Any]:
    import pandas as pd

    kind = pd.api.types.infer_dtype(array)
    if kind in ("datetime", "datetime64", "date"):
        return np.asarray(pd.to_datetime(array, utc=True).tz_localize(None))
    if kind in ("timedelta", "timedelta64"):
        return np.asarray(pd.to_timedelta(array))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return np.asarray(pd.to_numeric(array))
    raise ValueError(f"times holds {kind} values such as {array[0]!r}; give numbers or dates")


def _tick(offsets: NDArray[np.float64], precision: float) -> float:
    """The step of which every gap is a multiple, or 0."""
    gaps = np.sort(np.diff(offsets[:2049]))
    ties = int(np.searchsorted(gaps, 4 * precision, "right"))
    if len(gaps) - ties < 2:
        return 0.0
    tick = _exact_tick(gaps[ties:], precision)
    tick = max(tick, _uneven_tick(gaps[ties:], precision, 1.5 * tick + 8 * precision))
    single = int(np.searchsorted(gaps, 1.5 * tick))
    # A lone event on nearly every tick is a rhythm, and no rounding.
    return 0.0 if not ties and single - 3 * (len(gaps) - single) >= 4 else tick


def _exact_tick(gaps: NDArray[np.float64], precision: float) -> float:
    """The greatest common divisor of the ascending `gaps`, if it stands well clear of their precision."""
    tick, error = float(gaps[0]), 2 * precision
    while tick > 1e4 * error:
        multiples = np.rint(gaps / tick)
        rests, errors = np.abs(gaps - multiples * tick), 2 * precision + multiples * error
        uneven = np.flatnonzero(rests > errors)
        if not len(uneven):
            return tick
        tick, error = float(rests[uneven[0]]), float(errors[uneven[0]])
    return 0.0


def _uneven_tick(gaps: NDArray[np.float64], precision: float, slack: float) -> float:
    """A tick that the `gaps` keep to within `slack`, as when sample numbers were printed as rounded seconds."""
    differences = np.concatenate([gaps[:1], gaps[1:] - gaps[:-1]])
    differences = np.sort(differences[differences > 4 * precision])
    # Rounding leaves a cluster of tiny differences; each jump above it may be the tick.
    jumps = np.flatnonzero(differences[1:] > 5 * differences[:-1]) + 1
    guesses = differences[[*jumps[:3][::-1], 0]]
    ticks = (_refine_tick(gaps, differences, float(guess), slack) for guess in guesses if guess < 1.2 * gaps[0])
    return next(filter(None, ticks), 0.0)


def _refine_tick(gaps: NDArray[np.float64], differences: NDArray[np.float64], tick: float, slack: float) -> float:
    """`tick` made precise on ever longer gaps, or 0 if they do not keep to it."""
    values, reach = np.concatenate([differences[differences > tick / 2], gaps]), 1.5
    while True:
        near = values[values <= reach * tick]
        if len(near):
            multiples = np.rint(near / tick)
            if not multiples.any():
                return 0.0
            tick = float(near @ multiples / (multiples @ multiples))
            if np.abs(near - multiples * tick).max() > min(0.2 * tick, 2 * slack):
                return 0.0
        if reach * tick > gaps[-1] or reach > 1e4:
            return tick if len(near) >= 12 else 0.0
        reach *= 6
