"""Input of any length: fit on an excerpt, label everything, and refit where the labels thin out."""

from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._control import Progress, stage
from timesep.timing._choose import Choice, Request, choose
from timesep.timing._drifting import stormy
from timesep.timing._sample import Sample
from timesep.timing._search import Search

_WHOLE = 6000  # Events up to which the fit sees them all.
_BLOCK = 1024
_REFITS = 4
_FLUKE = 60.0  # Nats that the best of many blocks without a rhythm may gain by chance.


def label(sample: Sample, parameters: _core.Parameters, search: Search, progress: Progress | None) -> _core.Labelling:
    pruning = search.pruning(parameters)
    return _core.separate(*sample.arrays, parameters, pruning, threads=sample.threads, progress=progress)


def first_stretches(n_events: int) -> list[slice]:
    """The stretches that a fit starts from: all of short input, and four spread through long input."""
    if n_events <= _WHOLE:
        return [slice(0, n_events)]
    return [slice(start, start + _BLOCK) for start in np.linspace(0, n_events - _BLOCK, 4).astype(int).tolist()]


def fit_and_label(
    sample: Sample, request: Request, search: Search, progress: Progress | None
) -> tuple[Choice, _core.Labelling]:
    stretches = first_stretches(len(sample))
    choice = choose(sample.excerpt(stretches), request)
    if len(sample) <= _WHOLE or request.n_sources == 0:
        return choice, label(sample, choice.parameters, search, progress)
    if choice.model == "none" and request.model != "steady":
        stretch = _most_rhythmic(sample, stage(progress, 0.0, 0.3))
        local = choose(sample.excerpt([stretch]), request)
        if local.gain > _FLUKE:
            choice, stretches = local, [stretch]
        progress = stage(progress, 0.3, 1.0)
    choice = replace(choice, parameters=stormy(choice.parameters))
    labelling = label(sample, choice.parameters, search, stage(progress, 0.0, 0.9))
    seen: list[int] = []
    for refit in range(_REFITS if choice.model != "none" else 0):
        shares = _unassigned_by_block(labelling)
        shares[seen] = 0
        worst = int(shares.argmax())
        if shares[worst] < 1.5 * choice.unassigned + (0.02 if choice.model == "steady" else 0.3):
            break
        seen.append(worst)
        stretch = slice(worst * _BLOCK, (worst + 1) * _BLOCK)
        local = choose(sample.excerpt([stretch]), request)
        if local.unassigned > 0.7 * shares[worst] and not request.known:
            continue  # That stretch is clutter.
        stretches = sorted([*stretches, stretch], key=lambda stretch: stretch.start)
        crowded = refit == _REFITS - 1 and request.model == "auto" and not request.known
        wider = _widen(sample.excerpt(stretches), request, choice, local, crowded)
        wider = replace(wider, parameters=stormy(wider.parameters))
        relabelled = label(sample, wider.parameters, search, stage(progress, 0.9 + refit / 40, 0.925 + refit / 40))
        if request.known or _unassigned_by_block(relabelled).mean() < _unassigned_by_block(labelling).mean():
            choice, labelling = wider, relabelled
    return choice, labelling


def _widen(excerpt: Sample, request: Request, choice: Choice, local: Choice, crowded: bool) -> Choice:
    """Parameters that suit the stretches of both `choice` and `local`."""
    if request.known or request.n_sources:
        return choose(excerpt, request)
    old, new = choice.parameters.model, local.parameters.model
    if isinstance(old, _core.Steady) and isinstance(new, _core.Steady) and not crowded:
        sources = old.sources
        for source in new.sources:
            same = [s for s in new.sources if abs(s.mean - source.mean) < source.std]
            if len(same) > sum(abs(s.mean - source.mean) < max(s.std, source.std) for s in sources):
                sources.append(source)
        if len(sources) <= _core.MOST_SOURCES:
            return replace(choice, parameters=choice.parameters.replace(model=_core.Steady(sources=sources)))
    return choice if request.model == "steady" else choose(excerpt, replace(request, model="drifting"))


def _blocks(values: np.ndarray) -> np.ndarray:
    return values[: len(values) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _unassigned_by_block(labelling: _core.Labelling) -> np.ndarray:
    unassigned = labelling.sources < 0
    if len(labelling.echo_of):
        unassigned &= labelling.echo_of < 0
    return np.asarray(_blocks(unassigned).sum(axis=1, dtype=np.int16) / _BLOCK)


def _most_rhythmic(sample: Sample, progress: Progress | None) -> slice:
    """The block in which most events fall into confident trains."""
    timing = sample.timing_only()
    guess = _core.guess_drifting(timing.excerpt(first_stretches(len(sample))).times, sample.step)
    gap = guess.clutter.gap
    clutter = _core.Clutter(rate=0.2 / gap, bursts=(0.02, 0.05, 0.2, 0.3), gap=gap)
    parameters = timing.parameters(guess.model.replace(period=2 * gap, spread=1.2, birth=0.003 / gap), clutter)
    labelling = label(timing, parameters, Search(margin=8.0, cap=12), progress)
    best = int(_blocks((labelling.sources >= 0) * labelling.confidence).sum(axis=1).argmax())
    return slice(best * _BLOCK, (best + 1) * _BLOCK)
