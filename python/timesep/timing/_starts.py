"""Starting values for steady sources, from the gaps between pairs of events."""

import math

import numpy as np

from timesep import _core
from timesep.timing._sample import Floats

_LAGS = 48  # A source is seen if its next event is among this many.


def likely_sources(times: Floats, span: float, step: float, most: int) -> list[_core.SteadySource]:
    """Up to `most` sources whose interval occurs among the pairs of `times` more often than chance, the best first."""
    n = len(times)
    if n < 3 or not span:
        return []
    shortest, longest = max(0.05 * span / n, 1.9 * step), min(span / 1.9, _LAGS * span / n)
    if shortest >= longest:
        return []
    width = max(0.1 / n, 1e-4)
    n_bins = int(math.log(longest / shortest) / width) + 1
    gaps = np.concatenate([times[lag:] - times[:-lag] for lag in range(1, min(_LAGS + 1, n))])
    gaps = gaps[(gaps >= shortest) & (gaps < longest)]
    logs = np.log((gaps / shortest).astype(np.float32))
    counts = np.bincount((logs / width).astype(np.intp), minlength=n_bins + 1).astype(np.float32)

    peaks = []
    while width < 0.25 and len(counts) > 3:
        windows = counts[:-2] + counts[1:-1] + counts[2:]
        at = np.flatnonzero(windows >= 2)
        windows, means = windows[at], shortest * np.exp((at + 1.5) * width)
        widths = np.maximum(3 * width * means, 1.2 * step)
        chance = n * n / span * widths * (1 - means / span) + 1e-9
        room = span / means - 1
        excess = np.clip(windows - chance, 0, room)
        scores = (windows * np.log1p(excess / chance) - excess) * np.sqrt(excess / room) + 0.5 * np.log(widths / means)
        for _ in range(min(most, len(at))):
            best = int(scores.argmax())
            miss = min(max(1 - math.sqrt(excess[best] / room[best]), 0.03), 0.4)
            peaks.append((float(scores[best]), float(means[best]), float(widths[best]) / 3.5, miss))
            scores[np.abs(means - means[best]) < 1.5 * widths[best]] = -np.inf
        counts, width = counts[:-1:2] + counts[1::2], 2 * width

    sources: list[_core.SteadySource] = []
    for score, mean, std, miss in sorted(peaks, reverse=True):
        if len(sources) < most and score > -math.inf and all(abs(mean - s.mean) > 2 * max(std, s.std) for s in sources):
            sources.append(_core.SteadySource(mean=mean, std=std, miss=miss))
    return sources


def even_counts(times: Floats) -> range:
    """The numbers of sources, none of which misses an event, that could make `times` as evenly spread as they are.

    Each adds about 1/6 to the variance of the count in a long window, which for Poisson events equals its mean.
    """
    if len(times) < 30:
        return range(0)
    gap = (times[-1] - times[0]) / (len(times) - 1)
    starts = np.linspace(times[0], times[-1] - 11 * gap, 2 * len(times))
    first = np.searchsorted(times, starts)
    count = 6 * np.mean([np.var(np.searchsorted(times, starts + gaps * gap) - first) for gaps in range(5, 12)])
    return range(max(round(0.7 * count), 2), max(round(1.1 * count), 3) + 1) if count < 10 else range(0)


def locked_lags(anchors: Floats, others: Floats, source: _core.SteadySource, step: float) -> list[float]:
    """The lags, within one interval of `source`, at which `others` follow its events `anchors` time after time.

    A lag that is much steadier than the interval is an echo's, and is left out.
    """
    before = np.searchsorted(anchors, others) - 1
    lags = others[before >= 0] - anchors[before[before >= 0]]
    reach = 3 * source.std
    lags = np.sort(lags[(lags > reach) & (lags < source.mean - reach)])
    counts = np.searchsorted(lags, lags + 2 * reach) - np.arange(len(lags))
    chance = len(lags) * 2 * reach / source.mean
    found = []
    while len(lags) and counts.max() > max(0.55 * len(anchors), chance + 5 * math.sqrt(chance), 7):
        first = int(counts.argmax())
        low, lag, high = np.quantile(lags[first : first + counts[first]], [0.25, 0.5, 0.75]).tolist()
        if high - low > 0.3 * source.std or source.std < 1e-6 * source.mean or high - low <= 2 * step:
            found.append(lag)
        counts[np.abs(lags + reach - lag) < 3 * reach] = 0
    return sorted(found)


def staggered(source: _core.SteadySource, lags: list[float]) -> _core.SteadySource:
    """One source in place of `source` and the trains locked to it at `lags`, with the shortest cycle that fits."""
    cycle = np.diff([0.0, *lags, source.mean])
    for length in range(1, len(cycle) + 1):
        if len(cycle) % length == 0 and np.ptp(cycle.reshape(-1, length), axis=0).max() < 2 * source.std:
            cycle = cycle.reshape(-1, length).mean(axis=0)
            break
    if len(cycle) > _core.MOST_STAGGER:
        return source
    return source.replace(mean=float(cycle.mean()), stagger=cycle.tolist() if len(cycle) > 1 else [])
