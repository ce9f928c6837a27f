"""Starting values for steady sources, from the gaps between pairs of events."""

import math

import numpy as np
from numpy.typing import NDArray

from timesep import _core

Floats = NDArray[np.float64]

# None of these enters a description length: they say what is worth trying. All are guesses.
SIGNIFICANT = 3.5  # Standard deviations.
SMALL = 300  # Events below which a fit is quick, and may well be wrong.
_LEAST_HEARD = 0.2  # Share of its intervals that a steady source must show.
_PLAIN = 60.0  # Nats by which a peak stands out so plainly that others need no trial,
_RIVAL = 0.6  # unless they have this share of its score.
_FINEST = 1.5e-4  # Bin of log intervals.
_LAGS = 48  # A source is seen if its next event is among this many.
_LONGEST_PATTERN = 12  # Intervals.
_PATTERN_EVENTS = 200  # That are looked at for a pattern.
_PATTERN_CHANGE = 0.15  # Of a log interval, from one cycle to the next.


def likely_sources(
    times: Floats, span: float, step: float, most: int, jitter: float = 0.0, *, quick: bool = False
) -> list[_core.SteadySource]:
    """Up to `most` sources whose interval occurs among the pairs of `times` more often than chance, the best first.

    Those with about this `jitter` are preferred, if it is given. A `quick` look at many times stops at a coarse
    scale, if that shows any.
    """
    if len(times) < 3 or not span:
        return []
    finest = max(0.25 / len(times), _FINEST)
    peaks = _peaks(times, span, step, most, jitter, 8 * finest) if quick and len(times) > SMALL else []
    peaks = peaks or _peaks(times, span, step, most, jitter, finest)
    chosen: list[tuple[float, float, float]] = []
    for mean, std, miss in peaks:
        if len(chosen) < most and all(
            abs(mean - other) > 2 * max(std, spread) or spread > 6 * std for other, spread, _ in chosen
        ):
            chosen.append((mean, std, miss))
    return [_core.SteadySource(mean=mean, std=std, miss=miss) for mean, std, miss in chosen]


def followed(times: Floats, intervals: float | Floats, reach: float) -> NDArray[np.bool_]:
    """Whether each of `times` has another within `reach` of an interval later."""
    return np.searchsorted(times, times + (intervals + reach)) > np.searchsorted(times, times + (intervals - reach))


