"""The PRI map: the complex autocorrelation in a sliding window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, core_threads, whole_number
from timesep.rhythm._checks import one_of, optional
from timesep.rhythm._floor import Phase, cell_floor, strength
from timesep.rhythm._grid import choose_grid, reaches

_COLUMNS = 2000
"""The most that a map gets unasked: about one for each pixel."""
_CELLS = 4_000_000


@dataclass(frozen=True, slots=True, eq=False)
class PriMap:
    """Which intervals are present when. Cells have shape (len(intervals), len(times))."""

    times: NDArray[np.float64]
    """The centre of each column, in the unit of the events. Dates count in seconds since 1970."""
    intervals: NDArray[np.float64]
    """The centre of each row's bin. Empty if there were too few events."""
    widths: NDArray[np.float64]
    """The width of each row's bin."""
    windows: NDArray[np.float64]
    """The length of each row's window: an odd number of steps."""
    step: float
    """The time from one column to the next."""
    values: NDArray[np.complex64]
    """D of equation 3.3.3: the sum of the phasors of the pairs whose later event is in the window."""
    pairs: NDArray[np.int64]
    """The number of those pairs, which is the map of the plain autocorrelation."""
    events: NDArray[np.int64]
    """The number of events within half a step of each column."""
    phase: Phase
    dated: bool
    """Whether the events were dates."""

    @property
    def strength(self) -> NDArray[np.float32]:
        """The number of pairs in step, in each cell. A steady train gives one for each of the cell's `periods`."""
        return strength(self.values, self.phase)

    @property
    def periods(self) -> NDArray[np.float64]:
        """The length of each cell's window in intervals, less what lies beyond the ends of the record."""
        first, last = self._slices()
        return (last - first) * (self.step / self.intervals[:, None])

    def floor(self, false_alarm: float = 0.01) -> NDArray[np.float64]:
        """The strength that each cell would exceed with this probability, were its events a Poisson process."""
        first, last = self._slices()
        before = np.r_[0, np.cumsum(self.events)]
        relative_widths = (self.widths / self.intervals)[:, None]
        events, strays = before[last] - before[first], self.pairs - self.strength
        return cell_floor(self.phase, events, strays, self.periods, relative_widths, false_alarm)

    def _slices(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first column in each cell's window, and the one after its last."""
        columns, reach = np.arange(len(self.times)), (self.windows / self.step / 2).astype(np.intp)[:, None]
        return np.maximum(columns - reach, 0), np.minimum(columns + reach + 1, len(columns))


def pri_map(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    bin_width: float | None = None,
    relative_width: float | None = None,
    overlap: int = 4,
    periods: float | None = None,
    step: float | None = None,
    phase: Phase = "restarted",
    threads: int | None = None,
    progress: Progress | None = None,
) -> PriMap:
    """Map which intervals are present when (Algorithm 3.3). A train shows as a line, and its multiples cancel.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order. Fewer than six distinct times give an empty map.
    shortest, longest : float, optional
        The range of intervals. Chosen from the data if left out, as are the bins, the windows and the step.
    bin_width, relative_width : float, optional
        One width for all bins, as in the thesis, or the width as a share of the interval. Give at most one.
    overlap : int
        The number of rows that each pair counts in.
    periods : float, optional
        The length of a window, in intervals. It is rounded to an odd number of steps, and so is at least one step.
    step : float, optional
        The time between columns. A map holds up to 20 million cells.
    phase : {"restarted", "fixed"}
        Whether a pair's phase counts from the latest chain of matching pairs, which survives jitter and drift, or from
        the first event, as in the thesis.
    threads, progress : optional
        The most threads to use, and a function that is given the share of the work done.

    Examples
    --------
    >>> found = pri_map(np.r_[np.arange(0, 60, 0.7), np.arange(0.3, 30, 1.1)])
    >>> found.intervals[found.strength[:, -1].argmax()].round(1).item()
    0.7
    """
    one_of(phase, "phase", "restarted", "fixed")
    overlap, step, workers = whole_number(overlap, "overlap", 1, 64), optional(step, "step"), core_threads(threads)
    clock = read_clock(times)
    bins, periods = choose_grid(clock, shortest, longest, bin_width, relative_width, overlap, periods)
    rows, columns = len(bins.intervals), 0
    if rows:
        span = float(clock.offsets[-1]) * (1 + 1e-12)
        if step is None:
            fine = span / (periods * float(bins.intervals[0]) / 5)
            step = span / int(np.clip(fine, min(100, _CELLS // rows), min(_COLUMNS, _CELLS // rows)))
        _core.check_map_size(rows, np.ceil(span / step))
        columns = int(clock.offsets[-1] / step) + 1
    step = step or 1.0
    reach = reaches(bins.intervals, periods, step, columns)
    pairs, values = _core.sum_pairs(
        clock.offsets,
        bins.intervals,
        bins.widths,
        reaches=reach,
        phase=_core.Phase[phase],
        step=step,
        columns=columns,
        threads=workers,
        progress=progress,
    )
    return PriMap(
        times=clock.origin + step * (np.arange(columns) + 0.5),
        intervals=bins.intervals,
        widths=bins.widths,
        windows=step * (2.0 * reach + 1),
        step=step,
        values=values.reshape(rows, columns),
        pairs=pairs.reshape(rows, columns),
        events=np.diff(np.searchsorted(clock.offsets, step * np.arange(columns + 1))),
        phase=phase,
        dated=clock.given.dtype.kind == "M",
    )
