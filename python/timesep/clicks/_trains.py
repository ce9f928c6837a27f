"""Trains among candidates: the one search, with the clutter's rate stated for each candidate."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from timesep import _core
from timesep.clicks._candidates import REAL, Candidates, Floats, Indices, Mask
from timesep.clicks._traits import Trait, dependence

Span = tuple[float, float]

_PERIODS = (1.0, 0.25, 0.06, 0.015)  # Seconds. Between them they cover 4 ms to 4 s.
_MOST_A_PERIOD = 16  # Candidates that a search is given; the strongest are taken.
_FEWEST = 4
_LONG = 15
_SLIP = 0.2  # Nats a click that a chance run gains in a crowd, whose rate and traits are never quite steady.
_BIRTHS = 0.02  # New trains of a known animal, for each interval.
_FAINT = 40.0  # The surprise up to which an animal's other clicks may be lost in the noise.
_ENDING = 3.0  # Nats that it costs a train to end.
STRAYS = 0.02
"""Clicks, for each interval, that an animal makes out of its rhythm."""
_QUICK = _core.Pruning(margin=8.0, cap=24)
_NO_FEATURES = np.empty((0, 0))


@dataclass(frozen=True, slots=True, eq=False)
class Seed:
    """A train that may be an animal's."""

    clicks: Indices
    evidence: float
    """Log odds against its being a chance run of the sounds around it."""


@dataclass(frozen=True, slots=True, eq=False)
class Train:
    clicks: Indices
    confidence: Floats


def period_of(times: Floats) -> float:
    """The usual interval of clicks, some of which may be missing."""
    return max(float(np.quantile(np.diff(times), 0.4)), 1e-4)


def regularity(times: Floats) -> float:
    """The share of intervals that are much like the one before."""
    return float(np.mean(np.abs(np.diff(np.log(np.diff(times) + 1e-9))) < 0.2)) if len(times) > 2 else 0.0


def propose(
    candidates: Candidates, traits: list[Trait], free: Mask, span: Span, check: Callable[[], object]
) -> list[Seed]:
    """Runs of the `free` candidates that keep a rhythm and resemble each other, the most convincing first.

    Each rate of clicking is tried on the plain candidates, on the faint ones, and on those with each sharp trait.
    """
    real = free & (candidates.surprise > REAL)
    views = [real, free & (candidates.surprise < _FAINT)]
    views += [real & ~np.isnan(trait.values) for trait in traits[:5] if trait.kind.sharp]
    seeds: list[Seed] = []
    noise = candidates.noise_rates(span[1] - span[0])
    for view, period in itertools.product(views, _PERIODS):
        chosen = _crowded(candidates, np.flatnonzero(view), period)
        if len(chosen) >= _FEWEST:
            check()
            seeds += _seeds(candidates, traits, noise, chosen, period, span)
    return sorted(seeds, key=lambda seed: -seed.evidence)


def _seeds(
    candidates: Candidates, traits: list[Trait], noise: Floats, chosen: Indices, period: float, span: Span
) -> Iterator[Seed]:
    seconds = span[1] - span[0]
    times, real = candidates.times[chosen], candidates.surprise[chosen] > REAL
    noise = noise[chosen]
    values = np.where(real[:, None], np.column_stack([trait.values[chosen] for trait in traits]), np.nan)
    features = [trait.feature(chosen[real], period) for trait in traits]
    together = np.where(real, np.exp(dependence(traits, chosen[real])[chosen]), 1.0)
    model = _core.Drifting(period=period, birth=0.01 / period, again=0.2)
    around = together * _local_rates(times, times[real], period, span)
    trains = [train.clicks for train in _trains(_fit(times, 0.3 * around + noise, model, values, features))]
    # Where fine trains account for most of the sounds, those are no clutter to each other.
    loose = real.copy()
    for own in trains:
        loose[own] &= len(own) < _LONG or regularity(times[own]) < 0.75
    loose = loose if loose.sum() < 0.35 * real.sum() else real
    for own in trains:
        if len(own) < _FEWEST or not real[own].any():
            continue
        others = loose.copy()
        others[own] = False
        rates = together[own] * _local_rates(times[own], times[others], period, span) + noise[own]
        # Among few sounds, the train's own would make its traits seem common.
        rest = features if others.sum() > 8 * len(own) else [trait.feature(chosen[others], period) for trait in traits]
        # It might have begun anywhere, and it need not explain why it ends if the sound does.
        early, late = times[own[0]] - span[0] < 1.5 * period, span[1] - times[own[-1]] < 1.5 * period
        place = _ENDING * late - (0 if early else np.log1p(seconds / period))
        place -= _SLIP * max(len(own) - 8, 0)
        gain = _gain(times[own], rates, model, values[own], rest)
        if len(own) >= _LONG and gain + place < _LONG and regularity(times[own]) > 0.8:
            # Among animals that sound alike, only its own fine rhythm makes a train stand out.
            plain = _local_rates(times[own], times[others], period, span) + noise[own]
            gain = max(gain, _gain(times[own], plain, refitted(times[own], model)) - _ENDING)
        yield Seed(chosen[own], gain + place)


