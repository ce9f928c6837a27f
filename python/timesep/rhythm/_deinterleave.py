"""The classic deinterleavers: propose an interval, take out its train by a sequence search, and start again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import Clock, read_clock
from timesep._control import Progress, core_threads
from timesep._source import Source
from timesep.rhythm._checks import MOST_SOURCES, positive
from timesep.rhythm._grid import FEWEST_EVENTS, Bins, even_bins
from timesep.rhythm._histogram import peaks_of
from timesep.rhythm._scales import Scales, choose_scales, fit_train

Proposer = Callable[[NDArray[np.float64], Scales], Iterator[float]]
"""Gives intervals to try on the events that remain, the most promising first."""

_MOST_LEVELS = 64
_TOLERANCE = 4
"""In deviations of the interval."""
_PROPOSAL_ERROR = 0.003
_FEWEST_IN_TRAIN = 5
_RELATIVES = {1 / 2: 1.5, 1 / 3: 2.25, 1 / 5: 3.75, 2: 1.0}
"""Other intervals that a proposal may stand for, and how many times as many events their trains must have."""


@dataclass(frozen=True, slots=True, eq=False)
class Deinterleaving:
    """Events sorted into sources."""

    labels: NDArray[np.int64]
    """For each event, in the caller's order: its index in `sources`, or -1."""
    sources: tuple[Source, ...]
    """In the order in which they were taken out. They can be the `start` of `timesep.separate`."""


def sequence_search(times: ArrayLike, sources: Iterable[Source]) -> Deinterleaving:
    """Take out the train of each known source in turn, the fastest first (the "SS" of section 6.2).

    An event is linked to the nearest one within three deviations of where the next is due, over up to three misses.
    Labels are indices into `sources`.
    """
    clock, sources = read_clock(times), tuple(sources)
    for index, source in enumerate(sources):
        if not isinstance(source, Source):
            raise ValueError(f"sources[{index}] is {source!r}; give a Source(mean, std)")
        positive(source.mean, f"sources[{index}].mean")
        positive(source.std, f"sources[{index}].std")
    labels = np.full(len(clock.offsets), -1)
    for label, source in sorted(enumerate(sources), key=lambda item: item[1].mean):
        free = np.flatnonzero(labels < 0)
        labels[free[_core.find_sequence(clock.offsets[free], source.mean, 3 * source.std)]] = label
    return Deinterleaving(clock.unsort(labels), sources)


