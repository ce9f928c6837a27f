"""Echoes: sounds that follow an animal's clicks at a lag far steadier than its rhythm."""

import math

import numpy as np

from timesep.clicks._candidates import Candidates, Floats, Indices, Mask, nearest

_NEIGHBOURS = 10
_MOST_PAIRS = 40  # Tried on each side of a click.
_TOLERANCES = (1e-3, 5e-3)  # Of a lag, as shares of the interval.
_LOOSE = (1e-3, 5e-3, 0.02)
_CHANCE = 0.003  # That a click is given a false echo.
_SAME_GAP = 0.15  # Milliseconds by which an echo's pulse gap may differ from its click's.


def echoes_of(
    candidates: Candidates, own: Indices, origins: Indices, free: Mask, period: float
) -> tuple[Indices, Indices]:
    """Some of `origins`, and the `free` candidates that echo them as others echo the animal's clicks `own`.

    An arrival on another channel that the detector did not match counts as an echo, even if it comes first.
    """
    origins, targets = _locked_pairs(candidates, own, origins, free & (candidates.surprise > 0), period)
    lag, louder, elsewhere = _differences(candidates, origins, targets)
    mine = np.isin(origins, own) & ~np.isin(targets, own)
    beats = lag / period
    on_beat = (beats > 0.5) & (np.abs(beats - np.rint(beats)) < 0.25)  # It may be a click that `own` still lacks.
    echo = ((lag > 0) & ~on_beat & (mine | (louder < 0))) | (elsewhere & mine) | (on_beat & mine & (louder < -5))
    return origins[echo], targets[echo]


def direct_clicks(candidates: Candidates, clicks: Indices, free: Mask, period: float) -> Indices:
    """`clicks`, with any that are the echoes of other `free` candidates replaced by those."""
    origins, targets = _locked_pairs(candidates, clicks, clicks, free & (candidates.surprise > 0), period)
    lag, louder, elsewhere = _differences(candidates, origins, targets)
    direct = (lag < 0) & (louder > np.where(lag > -0.3 * period, -3, 1)) & ~elsewhere
    if direct.sum() >= max(0.7 * len(clicks), 4):
        return targets[direct]
    direct &= (lag > -0.5 * period) & ~np.isin(targets, clicks)
    if direct.sum() >= 5 and np.quantile(louder[direct], 0.25) > 2:
        return np.union1d(np.setdiff1d(clicks, origins[direct]), targets[direct])
    return clicks


def origins_of(candidates: Candidates, clicks: Indices, known: Indices, period: float) -> tuple[Indices, Indices]:
    """If most of `clicks` are locked to the `known` clicks of an animal: some of those, and their echoes."""
    level = candidates.features["level_db"]
    others = np.zeros(len(candidates), bool)
    others[known] = True
    # Weaker sounds are given less benefit of the doubt, for two animals may keep in step for a while.
    tolerances = _LOOSE if np.median(level[clicks]) < np.median(level[known]) - 3 else _TOLERANCES
    echoes, origins = _locked_pairs(candidates, clicks, clicks, others, period, tolerances)
    order = np.argsort(-np.abs(candidates.times[echoes] - candidates.times[origins]))
    order = order if len(np.unique(echoes)) >= 0.5 * len(clicks) else order[:0]
    return origins[order], echoes[order]


def without_echoes(candidates: Candidates, clicks: Indices) -> Indices:
    """Clicks and their echoes together may pass for one fast train that skips. Keeps the clicks."""
    gaps, steps = np.diff(candidates.times[clicks]), np.diff(candidates.features["level_db"][clicks])
    if len(gaps) < 4:
        return clicks
    lag = np.quantile(gaps, 0.2)
    echo = (np.abs(gaps - lag) < 0.03 * lag) & (steps < 1)
    if echo.mean() >= 0.3 and not (echo[1:] & echo[:-1]).any() and np.median(gaps[~echo]) > 1.3 * lag:
        return np.asarray(clicks[np.append(True, ~echo)])
    # An echo may also come half way, or later. Then its level gives it away.
    if len(gaps) >= 8 and np.mean(steps[1:] * steps[:-1] < 0) > 0.85 and np.median(np.abs(steps)) > 4:
        return np.compress(np.append(steps[0] < 0, steps > 0), clicks)
    return clicks


def _differences(candidates: Candidates, origins: Indices, targets: Indices) -> tuple[Floats, Floats, Mask]:
    times, level, channels = candidates.times, candidates.features["level_db"], candidates.channels
    return times[targets] - times[origins], level[targets] - level[origins], channels[targets] != channels[origins]


def _locked_pairs(
    candidates: Candidates,
    own: Indices,
    origins: Indices,
    others: Mask,
    period: float,
    tolerances: tuple[float, ...] = _TOLERANCES,
) -> tuple[Indices, Indices]:
    """Pairs of one of `origins` and one of `others`, at a lag at which others also follow the nearest of `own`.

    Lags may be negative. Each candidate is second in one pair at most, the best supported.
    """
    times, clicks, gaps = candidates.times, candidates.times[own], candidates.features["pulse_gap_ms"]
    if len(known := gaps[own][~np.isnan(gaps[own])]) > len(own) / 2:
        others = others & ~(np.abs(gaps - np.median(known)) > _SAME_GAP)
    targets = np.flatnonzero(others)
    witnesses = times[targets[~np.isin(targets, own)]]
    if not len(origins) or len(witnesses) < 3 or len(own) < 4:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    middle = np.searchsorted(times[targets], times[origins])
    first = np.maximum(np.searchsorted(times[targets], times[origins] - 0.9 * period), middle - _MOST_PAIRS)
    last = np.minimum(np.searchsorted(times[targets], times[origins] + max(period, 0.1)), middle + _MOST_PAIRS)
    counts = last - first
    origin = np.repeat(origins, counts)
    target = targets[np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
    origin, target = origin[origin != target], target[origin != target]
    lags = times[target] - times[origin]

    size = min(_NEIGHBOURS + 1, len(own))
    neighbours = (nearest(clicks, times[origin]) - size // 2).clip(0, len(own) - size) + np.arange(size)[:, None]
    expected = clicks[neighbours] + lags
    misses = np.abs(witnesses[nearest(witnesses, expected)] - expected)
    misses[own[neighbours] == origin] = np.inf
    misses /= period * np.minimum(1 + 0.2 * np.abs(clicks[neighbours] - times[origin]) / period, 3)

    pairs = max(float(counts.mean()), 2.0)
    density = pairs / (0.9 + max(1, 0.1 / period))  # Of others, for each interval.
    merit = np.zeros(len(lags))
    for tolerance in tolerances:
        support = np.count_nonzero(misses < tolerance, axis=0)
        merit = np.maximum(merit, _rarities(size - 1, min(3.2 * tolerance * density, 0.9))[support] * (support >= 3))
    found = np.flatnonzero(merit > math.log(pairs / _CHANCE))
    found = found[np.lexsort((np.abs(lags[found]), -merit[found] - 3 * (lags[found] > 0)))]
    found = found[np.unique(target[found], return_index=True)[1]]
    return origin[found], target[found]


def _rarities(trials: int, chance: float) -> Floats:
    """Minus the log probability of at least 0, 1, ... successes."""
    each = [math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(trials + 1)]
    return np.array([-math.log(sum(each[min(least, trials) :])) for least in range(trials + 2)])