def follow(times: Floats, rates: Floats, model: _core.Drifting) -> list[Train]:
    """The trains among candidates whose lookalikes come at these `rates`."""
    chosen = np.flatnonzero(rates * model.period < 30)
    if len(chosen) < 2:
        return []
    fit = _fit(times[chosen], rates[chosen] + STRAYS / model.period, model)
    return [Train(chosen[train.clicks], train.confidence) for train in _trains(fit)]


def refitted(times: Floats, model: _core.Drifting) -> _core.Drifting:
    """`model`, fitted to one animal's clicks. It still allows for other trains, which may be less regular."""
    fitted = _fit(times, np.full(len(times), STRAYS / model.period), model, iterations=2).parameters.model
    assert isinstance(fitted, _core.Drifting)
    return fitted.replace(
        birth=_BIRTHS / fitted.period, scale=max(fitted.scale, 0.008), spread=max(fitted.spread, 0.35)
    )


def first_model(times: Floats) -> _core.Drifting:
    """The rhythm of an animal of which only the clicks at `times` are known."""
    period = period_of(times)
    return _core.Drifting(period=period, spread=0.4, birth=_BIRTHS / period)


def rhythm_evidence(times: Floats, own: Indices, rates: Floats, period: float) -> float:
    """Log odds that the clicks `own` keep a rhythm, against their coming by chance, in bursts, with their like."""
    alike = times[(rates <= 3 * np.median(rates[own])) | np.isin(np.arange(len(times)), own)]
    counts = np.searchsorted(alike, times[own] + 4 * period) - np.searchsorted(alike, times[own] - 4 * period)
    model = _core.Drifting(period=period, spread=0.3, birth=0.05 / period)
    local = np.maximum(counts - 1, 1) / (8 * period)
    # By chance, a stretch of the train is as likely to hold more such clicks, unless a crowd supplies them anyway.
    expected = np.minimum(np.diff(times[own]), 4 * period) @ np.minimum(local[1:], 1 / period)
    crowd = np.quantile(rates[own], 0.2)
    expected *= np.exp(-2 * crowd * period)
    local = np.maximum(local, crowd)
    return _gain(times[own], local, model) + float(expected)


def _crowded(candidates: Candidates, view: Indices, period: float) -> Indices:
    """Those of `view` that could be in a train of about this `period`, but no more than a search can take."""
    blocks = (candidates.times[view] / (8 * period)).astype(np.int64)
    order = np.lexsort((-candidates.surprise[view], blocks))
    ranks = np.empty(len(view), np.int64)
    ranks[order] = np.arange(len(view)) - np.searchsorted(blocks, blocks[order])
    view = view[ranks < 8 * _MOST_A_PERIOD]
    real = candidates.times[view][candidates.surprise[view] > REAL - 3]
    times, reach = candidates.times[view], 5 * period
    return view[
        np.searchsorted(real, times + reach) - np.searchsorted(real, times - reach) >= (3 if period >= 1 else 6)
    ]


def _local_rates(times: Floats, events: Floats, period: float, span: Span) -> Floats:
    """How many `events` come a second about each of `times`; where there are few, about their mean rate."""
    first, last = (times - 6 * period).clip(*span), (times + 6 * period).clip(*span)
    counts = np.searchsorted(events, last) - np.searchsorted(events, first)
    mean = (len(events) + 1) / (span[1] - span[0])
    return np.asarray(1.15 * (counts + 2) / (last - first + 2 / mean))


def _fit(
    times: Floats,
    rates: Floats,
    model: _core.Drifting,
    values: Floats = _NO_FEATURES,
    features: Sequence[_core.Feature] = (),
    iterations: int = 0,
) -> _core.Fit:
    clutter = _core.Clutter(noise=1.0, gap=model.period)
    start = _core.Parameters(model=model, clutter=clutter, features=list(features))
    fits = _core.fit(
        times, values, -np.log(rates), [start], _QUICK, iterations=iterations, tolerance=1.0, hard=False, threads=1
    )
    return fits[0]


def _gain(
    times: Floats,
    rates: Floats,
    model: _core.Drifting,
    values: Floats = _NO_FEATURES,
    features: Sequence[_core.Feature] = (),
) -> float:
    """Log likelihood ratio of trains and clutter to clutter alone."""
    span = times[-1] - times[0]
    return float(_fit(times, rates, model, values, features).history[0] - np.log(rates).sum() + span)


def _trains(fit: _core.Fit) -> Iterator[Train]:
    labels, confidence = fit.labelling.trains, fit.labelling.confidence
    order = np.argsort(labels, kind="stable")
    order = order[labels[order] >= 0]
    for own in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(own):
            yield Train(own, confidence[own].astype(np.float64))
