"""Sources from the peaks of the map and of the complex autocorrelation (Algorithms 3.4 to 3.6)."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, product

import numpy as np
from numpy.typing import NDArray

from timesep._source import Source
from timesep.rhythm._checks import MOST_SOURCES, positive, share
from timesep.rhythm._floor import noise_floor
from timesep.rhythm._histogram import Histogram, bins_per_width, peaks_of
from timesep.rhythm._map import PriMap
from timesep.rhythm._starts import Starts

_MOST_STARTS = 256
"""Each peak with two readings doubles the number of sets."""


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of a map in which some rhythm lasts throughout."""

    start: float
    end: float
    starts: Starts
    """Sets of sources for the events from `start` to `end`."""


def peak_sources(
    strength: float, interval: float, bin_width: float, window: float, *, std_range: tuple[float, float] | None = None
) -> Starts:
    """Read the height of one peak as a number of equal sources and their deviation (Algorithm 3.4).

    Parameters
    ----------
    strength, interval, bin_width, window : float
        The peak's height, the centre and width of its bin, and the length of time that it sums.
    std_range : (float, float), optional
        The least and the greatest deviation to consider. By default a tenth of `bin_width`, and all of it.

    Returns
    -------
    list of tuple of Source
        At most two readings: the most sources that stay below the peak, and the fewest that match it.
        Empty if the peak is too low for even one source.

    Examples
    --------
    >>> [len(reading) for reading in peak_sources(15.0, 1.0, 0.1, 10.0)]
    [1, 2]
    """
    interval, width = positive(interval, "interval"), positive(bin_width, "bin_width")
    least, most = _checked_stds(std_range) or (width / 10, width)
    stds, heights = _lone_heights(interval, width, positive(window, "window"), least, most)
    if heights.max() <= 0:
        return []
    fewer = min(math.ceil(positive(strength, "strength") / heights.max()) - 1, MOST_SOURCES)
    readings = [(Source(interval, float(stds[heights.argmax()])),) * fewer] if fewer else []
    if (fewer + 1) * heights.min() <= strength <= (fewer + 1) * heights.max():
        std = float(stds[np.abs((fewer + 1) * heights - strength).argmin()])
        readings.append((Source(interval, std),) * (fewer + 1))
    return readings


def autocorrelation_sources(
    found: Histogram,
    *,
    false_alarm: float | None = None,
    beta: float = 0.15,
    std_range: tuple[float, float] | None = None,
) -> Starts:
    """Count and describe the sources from the peaks of the complex autocorrelation (Algorithm 3.6).

    Parameters
    ----------
    found : Histogram
        From `histogram`. With a fixed phase the floor is the thesis's `noise_floor`; otherwise it is `found.floor`.
    false_alarm : float, optional
        For each bin. By default about 1% for all bins together.
    beta : float
        The share of a bin's pairs that must be in step. It is lowered by 0.1 until a bin passes.
    std_range : (float, float), optional
        As for `peak_sources`.

    Returns
    -------
    list of tuple of Source
        One set for each way of reading the peaks, up to 256, the smallest first. Empty if no peak passes.
    """
    _require(found, Histogram, "histogram")
    beta, std_range = share(beta, "beta"), _checked_stds(std_range)
    false_alarm = max(0.01 / max(len(found.intervals), 1), 1e-5) if false_alarm is None else false_alarm
    if not len(found.intervals):
        return []
    if found.phase == "fixed":
        floor = noise_floor(found.n_events**2 / found.span * found.widths, false_alarm)
    else:
        floor = found.floor(false_alarm)
    heights = np.where(found.strength > floor, found.strength, 0)
    while beta > 0 and not (heights > beta * found.pairs).any():
        beta -= 0.1
    heights = np.where(heights > beta * found.pairs, heights, 0)
    windows = np.full(len(heights), found.span)
    return _combine(list(_read_peaks(found, heights, windows, std_range).values()))


def segments(
    found: PriMap, *, false_alarm: float = 1e-4, partial: bool = True, std_range: tuple[float, float] | None = None
) -> list[Segment]:
    """Cut a map into stretches of lasting rhythms, each with its starting values (Algorithm 3.5).

    Peaks match if they lie within a bin of each other. One that lasts less than a window and a half may be chance,
    and is left out of the result.

    Parameters
    ----------
    found : PriMap
        From `pri_map`.
    false_alarm : float
        For each cell; see `PriMap.floor`.
    partial : bool
        Whether a segment goes on while any one of its rhythms does, or only while they all stay the same.
    std_range : (float, float), optional
        As for `peak_sources`.

    Returns
    -------
    list of Segment
        In order of time. Each source has the `start` and `end` of its peak.
    """
    _require(found, PriMap, "pri_map")
    std_range, distance = _checked_stds(std_range), bins_per_width(found.intervals, found.widths)
    heights = np.where(found.strength > found.floor(false_alarm), found.strength, 0)
    windows = found.periods * found.intervals[:, None]
    stretches: list[_Stretch] = []
    for column in np.flatnonzero(heights.any(axis=0)).tolist():
        if peaks := _read_peaks(found, heights[:, column], windows[:, column], std_range):
            if not stretches or not stretches[-1].goes_on(peaks, partial):
                stretches.append(_Stretch(distance, set(peaks)))
            stretches[-1].add(column, peaks)
    return [segment for stretch in stretches if (segment := stretch.finish(found)).starts]


