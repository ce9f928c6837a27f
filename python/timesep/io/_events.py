"""The one type in which every reader and the click detector end."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from timesep.io._table import Table
    from timesep.io._timeline import Timeline


class NoEvents(ValueError):
    """A file that is whole, but holds something other than events. A batch passes it over."""


def warn(message: str) -> None:
    """Say what a reader had to assume or leave out, at the line of the user's own call."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("timesep."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """Events in the order of their file, ready for ``separate(events.times, features=events.features)``."""

    times: NDArray[np.float64]
    """In `unit`, counted from `origin` if there is one."""
    features: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """One vector for each feature, NaN where it is missing. Names that end in _deg or _rad are angles."""
    origin: np.datetime64 | None = None
    """The UTC date of time 0, if known. Keeping it apart leaves the times their full precision."""
    unit: str = "s"
    """"s", or "samples" or "units" where nothing gave the length of those in seconds."""
    effort: NDArray[np.float64] | None = None
    """Start and end of each stretch that was recorded, shape (n_stretches, 2), ascending; None if unknown."""
    table: "Table | None" = None
    """The table that the events came from, if any; its `frame()` gives the user's own rows."""
    rows: NDArray[np.intp] | None = None
    """The event of each row of `table`, or -1 for a row that is none; None if each row is one event."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of `table` behind "time" and behind each feature."""
    recording: "Timeline | None" = None
    """The sound files in which the events were detected, if any."""
    sound_spans: NDArray[np.float64] | None = None
    """The effort that a file of clicks states. It is where its sound files lie, whatever `effort` is given later."""

    def __len__(self) -> int:
        return len(self.times)

    def first_rows(self) -> NDArray[np.intp]:
        """The first row of `table` that holds each event."""
        if self.rows is None:
            return np.arange(len(self))
        found, firsts = np.unique(self.rows, return_index=True)
        return firsts[found >= 0]

    def dates(self, times: NDArray[np.float64] | None = None) -> NDArray[np.datetime64]:
        """The UTC date of each event, or of other `times` on the same clock, to the nanosecond."""
        if self.origin is None:
            raise ValueError("these events have no start date; use their times")
        return self.origin + durations(self.times if times is None else times)


def durations(seconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    """`seconds` to the nanosecond; NaT for those that no date can hold."""
    fraction, whole = np.modf(np.where(np.abs(seconds) < 9e9, seconds, np.nan))
    return np.asarray(whole.astype("m8[s]") + np.rint(fraction * 1e9).astype("m8[ns]"))
