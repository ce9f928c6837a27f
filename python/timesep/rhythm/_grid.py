"""Bins of intervals, and their choice from the data."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._clock import Clock
from timesep.rhythm._checks import optional, share
from timesep.rhythm._floor import cell_floor

FEWEST_EVENTS = 6
"""Fewer distinct times cannot show a rhythm."""

_TRIALS = {
    (0.08, 12): 1.0,
    (0.16, 12): 0.5,
    (0.04, 12): 0.8,
    (0.02, 12): 0.7,
    (0.01, 12): 0.6,
    (0.08, 48): 0.7,
    (0.04, 48): 0.7,
    (0.02, 48): 0.7,
    (0.01, 48): 0.65,
}
"""Relative bin widths and lengths of window to try, each with a handicap. The first suits sperm whales.

Wide bins and long windows blur, and narrow bins draw thin lines. The handicaps were set by eye.
"""
_LEAST_LEVEL = {12: 0.0, 48: 0.7}
"""The strength per interval that a cell needs to count. Long windows are for steady sources only."""
_WIDEST = 0.16
_CHANCE = 0.02
"""The clearance per column that a bin may have by chance."""
_MOST_CHECKED = 40
_STRETCHES, _STRETCH_EVENTS = 6, 500


@dataclass(frozen=True, slots=True, eq=False)
class Bins:
    """Centres and widths, ascending."""

    intervals: NDArray[np.float64]
    widths: NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Survey:
    """What a quick look at the events suggests."""

    shortest: float
    longest: float
    relative_width: float
    periods: float
    clearest: float | None
    """The interval of the clearest rhythm, if there is any."""


def too_few(clock: Clock) -> bool:
    """Whether there are too few distinct times to show a rhythm."""
    return int(np.count_nonzero(clock.offsets[1:] > clock.offsets[:-1])) < FEWEST_EVENTS - 1


def choose_grid(
    clock: Clock,
    shortest: float | None,
    longest: float | None,
    bin_width: float | None,
    relative_width: float | None,
    overlap: int,
    periods: float | None,
) -> tuple[Bins, float]:
    """The bins and the length of window asked for, with whatever is None taken from the data.

    There are no bins if there are too few events.
    """
    periods = optional(periods, "periods")
    shortest, longest = checked_range(shortest, longest)
    bin_width = optional(bin_width, "bin_width")
    if relative_width is not None:
        relative_width = share(relative_width, "relative_width")
        if bin_width is not None:
            raise ValueError("bin_width and relative_width are both given; give one of them")
    if too_few(clock):
        return Bins(np.empty(0), np.empty(0)), 1.0
    if shortest is None or longest is None or periods is None or not (bin_width or relative_width):
        found = survey(clock, shortest, longest)
        shortest, longest, relative_width = found.shortest, found.longest, relative_width or found.relative_width
        periods = periods or found.periods
    if bin_width:
        return even_bins(shortest, longest, bin_width, overlap), periods
    assert relative_width
    return _proportional_bins(shortest, longest, relative_width, overlap, clock.step), periods


def checked_range(shortest: float | None, longest: float | None) -> tuple[float | None, float | None]:
    """The caller's range of intervals, of which either end may be missing."""
    shortest, longest = optional(shortest, "shortest"), optional(longest, "longest")
    if shortest and longest and shortest >= longest:
        raise ValueError(f"shortest is {shortest} and longest is {longest}; give a shortest interval below the longest")
    return shortest, longest


def even_bins(shortest: float, longest: float, width: float, overlap: int) -> Bins:
    """Bins of one width, centred on the multiples of `width / overlap`."""
    spacing = width / overlap
    _core.check_map_size((longest - shortest) / spacing + 1, 1)
    first = max(1, math.ceil(shortest / spacing - 1e-9))
    intervals = spacing * (first + np.arange(max(1, math.floor(longest / spacing + 1e-9) - first + 1), dtype=float))
    return Bins(intervals, np.full(len(intervals), width))


def _proportional_bins(shortest: float, longest: float, width: float, overlap: int, tick: float) -> Bins:
    count = (math.log(longest) - math.log(shortest)) / width * overlap + 1
    _core.check_map_size(count, 1)
    intervals = np.exp(np.linspace(math.log(shortest), math.log(longest), math.ceil(count)))
    # A bin that falls between two ticks of the clock would stay empty.
    return Bins(intervals, np.maximum(width * intervals, np.minimum(tick, _WIDEST * intervals)))


