"""What is known of click trains before any is heard, as starting values for the model of `timing`."""

import math
from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._kinds import kinds_of
from timesep.clicks._candidates import WEAK, Candidates, Indices, Mask
from timesep.timing import Search
from timesep.timing._features import describe
from timesep.timing._fit import Fitter
from timesep.timing._mdl import Candidate, model_of, parts_of
from timesep.timing._sample import Sample

# All were tuned on real sperm whales and on simulated scenes.
_CHANGE = {"snr_db": (1.5, 0), "mid_khz": (0, 0.05), "log_length": (0.2, 0), "pulse_gap_ms": (0.05, 0)}
"""The features that the search follows, and their usual change from click to click: in their unit, and as a share."""
_MOST_DELAYS = 3
_DELAY_CHANGE = (0, 0, 0.1)  # As a share of their spread. A finer scale would make an animal of an echo's direction.
_GAP, _LEVEL = 4, 5  # The places of `pulse_gap_ms` and `snr_db` among the features.
_CROWD, _DENSE = 16, 400  # Sounds in an interval and in all, among more of which chance finds trains of any kind.
_BIRTHS, _CLUTTER = 0.05, 0.2  # For each click. The search sheds trains more readily than it finds them.
_USUAL = _core.Drifting(spread=0.4, price=1.5)  # Its spread never narrows, or other animals' paces would be lost.
_FEWEST = 5  # Clicks in trains.
_LIKELY, _SLOWEST = 3.5, 4.0  # The surprise of a weak candidate that is likely to be a click, and seconds.
_FOREKNOWN = 3.0  # Nats of a class's cost that its starting values save.
_FEW = 20  # Clicks that are too few to give the densities of features.
_PATHS, _MOST_PATHS = 10, 40  # That a fit keeps: for each sound in an interval, and in all.
_MARGIN = 13.0  # Nats by which they may trail the best.
NARROW = Search(cap=_MOST_PATHS)
_STRETCH, _STRETCH_INTERVALS = 256, 32  # Sounds and intervals that are enough to fit one channel.


def names_of(clicks: Candidates) -> list[str]:
    """The features that the pipeline is given."""
    return list(clicks.features)[: _core.MOST_FEATURES]


def sample_of(clicks: Candidates, features: tuple[_core.Feature, ...] = ()) -> Sample:
    """`clicks` as the pipeline takes them. Weak ones have odds in place of features."""
    known = dict.fromkeys(_CHANGE, clicks.plain)
    known |= dict.fromkeys(clicks.delay_names[:_MOST_DELAYS], clicks.plain & clicks.placed)
    values = [np.where(known.get(name, False), clicks.features[name], np.nan) for name in names_of(clicks)]
    odds = np.empty(0) if clicks.plain.all() else clicks.log_odds(WEAK, np.ptp(clicks.times))
    return Sample(clicks.times, np.column_stack(values), odds, 0.0, threads=1, described=features)


def described(clicks: Candidates) -> tuple[_core.Feature, ...]:
    """The features as paths follow them: delays on a finer scale than the search's, and none taken for a copy."""
    sample, names = sample_of(clicks), names_of(clicks)
    features = _followed(sample, names, sample.gap)
    for k in map(names.index, clicks.delay_names[:_MOST_DELAYS]):
        (features[k],) = describe(replace(sample, features=sample.features[:, [k]]), [names[k]], ["position"]).described
    return tuple(features)


