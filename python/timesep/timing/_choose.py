"""Choosing between steady sources, drifting trains and no rhythm at all, for a sample of a few thousand events."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing import _features
from timesep.timing._drifting import fit_drifting
from timesep.timing._locked import mark_multipath
from timesep.timing._mdl import MARGIN, Candidate, no_rhythm, shortest
from timesep.timing._sample import Sample
from timesep.timing._starts import even_counts
from timesep.timing._steady import SteadyFit, drifts, twins_apart

_FEWEST_EVENTS = 4
_ECHO_STRETCH = 800  # Events.


@dataclass(frozen=True, slots=True)
class Request:
    """What the caller has said about the sources."""

    model: str = "auto"
    n_sources: int | None = None
    known: Sequence[_core.SteadySource] = ()
    names: Sequence[str] = ()
    """Of the features."""


@dataclass(frozen=True, slots=True)
class Choice:
    """The parameters chosen for a sample."""

    parameters: _core.Parameters
    unassigned: float = 1.0
    """The share of the sample that they leave without a source."""
    lengths: dict[int, float] = field(default_factory=dict)
    """The shortest description found with each number of steady sources."""
    gain: float = 0.0
    """Nats by which they beat no rhythm."""

    @property
    def model(self) -> str:
        return model_name(self.parameters)


def model_name(parameters: _core.Parameters) -> str:
    model = parameters.model
    return "drifting" if isinstance(model, _core.Drifting) else "steady" if model.sources else "none"


def with_features(sample: Sample, names: Sequence[str]) -> Sample:
    """`sample`, with starting values for its features."""
    columns = zip(sample.features.T, map(_features.turn_of, names), strict=True)
    return replace(sample, described=tuple(_features.describe(values, turn, sample.gap) for values, turn in columns))


def choose(sample: Sample, request: Request) -> Choice:
    """The parameters that describe `sample` most briefly, among those that `request` allows."""
    sample = with_features(sample, request.names)
    if request.known:
        return _fit_known(sample, request.known)
    if request.n_sources == 0 or len(sample) < _FEWEST_EVENTS or not sample.span:
        return _in_turns(sample, request.n_sources or 0)

    null = no_rhythm(sample)
    if sample.step > sample.gap and not request.n_sources and not any(f.telling for f in sample.described):
        return Choice(null.parameters)  # With several events to a tick, the clock hides any rhythm.
    steady = SteadyFit(sample, request.n_sources)
    if request.model != "drifting" and _starts_steadily(steady):
        steady.grow()
        steady.polish()
        if steady.is_clear() and not drifts(sample, steady.best) and _leaves_only_clutter(steady):
            return _conclude(sample, request, null, steady, [])

    jitter, echoes = _find_echoes(sample)
    if jitter:
        sample = sample[~echoes]
        null, steady = no_rhythm(sample), SteadyFit(sample, request.n_sources)
    others = [] if request.model == "steady" else fit_drifting(sample, null, forced=bool(request.n_sources))
    if request.model != "drifting" and _is_promising(steady, null, others):
        steady.grow()
        steady.polish()
        if not steady.is_clear() and _deserves_exploring(steady, null, others):
            steady.explore()
    choice = _conclude(sample, request, null, steady, others)
    return replace(choice, parameters=choice.parameters.replace(echo_jitter=jitter))


def _conclude(sample: Sample, request: Request, null: Candidate, steady: SteadyFit, others: list[Candidate]) -> Choice:
    if wanted := request.n_sources:
        candidates = [other for other in others if other.fit.labelling.trains.max() + 1 >= wanted]
        if request.model != "drifting" or not candidates:
            if wanted not in steady.by_count and (not candidates or steady.best.length < shortest(*candidates).length):
                steady.explore()
            candidates += [steady.best] if wanted in steady.by_count else []
        if not candidates:
            return _in_turns(sample, wanted)
    else:
        candidates = [
            Candidate(null.fit, null.length - MARGIN),
            *others,
            *([steady.best] if steady.best.sources else []),
        ]
    best = shortest(*candidates)
    parameters = best.parameters
    if best.sources:
        sources = twins_apart(best)
        if not wanted:
            mark_multipath(sources, best.fit.labelling.sources, sample, request.names)
        parameters = parameters.replace(model=_core.Steady(sources=sources))
    lengths = {count: candidate.length for count, candidate in sorted(steady.by_count.items())}
    return Choice(parameters, float(best.unassigned.mean()), {**lengths, 0: null.length}, null.length - best.length)


def _in_turns(sample: Sample, n_sources: int) -> Choice:
    """Sources that take turns, for when the events say nothing of them but the caller has said how many there are."""
    sources = [_core.SteadySource(mean=sample.gap * n_sources, std=0.3 * sample.gap * n_sources)] * n_sources
    clutter = _core.Clutter(rate=(1e-9 if sources else 1.0) / sample.gap, gap=sample.gap)
    return Choice(sample.parameters(_core.Steady(sources=sources), clutter))


def _fit_known(sample: Sample, sources: Sequence[_core.SteadySource]) -> Choice:
    """Fit what is not known: misses, clutter, features and echoes."""
    gap = 1 / sum(1 / source.mean for source in sources)
    start = sample.parameters(_core.Steady(sources=sources), _core.Clutter(rate=0.01 / gap, gap=gap))
    if sample.span < 3 * gap:
        return Choice(start)
    (fit,) = sample.fit([start], iterations=20, tolerance=0.3)
    unassigned = float(np.mean(fit.labelling.sources < 0))
    jitter = _find_echoes(sample)[0] if unassigned > 0.1 else 0.0
    return Choice(fit.parameters.replace(echo_jitter=jitter), unassigned)


def _starts_steadily(steady: SteadyFit) -> bool:
    """Whether the first source found is so plainly steady that the rest are worth finding before anything else."""
    if np.mean(np.diff(steady.sample.times) == 0) > 0.1:
        return False  # Events that are listed twice must be found first.
    if not any(start.std < 0.1 * start.mean and start.miss < 0.35 for start in steady.shortlist[:1]):
        return False
    first = steady.grow(most=1)
    if not first.sources or first.sources[0].miss > 0.3 or drifts(steady.sample, first):
        return False
    (source,) = first.sources
    return bool(np.sum(~first.unassigned) > 0.6 * (1 - source.miss) * steady.sample.span / source.mean)


def _leaves_only_clutter(steady: SteadyFit) -> bool:
    """Whether the events that the steady sources leave hold no echoes and no drifting trains."""
    rest = steady.sample[steady.best.unassigned]
    if len(rest) < 2 * _FEWEST_EVENTS or not rest.span:
        return len(rest) < 0.02 * len(steady.sample)
    if len(rest) > 0.04 * len(steady.sample) and _find_echoes(steady.sample)[1][steady.best.unassigned].mean() > 0.3:
        return False
    return not fit_drifting(rest, no_rhythm(rest))


def _is_promising(steady: SteadyFit, null: Candidate, others: list[Candidate]) -> bool:
    """Whether steady sources might beat `others`: not if those explain much and wander, and none is sharp."""
    rival = shortest(null, *others)
    return (
        len(steady.sample) < 200
        or any(source.std < 0.003 * source.mean for source in steady.best.sources)
        or rival.length > null.length - 0.3 * len(steady.sample)
        or not drifts(steady.sample, rival)
    )


def _deserves_exploring(steady: SteadyFit, null: Candidate, others: list[Candidate]) -> bool:
    rival = shortest(null, *others)
    if steady.wanted and rival is null:
        return True
    if steady.best.sources and steady.best.length < rival.length + 10 + 0.1 * (null.length - rival.length):
        return True
    return bool(even_counts(steady.sample.times)) and not drifts(steady.sample, rival)


def _find_echoes(sample: Sample) -> tuple[float, NDArray[np.bool_]]:
    """The jitter of the echoes' lags, and which events are echoes; 0 if no stretch has enough."""
    best = (0.0, np.zeros(len(sample), bool))
    for jitter in sample.gap * np.array([5e-3, 1e-3, 2e-4, 4e-5]):
        echoes = _core.find_echoes(sample.times, jitter, sample.step) >= 0
        share = max(stretch.mean() for stretch in np.array_split(echoes, len(sample) // _ECHO_STRETCH + 1))
        if share > 0.08 and echoes.sum() > max(0.9 * best[1].sum(), 3):
            best = (max(float(jitter), 0.6 * sample.step), echoes)
        elif jitter < 2e-3 * sample.gap:
            break
    return best
