"""Steady trains that are locked in phase: the cycle of a staggered emitter, or an emitter and its multipath."""

import math
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing._features import wrap
from timesep.timing._sample import Floats, Sample
from timesep.timing._starts import followed

_DISTINCT = 2.0  # Deviations by which a feature must differ between two trains to tell them apart.
_FEWEST = 7  # Events that a locked train must exceed.
_MOST_TURNS, _SLIP = 8.5, 0.1  # Of one cycle in another, and the share of its reach by which each may slip. Guesses.


def with_stagger(source: _core.SteadySource, own: Sample, others: Sample) -> _core.SteadySource:
    """One source in place of `source`, whose events are `own`, and the trains among `others` that are locked to it.

    A train is left out if its features differ, or if its lag is much steadier than the interval, as an echo's is.
    """
    reach = 3 * source.std
    # A source may have hopped from one such train to another, so only its longest stretch in one phase counts.
    stretches = np.cumsum(np.abs(wrap(np.diff(own.times, prepend=own.times[:1]), source.mean)) > 3 * reach)
    own = own[stretches == np.bincount(stretches, minlength=1).argmax()]
    before = np.searchsorted(own.times, others.times) - 1
    lags = others.times - own.times[before] if len(own) else np.empty(0)
    order = np.flatnonzero((lags > reach) & (lags < source.mean - reach))
    order = order[np.argsort(lags[order])]
    lags = lags[order]
    counts = np.searchsorted(lags, lags + 2 * reach) - np.arange(len(lags))
    chance = len(lags) * 2 * reach / source.mean
    found = []
    while len(lags) and counts.max() > max(0.55 * len(own), chance + 5 * math.sqrt(chance), _FEWEST):
        train = slice(counts.argmax(), counts.argmax() + counts.max())
        lag, change = np.median(lags[train]), np.median(np.abs(np.diff(lags[train][np.argsort(order[train])])))
        steadier = own.step < change < 0.2 * source.std and source.std > 1e-6 * source.mean
        differences = _differences(own[before[order[train]]], others[order[train]])
        if not steadier and not (np.abs(differences) > _DISTINCT).any():
            found.append(lag)
        counts[np.abs(lags + reach - lag) < 3 * reach] = 0
    if not found:
        return source.replace(stagger=[], jitters=[])

    cycle = np.diff([0.0, *sorted(found), source.mean])
    for length in range(1, len(cycle) + 1):
        if len(cycle) % length == 0 and np.ptp(cycle.reshape(-1, length), axis=0).max() < 2 * source.std:
            cycle = cycle.reshape(-1, length).mean(axis=0)
            break
    if len(cycle) > _core.MOST_STAGGER:
        return source
    return source.replace(mean=float(cycle.mean()), stagger=cycle.tolist() if len(cycle) > 1 else [], jitters=[])


def locked_groups(sources: list[_core.SteadySource], times: Floats, span: float) -> list[list[int]]:
    """The groups of `sources` whose cycles divide one another's, and each other that `times` recur in step with."""
    cycles = np.array([sum(source.stagger) or source.mean for source in sources])
    reaches = 3 * np.array([source.std for source in sources])
    shorter, slack = np.minimum.outer(cycles, cycles), _SLIP * np.maximum.outer(reaches, reaches)
    turns = np.maximum.outer(cycles, cycles) / shorter
    locked = (np.abs(turns - np.rint(turns)) * shorter <= slack * turns) & (turns < _MOST_TURNS)
    groups = {tuple(np.flatnonzero(row).tolist()) for row in locked}
    enough = np.maximum(0.5 * span / cycles, 4 * reaches * len(times) ** 2 / span).clip(_FEWEST)
    recur = [followed(times, cycle, reach).sum() for cycle, reach in zip(cycles, reaches, strict=True)] > enough
    return [list(group) for group in sorted(groups) if len(group) > 1 or recur[group[0]]]


def with_multipath(
    sources: list[_core.SteadySource], labels: NDArray[np.int32], sample: Sample
) -> list[_core.SteadySource]:
    """`sources`, with each that is a weaker copy of another tied to it as its echo.

    A reflection is locked to its emitter and differs from it in level, perhaps in position, and in nothing else.
    """
    levels = np.array([feature.kind == _core.Kind.level for feature in sample.described], bool)
    fixed = ~levels & np.array([feature.kind != _core.Kind.position for feature in sample.described], bool)
    sources = [source.replace() for source in sources]
    for direct, echo in permutations(range(len(sources) * levels.any()), 2):
        jitter = max(sources[direct].std, sources[echo].std)
        if abs(sources[direct].mean - sources[echo].mean) > jitter or sources[direct].echo_of >= 0:
            continue
        origins, copies = sample[labels == direct], sample[labels == echo]
        if min(len(origins), len(copies)) <= _FEWEST:
            continue
        origins = origins[np.searchsorted(origins.times, copies.times) - 1]
        locked = np.ptp(np.quantile(copies.times - origins.times, [0.15, 0.7])) < 3 * jitter
        differences = _differences(origins, copies)
        if locked and (differences[levels] < -_DISTINCT).any() and not (np.abs(differences[fixed]) > _DISTINCT).any():
            sources[echo].echo_of, sources[echo].echo_lag = direct, np.median(copies.times - origins.times)
    return sources


def _differences(first: Sample, second: Sample) -> Floats:
    """For each feature, the mean of `second` less `first`, event by event, over the deviation of one value."""
    scores = np.zeros(len(first.described))
    for column, feature in enumerate(first.described):
        changes = wrap(second.features[:, column] - first.features[:, column], feature.turn * feature.unit)
        changes = changes[~np.isnan(changes)]
        if len(changes) > 4:
            low, middle, high = np.quantile(changes, [0.25, 0.5, 0.75])
            scores[column] = middle / max((high - low) / 1.9, feature.least_noise * feature.unit)
    return scores