def _read_peaks(
    found: Histogram | PriMap,
    heights: NDArray[np.float32],
    windows: NDArray[np.float64],
    std_range: tuple[float, float] | None,
) -> dict[int, Starts]:
    """The readings of each peak that has any, by row. Where bins overlap, a peak's mean is its centre of mass."""
    distance, peaks = bins_per_width(found.intervals, found.widths), {}
    for row in peaks_of(heights, distance).tolist():
        near = slice(max(row - distance + 1, 0), row + distance)
        mean = float(np.average(found.intervals[near], weights=heights[near].astype(np.float64)))
        cell = heights[row], found.intervals[row], found.widths[row], windows[row]
        if readings := peak_sources(*cell, std_range=std_range):
            peaks[row] = [(Source(mean, each[0].std),) * len(each) for each in readings]
    return peaks


@dataclass(slots=True)
class _Stretch:
    """A segment under way. A rhythm goes by the row in which it was first seen."""

    distance: int
    lasting: set[int]
    """The rhythms seen in every column: the thesis's minimum matching set."""
    seen: dict[int, dict[int, Starts]] = field(default_factory=dict)
    """Each rhythm's readings by column: the thesis's union."""

    def goes_on(self, peaks: dict[int, Starts], partial: bool) -> bool:
        rhythms = {self._rhythm(row) for row in peaks}
        return bool(rhythms & self.lasting) if partial else rhythms == self.lasting

    def add(self, column: int, peaks: dict[int, Starts]) -> None:
        for row, readings in peaks.items():
            self.seen.setdefault(self._rhythm(row), {})[column] = readings
        self.lasting = {rhythm for rhythm in self.lasting if column in self.seen[rhythm]}

    def finish(self, found: PriMap) -> Segment:
        choices = []
        for row, readings in sorted(self.seen.items()):
            columns = 1 + sum(column - 1 in readings for column in readings)
            if columns * found.step >= min(1.5 * found.windows[row] + found.step, 0.75 * len(found.times) * found.step):
                start, end = self._span(found, list(readings))
                choices.append([_typical(readings, count, start, end) for count in _usual_counts(readings)])
        return Segment(*self._span(found, list(chain(*self.seen.values()))), _combine(choices))

    def _rhythm(self, row: int) -> int:
        near = [rhythm for rhythm in self.seen if abs(rhythm - row) < self.distance]
        return min(near, key=lambda rhythm: abs(rhythm - row), default=row)

    @staticmethod
    def _span(found: PriMap, columns: list[int]) -> tuple[float, float]:
        return float(found.times[min(columns)] - found.step / 2), float(found.times[max(columns)] + found.step / 2)


def _usual_counts(readings: dict[int, Starts]) -> list[int]:
    """The one or two numbers of sources that a rhythm was most often read as, in ascending order."""
    return sorted(count for count, _ in Counter(map(len, chain(*readings.values()))).most_common(2))


def _typical(readings: dict[int, Starts], count: int, start: float, end: float) -> tuple[Source, ...]:
    """The median of a rhythm's readings as `count` sources."""
    values = [(each[0].mean, each[0].std) for each in chain(*readings.values()) if len(each) == count]
    mean, std = np.median(values, axis=0).tolist()
    return (Source(mean, std, start=start, end=end),) * count


def _combine(choices: list[Starts]) -> Starts:
    """The sets that take one reading of each peak."""
    sets = islice(product(*choices), _MOST_STARTS)
    return sorted((tuple(chain(*readings)) for readings in sets if readings), key=len)


@lru_cache(maxsize=4096)
def _lone_heights(
    interval: float, width: float, window: float, least: float, most: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A grid of deviations, and the height that one source would have at each: (3.3.10) times (3.3.7)."""
    from scipy.special import erf, ndtr

    stds, periods = np.geomspace(least, most, 100), window / interval
    reach = 3 + 6 * min(most / interval, 1) * math.sqrt(periods)
    inside = erf(width / (2 * math.sqrt(2) * stds))
    if periods > 1000:  # The sum has long since reached its limit.
        return stds, (periods - 0.5) * inside
    counts = np.arange(max(1, math.floor(periods - reach)), periods + reach)[:, None]
    spare, spread = window - counts * interval, np.sqrt(counts) * stds
    return stds, (counts * (ndtr(spare / spread) - ndtr((spare - interval) / spread))).sum(axis=0) * inside


def _checked_stds(std_range: tuple[float, float] | None) -> tuple[float, float] | None:
    if std_range is None:
        return None
    if np.shape(std_range) != (2,) or positive(std_range[0], "std_range[0]") > positive(std_range[1], "std_range[1]"):
        raise ValueError(f"std_range is {std_range!r}; give the least deviation and the greatest")
    return float(std_range[0]), float(std_range[1])


def _require(found: object, kind: type, maker: str) -> None:
    if not isinstance(found, kind):
        raise ValueError(f"found is of type {type(found).__name__}; give the result of rhythm.{maker}(times)")