def lasts(times: Floats, span: float, source: _core.SteadySource) -> bool:
    """Whether the interval of `source` recurs throughout `times`, and not only between two bursts of them."""
    rows = followed(times, source.mean + 6 * source.std * np.array([[0], [-1], [1]]), 2 * source.std)
    own, *beside = (np.count_nonzero(np.diff(times[row] // source.mean)) for row in rows)
    chance = sum(beside) / 2
    return bool(own - chance > max(SIGNIFICANT * math.sqrt(chance + 2), _LEAST_HEARD * span / source.mean))


def _peaks(
    times: Floats, span: float, step: float, most: int, jitter: float, width: float
) -> list[tuple[float, float, float]]:
    """The mean, deviation and miss of the best peaks in histograms of log gaps, at this `width` and wider."""
    n = len(times)
    shortest, longest = max(0.1 * span / n, 1.9 * step), min(span / 1.9, _LAGS * span / n)
    if longest < shortest * math.exp(5 * width):
        return []
    centres = shortest * np.exp((np.arange(int(math.log(longest / shortest) / width) + 2) + 0.5) * width)
    pairs, _ = _core.sum_pairs(times, centres, centres * width, phase=_core.Phase.none, last_level=_LAGS, threads=1)
    levels, firsts = [pairs.ravel()], [0]
    while width * 2 ** len(levels) < 0.25 and len(levels[-1]) > 7:
        firsts.append(firsts[-1] + len(levels[-1]))
        levels.append(levels[-1][:-1:2] + levels[-1][1::2])
    counts = np.concatenate(levels, dtype=np.float32)
    windows = counts[:-2] + counts[1:-1] + counts[2:]
    windows[(np.array(firsts[1:], np.intp)[:, None] - np.arange(1, 3)).ravel()] = np.inf  # These straddle two levels.
    at = 1 + np.flatnonzero(
        (windows[1:-1] > np.maximum(windows[:-2], 1)) & (windows[1:-1] >= windows[2:]) & (windows[1:-1] < np.inf)
    )
    level = np.searchsorted(firsts, at, "right") - 1
    shares = width * 2.0**level
    means = shortest * np.exp((at - np.take(firsts, level) + 1.5) * shares)
    found, widths = windows[at], np.maximum(3 * shares * means, 1.2 * step)
    chance, room = n * n / span * widths * (1 - means / span) + 1e-9, span / means - 1
    excess = np.clip(found - chance, 0, room)
    scores = (found * np.log1p(excess / chance) - excess) * np.sqrt(excess / room) + 0.5 * np.log(widths / means)
    if jitter:
        scores -= 2 * np.log(widths / (3.5 * jitter)) ** 2
    elif n > SMALL:  # Among so many, a source stands out from its surroundings, and is there for much of the time.
        beside = (windows.take(at - 3, mode="clip") + windows.take(at + 3, mode="clip")) / 2
        scores[found - beside < np.maximum(SIGNIFICANT * np.sqrt(1.5 * beside), _LEAST_HEARD * room)] = -np.inf
    top = scores.max(initial=-np.inf)
    bar = _RIVAL * top if top > _PLAIN else -np.inf
    if top > _PLAIN:  # Nor do its harmonics need a trial.
        multiples = np.rint(means / means[scores.argmax()])
        scores[(multiples > 1) & (np.abs(means - multiples * means[scores.argmax()]) < widths)] = -np.inf
    best = np.argpartition(-scores, 12 * most)[: 12 * most] if len(scores) > 12 * most else np.arange(len(scores))
    best = best[np.argsort(-scores[best], kind="stable")][: np.count_nonzero(scores > bar)]
    misses = np.clip(1 - np.sqrt(excess[best] / room[best]), 0.03, 0.4)
    return list(zip(means[best].tolist(), (widths[best] / 3.5).tolist(), misses.tolist(), strict=True))


def likely_pattern(times: Floats) -> _core.SteadySource | None:
    """A source whose cycle of unequal intervals most of the gaps between `times` follow, if there is one."""
    gaps = np.diff(times)
    logs = np.log(gaps[gaps > 0])
    if len(logs) < 6 * _LONGEST_PATTERN:
        return None
    later = np.lib.stride_tricks.sliding_window_view(logs[:_PATTERN_EVENTS], _LONGEST_PATTERN + 1)
    repeats = np.count_nonzero(np.abs(later[:, 1:] - later[:, :1]) < _PATTERN_CHANGE, axis=0) / len(later)
    length = int(np.argmax(repeats > 0.9 * repeats.max())) + 1
    if length < 3 or repeats.max() < 0.6:  # Two intervals are as well a click and its echo.
        return None
    # Each cycle ends with its longest interval.
    cycles = np.lib.stride_tricks.sliding_window_view(logs, length)
    cycles = cycles[cycles.argmax(axis=1) == length - 1]
    if not len(cycles):
        return None
    stagger = np.exp(np.median(cycles, axis=0))
    mean = float(stagger.mean())
    return _core.SteadySource(
        mean=mean, std=_PATTERN_CHANGE * mean, stagger=stagger.tolist(), jitters=(stagger / mean).tolist()
    )


def duty_cycle(times: Floats) -> tuple[float, float]:
    """How long a recorder is off and on, if the events avoid one part of an exact cycle; else zeros.

    A source that keeps to a clock does that too, but makes the same number of events in each cycle.
    """
    gaps = np.diff(times)
    ordered = np.sort(gaps)
    usual = ordered[np.cumsum(ordered).searchsorted(gaps.sum() / 2)] if len(gaps) else 0.0  # Longer fill half the time.
    starts = times[1:][gaps > 0.3 * usual]  # Of each time that the recorder was on, roughly.
    if not 6 <= len(starts) <= 0.7 * len(times):
        return 0.0, 0.0
    steps = np.diff(starts)
    period = np.mean(steps[steps < 1.5 * np.partition(steps, len(steps) // 5)[len(steps) // 5]])
    turns = np.r_[0, np.cumsum(np.rint(steps / period))]
    period = np.polyfit(turns, starts, 1)[0]
    cycles, phases = np.divmod(times - starts[0] + period / 2, period)
    phases.sort()
    off = float(np.diff(phases, append=phases[0] + period).max())
    counts = np.bincount((cycles - cycles[0]).astype(np.intp)) if period > 0.3 * usual else np.ones(1)
    return (off, period - off) if off > 0.25 * period and counts.var() > 0.7 * counts.mean() else (0.0, 0.0)


def crowd_size(times: Floats) -> float:
    """Roughly, how many trains at once would make `times` as even as they are; 0 if they are no more so than chance.

    The Allan factor of counts in bins is 1 for chance and more for bursts. For trains it falls below 0.7 once a bin
    holds 0.6 of their interval.
    """
    for gaps in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32):
        if len(times) < 32 * gaps or times[-1] == times[0]:
            break
        counts = np.bincount(((times - times[0]) * (len(times) / gaps / (times[-1] - times[0]))).astype(np.intp))[:-1]
        allan = np.mean(np.diff(counts) ** 2) / (2 * counts.mean())
        if allan < min(0.7, math.exp(-SIGNIFICANT * math.sqrt(3 / len(counts)))):
            return gaps / 0.6
    return 0.0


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
