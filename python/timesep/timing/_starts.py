"""Starting values for steady sources, from the gaps between pairs of events."""

import math

import numpy as np

from timesep import _core
from timesep.timing._sample import Floats

_LAGS = 48  # A source is seen if its next event is among this many.


def likely_sources(times: Floats, span: float, step: float, most: int, jitter: float = 0.0) -> list[_core.SteadySource]:
    """Up to `most` sources whose interval occurs among the pairs of `times` more often than chance, the best first.

    Those with about this `jitter` are preferred, if it is given.
    """
    n = len(times)
    if n < 3 or not span:
        return []
    shortest, longest = max(0.1 * span / n, 1.9 * step), min(span / 1.9, _LAGS * span / n)
    if shortest >= longest:
        return []
    width = max(0.25 / n, 1.5e-4)
    n_bins = int(math.log(longest / shortest) / width) + 1
    centres = shortest * np.exp((np.arange(n_bins + 1) + 0.5) * width)
    pairs, _ = _core.sum_pairs(times, centres, centres * width, phase=_core.Phase.none, last_level=_LAGS, threads=1)
    counts = pairs.ravel().astype(np.float32)

    peaks = []
    while width < 0.25 and len(counts) > 3:
        windows = counts[:-2] + counts[1:-1] + counts[2:]
        at = 1 + np.flatnonzero((windows[1:-1] > np.maximum(windows[:-2], 1)) & (windows[1:-1] >= windows[2:]))
        windows, means = windows[at], shortest * np.exp((at + 1.5) * width)
        widths = np.maximum(3 * width * means, 1.2 * step)
        chance = n * n / span * widths * (1 - means / span) + 1e-9
        room = span / means - 1
        excess = np.clip(windows - chance, 0, room)
        scores = (windows * np.log1p(excess / chance) - excess) * np.sqrt(excess / room) + 0.5 * np.log(widths / means)
        if jitter:
            scores -= 2 * np.log(widths / (3.5 * jitter)) ** 2
        for best in np.argpartition(-scores, min(most, len(at)) - 1)[:most].tolist():
            miss = min(max(1 - math.sqrt(excess[best] / room[best]), 0.03), 0.4)
            peaks.append((float(scores[best]), float(means[best]), float(widths[best]) / 3.5, miss))
        counts, width = counts[:-1:2] + counts[1::2], 2 * width

    chosen: list[tuple[float, float, float]] = []
    for _, mean, std, miss in sorted(peaks, reverse=True):
        if all(abs(mean - other) > 2 * max(std, spread) or spread > 6 * std for other, spread, _ in chosen):
            chosen.append((mean, std, miss))
            if len(chosen) == most:
                break
    return [_core.SteadySource(mean=mean, std=std, miss=miss) for mean, std, miss in chosen]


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