def first_fit(clicks: Candidates, threads: int) -> tuple[Candidate, Indices]:
    """The shortest description, as clutter, trains or echoes, and of which `clicks`: in a crowd, the loud and long."""
    levels, lengths = clicks.features["snr_db"], clicks.features["log_length"]
    strengths = levels if clicks.plain.all() else clicks.surprise  # A weak level is mostly noise.
    paces = _core.find_paces(clicks.times, strengths, lengths, threads) or _faint_pace(clicks)
    if not paces:
        return Fitter.no_rhythm(sample_of(clicks, described(clicks))), np.arange(len(clicks))
    intervals = 1 + np.ptp(clicks.times) / min(period for period, _ in paces)
    searched = _core.strongest_sounds(levels, lengths, math.ceil(_CROWD * intervals))
    sample = sample_of(clicks[searched], described(clicks[searched]))
    start = _start(sample, list(clicks.features), paces, _CLUTTER * clicks.plain[searched].mean())
    enough = max(_STRETCH, round(_STRETCH_INTERVALS * len(sample) / intervals))
    if len(sample) > 2 * enough and not clicks.delay_names and (fit := _fit_by_stretch(sample, start, enough)):
        return fit, searched
    fit = _fit(sample, start)
    if _beats_clutter(fit) or ((fit := with_echoes(fit)).echoes and _beats_clutter(fit)):
        return fit, searched

    null, measured = Fitter.no_rhythm(sample), clicks.plain[searched].sum()
    if measured > _DENSE:  # Chance may have set the pace.
        few = _core.strongest_sounds(levels, lengths, len(sample) // 4)
        fit, some = first_fit(clicks[few], threads)
        return (fit, few[some]) if fit.classes else (null, searched)
    if measured < _FEW:
        fit = _fit(sample, start.replace(features=[one.replace(telling=False) for one in start.features]))
    else:  # Clutter may come in bursts.
        fit = _fit(sample, start.replace(clutter=null.parameters.clutter))
    return fit if _beats_clutter(fit) else null, searched


def refit(clicks: Candidates, before: Candidate) -> Candidate:
    """`before`, carried over to other candidates of the same sound."""
    start = before.parameters.replace(clutter=before.parameters.clutter.replace(dead_time=0.0))
    return _fit(sample_of(clicks, before.sample.described), start)


def with_echoes(fit: Candidate) -> Candidate:
    """`fit`, with echoes by as many arrivals as shorten it."""
    for _ in range(_core.MOST_ARRIVALS):
        changed = _core.with_echoes(fit.parameters, fit.sample.times, fit.sample.features, fit.labelling)
        if changed is None or (other := _fit(fit.sample, changed)).length >= fit.length:
            break
        fit = other
    return fit


def to_label(fit: Candidate, clutter: _core.Clutter) -> _core.Parameters:
    """The parameters of `fit` for `separate`, with this `clutter` and more: reflections keep their animal's rhythm."""
    start, sample = fit.parameters.replace(clutter=clutter, screened=True), fit.sample
    return _core.with_reflections(start, sample.times, sample.features, fit.labelling.trains, _LEVEL, _USUAL.spread)


def without_odds(fit: Candidate, plain: Mask, aside: Candidates) -> _core.Parameters:
    """`to_label`, for sounds that have no odds: the `plain` ones of `fit`, and the clutter that was set `aside`."""
    sample, clutter, more = fit.sample, fit.parameters.clutter, sample_of(aside)
    strays = np.mean(fit.unassigned & plain) / sample.gap if clutter.noise else 0.0  # Some had passed for noise.
    own = to_label(fit, clutter.replace(rate=max(clutter.rate, strays), noise=0.0, dead_time=0.0))
    return _core.with_more_clutter(own, sample.times, sample.features, more.times, more.features)


def _faint_pace(clicks: Candidates) -> list[tuple[float, float]]:
    """A short interval of the likelier of weak `clicks`, since a faint animal misses too many beats to show a run."""
    likely = clicks.times[clicks.surprise > _LIKELY]
    if clicks.plain.all() or len(likely) < _FEWEST or not 0 < (period := np.quantile(np.diff(likely), 0.3)) < _SLOWEST:
        return []
    return [(float(period), len(likely) / 2)]


def _start(sample: Sample, names: list[str], paces: list[tuple[float, float]], clutter: float) -> _core.Parameters:
    """A class of train for each pace, which is a period and its count of clicks, and this share of `clutter`."""
    classes = [_USUAL.replace(period=period, birth=(2 + _BIRTHS * count) / sample.span) for period, count in paces]
    features = _followed(sample, names, classes[0].period)
    return _core.Parameters(model=model_of([], classes), clutter=sample.clutter(clutter), features=features)


def _followed(sample: Sample, names: list[str], period: float) -> list[_core.Feature]:
    """Starting values for the features of trains with this `period`."""
    return [
        _core.followed_feature(values, period, *_CHANGE.get(name, _DELAY_CHANGE)).replace(kind=_core.Kind[kind])
        for values, name, kind in zip(sample.features.T, names, kinds_of(names, None), strict=False)
    ]


def _fit(sample: Sample, start: _core.Parameters, iterations: int = 1) -> Candidate:
    start = start.replace(clutter=start.clutter.replace(noise=WEAK if len(sample.log_odds) else 0.0))
    crowd = max(1, *(one.period / sample.gap for one in parts_of(start.model)[1]))
    pruning = Search(margin=_MARGIN, cap=round(min(_PATHS * crowd, _MOST_PATHS))).pruning(start)
    return Candidate(sample.fit([start], iterations, 1 + len(sample) / 300, pruning)[0], sample)


def _fit_by_stretch(sample: Sample, start: _core.Parameters, count: int) -> Candidate | None:
    """`sample` under the fit of its `count` densest sounds, if that beats clutter."""
    first = np.argmin(sample.times[count:] - sample.times[:-count])
    part = _fit(some := sample[first : first + count], start)
    levels, gaps = np.nan_to_num(some.features[:, _LEVEL]), some.features[:, _GAP]
    machines, _ = _core.find_machines(some.times, part.labelling.trains, levels, gaps, [])
    if machines or not _beats_clutter(part):  # A propeller's knocks would pass for echoes.
        return None
    fit = _fit(sample, with_echoes(part).parameters, iterations=0)
    return fit if _beats_clutter(fit) else None


def _beats_clutter(fit: Candidate) -> bool:
    """Whether trains are the shorter description, against clutter that has the same features and pays for them too."""
    if np.count_nonzero(fit.labelling.trains >= 0) < _FEWEST:
        return False
    alike = replace(fit.sample, described=tuple(fit.parameters.features))
    return fit.length - _FOREKNOWN < Fitter.no_rhythm(alike).length
