"""The Hough transform of a raster display (section 3.4).

Cut the time line into rows and stack them, and a steady train becomes a set of parallel lines. Their slope gives its
interval, and they are all the events with one phase at that interval. Voting by interval and phase therefore gathers
the lines of a train in one cell, whatever the length of a row.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, whole_number
from timesep.rhythm._deinterleave import Deinterleaving, deinterleave
from timesep.rhythm._grid import checked_range, survey, too_few
from timesep.rhythm._histogram import peaks_of
from timesep.rhythm._scales import Scales, choose_scales

_VOTES_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True, eq=False)
class HoughTransform:
    """Votes for the lines of a raster display."""

    intervals: NDArray[np.float64]
    """Empty if there were too few events."""
    phases: NDArray[np.float64]
    """The centre of each bin of phase, in turns from the first event."""
    votes: NDArray[np.int64]
    """Events on each line, of shape (len(intervals), len(phases)). A steady train gives one for each period."""


def hough_transform(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    periods: int = 24,
    phases: int = 48,
    progress: Progress | None = None,
) -> HoughTransform:
    """Let the first events vote for the lines that they lie on.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order.
    shortest, longest : float, optional
        The range of intervals. Taken from the data if left out.
    periods : int
        The length of a line, in intervals from the first event. Jitter bends a line, so longer is not better.
    phases : int
        The number of bins of phase.
    progress : optional
        A function that is given the share of the work done.
    """
    periods, phases = _checked(periods, phases)
    (shortest, longest), clock = checked_range(shortest, longest), read_clock(times)
    centres = (np.arange(phases) + 0.5) / phases
    if too_few(clock):
        return HoughTransform(np.empty(0), centres, np.empty((0, phases), np.int64))
    if not (shortest and longest):
        found = survey(clock, shortest, longest)
        shortest, longest = found.shortest, found.longest
    intervals, votes = _vote(clock.offsets, shortest, longest, periods, phases, progress)
    return HoughTransform(intervals, centres, votes)


def hough(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    jitter: float | None = None,
    periods: int = 24,
    phases: int = 48,
    progress: Progress | None = None,
) -> Deinterleaving:
    """Deinterleave by the Hough transform: try the intervals of the full lines, shortest first.

    The arguments are those of `hough_transform`, and `jitter` as for `cdif`.
    """
    periods, phases = _checked(periods, phases)

    def propose(events: NDArray[np.float64], scales: Scales) -> Iterator[float]:
        # No line is shorter than the gaps between the events.
        shortest = max(scales.shortest, float(np.quantile(np.diff(events), 0.25)) - 4 * scales.jitter)
        if shortest < scales.longest:
            intervals, votes = _vote(events - events[0], shortest, scales.longest, periods, phases, None)
            thick = votes + np.roll(votes, 1, axis=1)
            excess = thick.max(axis=1) - np.median(thick, axis=1)
            full = np.maximum(0.5 * np.minimum(periods, (events[-1] - events[0]) / intervals), 3)
            yield from intervals[peaks_of(excess * (excess > full), 8)].tolist()

    clock = read_clock(times)
    return deinterleave(clock, choose_scales(clock, shortest, longest, jitter), propose, progress)


def _checked(periods: int, phases: int) -> tuple[int, int]:
    return whole_number(periods, "periods", 3, 10_000), whole_number(phases, "phases", 4, 10_000)


def _vote(
    offsets: NDArray[np.float64], shortest: float, longest: float, periods: int, phases: int, progress: Progress | None
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Intervals so close that the ends of neighbouring lines are one bin of phase apart, and their votes."""
    rows = math.ceil((math.log(longest) - math.log(shortest)) * periods * phases) + 1
    _core.check_map_size(rows, phases)
    intervals, votes = np.geomspace(shortest, longest, rows), np.empty((rows, phases), np.int64)
    voters = np.searchsorted(offsets, periods * intervals)
    batch = max(1, min(periods * phases // 4, _VOTES_AT_ONCE // int(voters[-1])))
    for first in range(0, rows, batch):
        if progress:
            progress(first / rows)
        own = slice(first, first + batch)
        bins = (offsets[: voters[own][-1]] * (phases / intervals[own, None])).astype(np.intp)
        cells = bins % phases + phases * np.arange(len(bins))[:, None]
        votes[own] = np.bincount(cells[bins < periods * phases], minlength=len(bins) * phases).reshape(-1, phases)
    return intervals, votes