def cdif(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    jitter: float | None = None,
    threshold: float = 0.3,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Deinterleaving:
    """Deinterleave by the cumulative difference histogram (Mardia 1989; section 3.2.2).

    The gaps between events 1, 2, 3, ... places apart are added to one histogram, until an interval and its double
    both stand out.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order.
    shortest, longest, jitter : float, optional
        The range of intervals, and the typical deviation of an interval. Taken from the data if left out.
    threshold : float
        A bin stands out if it holds this share of the pairs that a source present throughout would give.
    threads, progress : optional
        The most threads to use, and a function that is given the share of the work done.
    """
    threshold, workers = positive(threshold, "threshold"), core_threads(threads)

    def propose(events: NDArray[np.float64], scales: Scales) -> Iterator[float]:
        bins = _bins(scales, 2 * scales.longest)
        least = np.maximum(threshold * (events[-1] - events[0]) / bins.intervals, 2)
        doubles = np.minimum(np.searchsorted(bins.intervals, 2 * bins.intervals - scales.jitter), len(least) - 1)
        total, tried = np.zeros(len(least), np.int64), np.zeros(len(least), bool)
        for _, pairs in _levels(events, bins, workers):
            total += pairs
            passed = (total > least) & (total > least)[doubles] & (bins.intervals <= scales.longest + scales.jitter)
            tops = peaks_of(total * passed)
            yield from bins.intervals[tops[~tried[tops]]].tolist()
            tried[tops] = True

    clock = read_clock(times)
    return deinterleave(clock, choose_scales(clock, shortest, longest, jitter), propose, progress)


def sdif(
    times: ArrayLike,
    *,
    shortest: float | None = None,
    longest: float | None = None,
    jitter: float | None = None,
    threshold: float = 0.05,
    decay: float = 0.5,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Deinterleaving:
    """Deinterleave by the sequential difference histogram (Milojević and Popović 1992; section 3.2.2).

    Each level c has a histogram of its own, of the gaps between events c places apart. At the first level a peak is
    tried only if it is alone.

    Parameters
    ----------
    times, shortest, longest, jitter, threads, progress
        As for `cdif`.
    threshold, decay : float
        A bin stands out if it holds more than `threshold * (n_events - c) * exp(-interval / (decay * longest))` pairs.
    """
    threshold, decay, workers = positive(threshold, "threshold"), positive(decay, "decay"), core_threads(threads)

    def propose(events: NDArray[np.float64], scales: Scales) -> Iterator[float]:
        bins = _bins(scales, scales.longest)
        shape = threshold * np.exp(-bins.intervals / (decay * scales.longest))
        tried = np.zeros(len(shape), bool)
        for level, pairs in _levels(events, bins, workers):
            tops = peaks_of(pairs * (pairs > np.maximum((len(events) - level) * shape, 2)))
            if level == 1:
                first = tops
            if level > 1 or len(tops) == 1:
                tops = np.union1d(first, tops)
                yield from bins.intervals[tops[~tried[tops]]].tolist()
                tried[tops] = True

    clock = read_clock(times)
    return deinterleave(clock, choose_scales(clock, shortest, longest, jitter), propose, progress)


def deinterleave(clock: Clock, scales: Scales | None, propose: Proposer, progress: Progress | None) -> Deinterleaving:
    """Take out trains until none of the proposed intervals has one."""
    labels = np.full(len(clock.offsets), -1)
    sources: list[Source] = []
    while scales and len(sources) < MOST_SOURCES and len(free := np.flatnonzero(labels < 0)) >= FEWEST_EVENTS:
        if progress:
            progress(1 - len(free) / len(labels))
        events = clock.offsets[free]
        trains = (_fundamental(events, interval, scales) for interval in propose(events, scales))
        train, interval = next((each for each in trains if len(each[0])), (None, 0.0))
        if train is None:
            break
        owners = (k for k, s in enumerate(sources) if _fills_in(events[train], interval, clock.offsets[labels == k], s))
        label = labels[free[train]] = next(owners, len(sources))
        own = clock.offsets[labels == label]
        mean, std, miss = fit_train(own, interval)
        start, end = (clock.origin + own[[0, -1]]).tolist()
        sources[label : label + 1] = [
            Source(mean, max(std, clock.step / 2), miss, start=start, end=end, count=len(own))
        ]
    return Deinterleaving(clock.unsort(labels), tuple(sources))


def _fills_in(train: NDArray[np.float64], interval: float, own: NDArray[np.float64], source: Source) -> bool:
    """Whether a train has the interval of a source that was found before, and lies where that has no events."""
    near = np.searchsorted(own, train + 0.75 * interval) > np.searchsorted(own, train - 0.75 * interval)
    return abs(interval - source.mean) < 2 * source.std and bool(near.mean() < 0.5)


def _fundamental(events: NDArray[np.float64], interval: float, scales: Scales) -> tuple[NDArray[np.int64], float]:
    """The train at about this interval, and its interval; or a fuller one at a fraction of it, or at its double."""
    train, interval = _train(events, interval, scales.jitter)
    for factor, gain in _RELATIVES.items():
        if len(train) and scales.shortest < factor * interval < scales.longest:
            other, its_interval = _train(events, factor * interval, scales.jitter)
            if len(other) > gain * len(train):
                return _fundamental(events, its_interval, scales) if factor < 1 else (other, its_interval)
    return train, interval


def _train(events: NDArray[np.float64], interval: float, jitter: float) -> tuple[NDArray[np.int64], float]:
    """Search at a bin's centre, and then twice more with the mean and deviation of what was found."""
    tolerance = max(_TOLERANCE * jitter, _PROPOSAL_ERROR * interval)
    for _ in range(3):
        train = _core.find_sequence(events, interval, min(tolerance, interval / 4))
        if len(train) < _FEWEST_IN_TRAIN:
            return train[:0], interval
        # A train that lacks every other event has twice the interval.
        interval *= max(1, round(float(np.quantile(np.diff(events[train]), 0.2)) / interval))
        interval, std, _ = fit_train(events[train], interval)
        tolerance = _TOLERANCE * max(std, jitter / 4)
    return train, interval


def _bins(scales: Scales, longest: float) -> Bins:
    return even_bins(scales.shortest, longest + 2 * scales.jitter, 4 * scales.jitter, 2)


def _levels(events: NDArray[np.float64], bins: Bins, threads: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each level of difference with its histogram, until the gaps outgrow the bins."""
    for level in range(1, _MOST_LEVELS + 1):
        pairs, _ = _core.sum_pairs(
            events,
            bins.intervals,
            bins.widths,
            phase=_core.Phase.none,
            first_level=level,
            last_level=level,
            threads=threads,
        )
        yield level, pairs
        if level > 1 and not pairs.any():
            return