def reaches(intervals: NDArray[np.float64], periods: float, step: float, columns: int) -> NDArray[np.int64]:
    """The slices on either side of a cell that bring its window closest to `periods` intervals."""
    return np.minimum(periods * intervals / step / 2, columns).astype(np.int64)


def survey(clock: Clock, shortest: float | None = None, longest: float | None = None) -> Survey:
    """Map a sample of the events coarsely with several bins and windows, to see where the rhythms are and how sharp.

    The range holds the rhythms seen with room to spare, and at least the intervals round the usual gap. An end of it
    that is given is kept. There must not be `too_few` events.
    """
    gaps = _sample_gaps(clock.offsets)
    least, usual = np.quantile(gaps, [0.05, 0.75]).tolist()
    times = np.r_[0.0, np.cumsum(np.minimum(gaps, 64 * usual))]
    low, high = max(min(least, usual / 2), usual / 200), max(min(32 * usual, times[-1] / 4), 2 * usual)
    step = max(24 * usual, times[-1] / 200)
    before = np.searchsorted(times, step * np.arange(int(times[-1] / step) + 2))

    trials, seen = [], [usual]
    for width, periods in _TRIALS:
        bins = _proportional_bins(low, high, width, 2, clock.step)
        clear = _clearance(times, bins, periods, step, before)
        rows = np.flatnonzero(clear > _CHANCE * len(before))
        if len(rows):
            trials.append((width, periods, bins.intervals, clear))
        # Bouts raise the map at their own spacing, too. Only a train may widen the range.
        for row in rows[np.argsort(-clear[rows])][:_MOST_CHECKED]:
            interval = float(bins.intervals[row])
            wider = not min(seen) / 1.2 < interval < 1.2 * max(seen)
            if wider and len(_core.find_sequence(times, interval, bins.widths[row] / 2)):
                seen.append(interval)
    low, high = min(min(seen) / 1.6, usual / 2), max(2 * max(seen), 3.5 * usual)

    best, choice, clearest = 0.0, next(iter(_TRIALS)), None
    for width, periods, intervals, clear in trials:
        clear[(intervals < low) | (intervals > high)] = 0
        if (score := clear.sum() * _TRIALS[width, periods]) > best and clear.max() > _CHANCE * len(before):
            best, choice, clearest = score, (width, periods), float(intervals[clear.argmax()])
    low = shortest or min(low, (longest or math.inf) / 4)
    return Survey(low, longest or max(high, 4 * low), *choice, clearest)


def _sample_gaps(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    """The gaps above 0 in a few stretches, spread over the events."""
    gaps = np.diff(offsets)
    gaps = gaps if gaps.all() else gaps[gaps > 0]
    if len(gaps) <= _STRETCHES * _STRETCH_EVENTS:
        return gaps
    firsts = np.linspace(0, len(gaps) - _STRETCH_EVENTS, _STRETCHES).astype(int)
    return np.concatenate([gaps[first : first + _STRETCH_EVENTS] for first in firsts])


def _clearance(
    times: NDArray[np.float64], bins: Bins, length: int, step: float, before: NDArray[np.intp]
) -> NDArray[np.float64]:
    """For each bin, how far its cells rise above a strict floor, summed over time, in steady trains."""
    columns = len(before) - 1
    reach = reaches(bins.intervals, length, step, columns)
    pairs, values = _core.sum_pairs(
        times,
        bins.intervals,
        bins.widths,
        reaches=reach,
        phase=_core.Phase.restarted,
        step=step,
        columns=columns,
        threads=1,
    )
    cells = np.flatnonzero(values.real > 4)
    pairs, strength = pairs[cells], values.real[cells]
    row, column = np.divmod(cells, columns)
    first, last = np.maximum(column - reach[row], 0), np.minimum(column + reach[row] + 1, columns)
    periods = (np.minimum(last * step, times[-1]) - first * step) / bins.intervals[row] + 1
    events, widths = before[last] - before[first], (bins.widths / bins.intervals)[row]
    excess = strength - cell_floor("restarted", events, pairs - strength, periods, widths, 1e-4)
    clear = (excess > 0) & (strength > _LEAST_LEVEL[length] * periods)
    return np.bincount(row, clear * excess / periods, len(reach)).astype(np.float64)
