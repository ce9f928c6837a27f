"""The fit of drifting trains, with a rhythm or with features alone."""

import math

import numpy as np

from timesep import _core
from timesep.timing import _features
from timesep.timing._mdl import MARGIN, Candidate, judge, no_rhythm, shortest
from timesep.timing._sample import Sample

_SURE = 0.6  # Nats an event, which no change of rate can give to a rhythm that is not there.
_MISFIT = 0.01  # Nats an event by which the best null may still misjudge the rate of clutter.
_BLUR = 0.15  # Nats an event that a feature's estimated density may be off by.


def fit_drifting(sample: Sample, null: Candidate, *, forced: bool = False) -> list[Candidate]:
    """The descriptions by drifting trains that beat `null`, and that events switching on and off do not.

    If sources are `forced`, the best is returned whatever it beats.
    """
    guess = _core.guess_drifting(sample.times, sample.step)
    start = sample.parameters(guess.model, guess.clutter)
    loose = start.replace(model=guess.model.replace(rhythmic=False, period=3 * sample.gap, birth=0.01 / sample.gap))
    telling = any(feature.telling for feature in sample.described)
    seen = _features.recurrence(sample.times, sample.features, sample.described) if telling else None
    if seen and seen[0] > 5 * sample.gap:  # Among so many sources, only their features show the period.
        start, loose = (
            each.replace(model=each.model.replace(period=seen[0], spread=seen[1])) for each in (start, loose)
        )
    rhythmic = _fit(sample, start, 8)
    if rhythmic.length > null.length - _SURE * len(sample):  # EM is slow to let go of trains that it made of clutter.
        swamped = sample.parameters(guess.model.replace(birth=0.003 / sample.gap), _mostly(null.parameters.clutter))
        rhythmic = shortest(rhythmic, _fit(sample, swamped, 8))
    candidates = [_with_storms(sample, _with_other_period(sample, rhythmic))]
    if telling:
        unrhythmic = _fit(sample, loose, 3)
        candidates.append(Candidate(unrhythmic.fit, unrhythmic.length + _BLUR * len(sample)))

    bar = null.length - MARGIN
    best = shortest(*candidates)
    if best.length < bar and (best.length > bar - _SURE * len(sample) or best.unassigned.mean() > 0.5):
        silent = [feature.replace(telling=False) for feature in sample.described]
        switching = loose.model.replace(period=guess.clutter.gap / 2)
        trainless = guess.model.replace(birth=0.0, storms=True)
        nulls = (_fit(sample, start.replace(model=model, features=silent), 4) for model in (switching, trainless))
        bar = min(bar, shortest(*nulls).length - MARGIN) - _MISFIT * np.sum(best.unassigned)
    winners = [candidate for candidate in candidates if candidate.length < bar]
    if winners and shortest(*winners) is candidates[0]:
        return winners

    columns = zip(sample.features.T, sample.described, strict=True)
    clustered = [_features.has_clusters(values, feature) for values, feature in columns]
    if not any(clustered):
        return winners or ([shortest(*candidates)] if forced else [])
    features = [
        _features.flattened(feature).replace(telling=True) if use else feature
        for feature, use in zip(sample.described, clustered, strict=True)
    ]
    # Clusters are no likelier with sources than without, so they win a tie with no rhythm, and no more.
    fit = _fit(sample, loose.replace(features=features), 8).fit
    return [Candidate(fit, shortest(null, *winners).length - 2 * MARGIN)]


def _trains(parameters: _core.Parameters) -> _core.Drifting:
    model = parameters.model
    assert isinstance(model, _core.Drifting)
    return model


def _mostly(clutter: _core.Clutter) -> _core.Clutter:
    return clutter.replace(rate=0.7 * clutter.rate, bursts=[0.7 * burst for burst in clutter.bursts])


def _with_other_period(sample: Sample, found: Candidate) -> Candidate:
    """`found`, or a refit that spans a far faster or slower rhythm among its clutter, such as another species'."""
    rest, model = sample[found.unassigned].timing_only(), _trains(found.parameters)
    if not 20 < len(rest) < len(sample) - 20 or not rest.span:
        return found
    guess = _core.guess_drifting(rest.times, rest.step)
    ratio = _trains(guess).period / model.period
    if 0.4 < ratio < 2.5:
        return found
    alone = _fit(rest, rest.parameters(guess.model, guess.clutter), 1)
    if alone.length > no_rhythm(rest).length - MARGIN:
        return found
    spanning = model.replace(period=model.period * math.sqrt(ratio), spread=min(0.6 * abs(math.log(ratio)), 1.5))
    return shortest(found, _fit(sample, found.parameters.replace(model=spanning), 6))


def _with_storms(sample: Sample, calm: Candidate) -> Candidate:
    """`calm`, or a refit with storms of clutter if there are any. Looking for them from the start invents some."""
    trial = _fit(sample, stormy(calm.parameters), 0)
    return shortest(trial, _fit(sample, trial.parameters, 6)) if trial.length < calm.length - 2 * MARGIN else calm


def stormy(parameters: _core.Parameters) -> _core.Parameters:
    """`parameters`, made ready for storms in events that they were not fitted to."""
    model = parameters.model
    return parameters.replace(model=model.replace(storms=True)) if isinstance(model, _core.Drifting) else parameters


def _fit(sample: Sample, start: _core.Parameters, iterations: int) -> Candidate:
    usual = _core.Pruning.suited_to(start)
    narrower = usual.replace(margin=usual.margin - 1, cap=usual.cap * 2 // 3)
    (fit,) = sample.fit([start], iterations, 1 + len(sample) / 300, narrower)
    return judge(fit, sample)
