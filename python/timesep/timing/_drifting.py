"""The fit of drifting trains, with a rhythm or with features alone."""

from timesep import _core
from timesep.timing import _features
from timesep.timing._mdl import MARGIN, Candidate, judge, shortest
from timesep.timing._sample import Sample

_PRUNING = _core.Pruning(margin=7.0, cap=20)
_SURE = 0.6  # Nats an event, which no change of rate can give to a rhythm that is not there.
_BLUR = 0.15  # Nats an event that a feature's estimated density may be off by.


def fit_drifting(sample: Sample, null: Candidate, *, forced: bool = False) -> list[Candidate]:
    """The descriptions by drifting trains that beat `null`, and that events switching on and off do not.

    If sources are `forced`, the best is returned whatever it beats.
    """
    guess = _core.guess_drifting(sample.times, sample.step)
    start = sample.parameters(guess.model, guess.clutter)
    loose = start.replace(model=guess.model.replace(rhythmic=False, period=3 * sample.gap, birth=0.01 / sample.gap))
    candidates = [_fit(sample, start, 8)]
    if any(feature.telling for feature in sample.described):
        unrhythmic = _fit(sample, loose, 3)
        candidates.append(Candidate(unrhythmic.fit, unrhythmic.length + _BLUR * len(sample)))

    bar = null.length - MARGIN
    if bar - _SURE * len(sample) < shortest(*candidates).length < bar:
        silent = [feature.replace(telling=False) for feature in sample.described]
        switching = loose.replace(model=loose.model.replace(period=guess.clutter.gap / 2), features=silent)
        bar = min(bar, _fit(sample, switching, 4).length - MARGIN)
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


def _fit(sample: Sample, start: _core.Parameters, iterations: int) -> Candidate:
    (fit,) = sample.fit([start], iterations, 1 + len(sample) / 300, _PRUNING)
    return judge(fit, sample)
