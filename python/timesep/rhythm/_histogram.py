"""The δτ-histogram and the complex autocorrelation of a whole record."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import Clock, read_clock
from timesep._control import Progress, core_threads, whole_number
from timesep.rhythm._checks import one_of
from timesep.rhythm._floor import Phase, cell_floor, strength
from timesep.rhythm._grid import Bins, choose_grid


@dataclass(frozen=True, slots=True, eq=False)
class Histogram:
    """The intervals between all pairs of events. Each array has one entry for each bin."""

    intervals: NDArray[np.float64]
    """The centre of each bin. Empty if there were too few events."""
    widths: NDArray[np.float64]
    pairs: NDArray[np.int64]
    """The δτ-histogram, r of equation 3.2.2, which peaks at each source's interval and at its multiples."""
    values: NDArray[np.complex64]
    """The complex autocorrelation, ρ of equation 3.2.4, in which the multiples cancel."""
    phase: Phase
    n_events: int
    span: float
    """The time from the first event to the last."""

    @property
    def strength(self) -> NDArray[np.float32]:
        """The number of pairs in step. A steady train gives one for each of its events."""
        return strength(self.values, self.phase)

    def floor(self, false_alarm: float = 0.01) -> NDArray[np.float64]:
        """The strength that each bin would exceed with this probability, were the events a Poisson process."""
        strays, periods = self.pairs - self.strength, self.span / self.intervals
        return cell_floor(self.phase, self.n_events, strays, periods, self.widths / self.intervals, false_alarm)


def histogram(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    bin_width: float | None = None,
    relative_width: float | None = None,
    overlap: int = 4,
    phase: Phase = "restarted",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Histogram:
    """Compute the δτ-histogram (section 3.2) and the complex autocorrelation (section 3.2.3).

    This is `pri_map` with one window over all the events, and takes the same arguments.

    Examples
    --------
    >>> found = histogram(np.arange(100.0), shortest=1, longest=3, bin_width=0.5, overlap=1)
    >>> found.pairs.tolist(), found.strength.round().tolist()
    ([99, 0, 98, 0, 97], [99.0, 0.0, 0.0, 0.0, 1.0])
    """
    one_of(phase, "phase", "restarted", "fixed")
    overlap, workers, clock = whole_number(overlap, "overlap", 1, 64), core_threads(threads), read_clock(times)
    bins, _ = choose_grid(clock, shortest, longest, bin_width, relative_width, overlap, 1.0)
    return autocorrelate(clock, bins, phase, workers, progress)


def autocorrelate(clock: Clock, bins: Bins, phase: Phase, threads: int, progress: Progress | None) -> Histogram:
    """`histogram`, for checked arguments."""
    pairs, values = _core.sum_pairs(
        clock.offsets, bins.intervals, bins.widths, phase=_core.Phase[phase], threads=threads, progress=progress
    )
    span = float(clock.offsets.max(initial=0))
    return Histogram(bins.intervals, bins.widths, pairs, values, phase, len(clock.offsets), span)


def peaks_of(heights: NDArray[np.number], distance: int = 1) -> NDArray[np.intp]:
    """The local maxima above 0, the ends included, of which no two are closer than `distance`."""
    from scipy.signal import find_peaks

    return np.asarray(find_peaks(np.r_[0, heights, 0], distance=distance)[0] - 1)


def bins_per_width(intervals: NDArray[np.float64], widths: NDArray[np.float64]) -> int:
    """The overlap of the bins."""
    return 1 if len(intervals) < 2 else max(1, round(float(widths[-1] / (intervals[-1] - intervals[-2]))))
