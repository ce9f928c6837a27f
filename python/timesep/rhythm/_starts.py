"""Starting values from a sequential search (Algorithm 3.1) and from the δτ-histogram (Algorithms 3.2 and 3.2*)."""

import heapq
import math
from itertools import combinations, combinations_with_replacement, islice, pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, core_threads
from timesep._source import Source
from timesep.rhythm._checks import MOST_SOURCES, one_of, optional, source_count
from timesep.rhythm._grid import even_bins
from timesep.rhythm._histogram import peaks_of
from timesep.rhythm._scales import choose_scales

Starts = list[tuple[Source, ...]]
"""Sets of sources, the most promising first. Each can be the `start` of `timesep.separate`."""

_MOST_COMBINED = 8
"""Algorithm 3.2 gives 12,870 sets for 8 sources, and four times as many for each further one."""
_MOST_SEARCHED = 3000
"""Events that Algorithm 3.1 may look at. Its time grows with their square."""


def sequential_search(
    times: ArrayLike,
    n_sources: int | None = None,
    *,
    longest: float | None = None,
    jitter: float | None = None,
    tolerance: float | None = None,
    std: float | None = None,
) -> Starts:
    """Try each gap from the first event as an interval, remove the best one's train, and repeat (Algorithm 3.1).

    Only the first three `longest` intervals are read, so every source must be active from the start.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order.
    n_sources : int, optional
        The most sources in a set. If left out, the search goes on until no events remain.
    longest, jitter : float, optional
        The longest interval, and the typical deviation of an interval. Taken from the data if left out.
    tolerance, std : float, optional
        How far an event may lie from where it is due, and the deviation given to the sources. Ten times `jitter`.

    Returns
    -------
    list of tuple of Source
        Up to three sets for each source, the best first. Empty if `jitter` is left out and no rhythm shows it.
    """
    most = MOST_SOURCES if n_sources is None else source_count(n_sources)
    tolerance, std, clock = optional(tolerance, "tolerance"), optional(std, "std"), read_clock(times)
    scales = choose_scales(clock, None, longest, jitter)
    if scales is None:
        return []
    events = np.unique(clock.offsets[clock.offsets <= 3 * scales.longest])
    if len(events) > _MOST_SEARCHED:
        raise ValueError(
            f"longest is {scales.longest:g}, which makes {len(events):,} events to search, and the limit is "
            f"{_MOST_SEARCHED:,}; give {events[_MOST_SEARCHED - 1] / 3:.3g} or less"
        )
    search = _Search(scales.longest, scales.jitter, tolerance or 10 * scales.jitter, float(events[-1]))

    starts: Starts = []
    for mean, rest in search.ranked(events, 3 * most):
        means = [mean]
        while len(means) < most and (best := search.ranked(rest, 1)):
            mean, rest = best[0]
            means.append(mean)
        starts.append(tuple(Source(mean, std or 10 * scales.jitter) for mean in means))
        if len(starts) == 3 * (n_sources or len(starts[0])):
            break
    return starts


class _Search:
    """Steps 1 to 4 of Algorithm 3.1."""

    def __init__(self, longest: float, jitter: float, tolerance: float, end: float) -> None:
        self.longest, self.jitter, self.tolerance, self.end = longest, jitter, tolerance, end

    def ranked(self, events: NDArray[np.float64], count: int) -> list[tuple[float, NDArray[np.float64]]]:
        """The best `count` intervals from the first event that has any, each with the events that it leaves."""
        near = np.flatnonzero(np.diff(events) <= self.longest)
        if not len(near):
            return []
        events = events[near[0] :]
        means = events[1 : np.searchsorted(events, events[0] + self.longest, "right")] - events[0]
        trains, likelihood = self._follow(events, means)
        completion = (trains > 0).sum(axis=0) + 1, np.floor((self.end - events[0]) / means) + 1
        score = likelihood / np.abs(likelihood).max(initial=1e-300) + completion[0] / completion[1]
        best = np.argsort(-score, kind="stable")[:count]
        return [(float(means[each]), np.delete(events, np.r_[0, trains[:, each]])) for each in best]

    def _follow(
        self, events: NDArray[np.float64], means: NDArray[np.float64]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each mean, a column of the events at its multiples, then zeros; and the likelihood of their intervals.

        Likelihoods are relative to a uniform draw within the tolerance, which frees (3.1.1) from the unit of time.
        """
        best = math.log(2 * self.tolerance / (self.jitter * math.sqrt(2 * math.pi)))
        rows, likelihood = [np.arange(1, len(means) + 1)], np.full(len(means), best)
        middles = (events[1:] + events[:-1]) / 2
        while rows[-1].any():
            due = events[0] + (len(rows) + 1) * means
            nearest = np.searchsorted(middles, due)
            hit = (rows[-1] > 0) & (nearest > rows[-1]) & (np.abs(events[nearest] - due) < self.tolerance)
            likelihood += hit * (best - ((events[nearest] - events[rows[-1]] - means) / self.jitter) ** 2 / 2)
            rows.append(nearest * hit)
        return np.array(rows), likelihood


def histogram_sources(
    times: ArrayLike,
    n_sources: int,
    *,
    peaks: Literal["expected", "highest"] = "expected",
    longest: float | None = None,
    jitter: float | None = None,
    bin_width: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Starts:
    """Combine peaks of the δτ-histogram into sets of sources (Algorithms 3.2 and 3.2*).

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order.
    n_sources : int
        The number of sources in each set: up to 8, or 64 with the highest peaks.
    peaks : {"expected", "highest"}
        Algorithm 3.2 takes the peaks that exceed a lone source's height by least and by most, with their widths as
        deviations, in every combination. Algorithm 3.2* takes the `3 * n_sources` combinations that are highest, with
        ten times `jitter` as the deviation.
    longest, jitter : float, optional
        The longest interval, and the typical deviation of an interval. Taken from the data if left out.
    bin_width : float, optional
        γ, by default `jitter`, as the thesis advises. Algorithm 3.2 doubles it until a peak is high enough.
    threads, progress : optional
        The most threads to use, and a function that is given the share of the work done.

    Returns
    -------
    list of tuple of Source
        The most promising set first. Empty if there is no peak, or `jitter` is needed and no rhythm shows it.
    """
    one_of(peaks, "peaks", "expected", "highest")
    count, width, workers = source_count(n_sources), optional(bin_width, "bin_width"), core_threads(threads)
    if peaks == "expected" and count > _MOST_COMBINED:
        raise ValueError(f"n_sources is {count}, too many to combine; give up to {_MOST_COMBINED}, or peaks='highest'")
    clock = read_clock(times)
    scales = choose_scales(clock, None, longest, width if peaks == "expected" and jitter is None else jitter)
    if scales is None:
        return []
    width = width or scales.jitter
    while width <= scales.longest:
        bins = even_bins(width, scales.longest, width, 1)
        sampled = np.floor(clock.offsets / width) * width
        pairs, _ = _core.sum_pairs(
            sampled, bins.intervals, bins.widths, phase=_core.Phase.none, threads=workers, progress=progress
        )
        tops = peaks_of(pairs)
        if peaks == "highest":
            tops = tops[np.argsort(-pairs[tops], kind="stable")]
            sources = [Source(mean, 10 * scales.jitter) for mean in bins.intervals[tops].tolist()]
            return [tuple(sources[i] for i in each) for each in _highest_sets(pairs[tops].tolist(), count)]
        means, stds = bins.intervals[tops], width * _half_height_widths(pairs, tops)
        inside = np.array([math.erf(width / std / math.sqrt(2)) for std in stds])
        excess = pairs[tops] - clock.offsets[-1] / means * inside
        if passed := [i for i in np.argsort(excess, kind="stable").tolist() if excess[i] > 0]:
            chosen = dict.fromkeys(passed[:count] + passed[-count:])
            sources = [Source(float(means[i]), float(stds[i])) for i in chosen]
            return list((combinations if len(sources) >= count else combinations_with_replacement)(sources, count))
        width *= 2
    return []


def _half_height_widths(heights: NDArray[np.int64], tops: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each peak's width in bins, at half its height or at the valleys beside it if those are higher."""
    from scipy.signal import peak_widths

    padded, limits = np.r_[0.0, heights, 0.0], np.r_[0, tops + 1, len(heights) + 2]
    valleys = np.array([first + padded[first:last].argmin() for first, last in pairwise(limits)], np.intp)
    return np.asarray(peak_widths(padded, tops + 1, prominence_data=(padded[tops + 1], valleys[:-1], valleys[1:]))[0])


def _highest_sets(heights: list[int], count: int) -> list[tuple[int, ...]]:
    """The `3 * count` sets of `count` indices with the highest sums, for descending `heights`."""
    if len(heights) < count:
        return list(islice(combinations_with_replacement(range(len(heights)), count), 3 * count))
    sets: list[tuple[int, ...]] = []
    waiting = [(0, tuple(range(count)))]
    while waiting and len(sets) < 3 * count:
        loss, best = heapq.heappop(waiting)
        if best in sets:
            continue
        sets.append(best)
        for place, index in enumerate(best):
            if index + 1 < len(heights) and index + 1 not in best:
                lower = (*best[:place], index + 1, *best[place + 1 :])
                heapq.heappush(waiting, (loss + heights[index] - heights[index + 1], lower))
    return sets
