"""Input of any length, window by window: each keeps its neighbour's parameters, unless a cheap test finds fault."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress, stage
from timesep.timing._fit import Fitter, Request
from timesep.timing._gates import fit_gates
from timesep.timing._mdl import Candidate
from timesep.timing._sample import Floats, Sample
from timesep.timing._search import Search
from timesep.timing._starts import SIGNIFICANT
from timesep.timing._told import Pins

# All are guesses.
_WINDOW = 1024  # Events.
_FEW = 6  # Events of a window that are too few to be a source.
_BRIEF = 0.25  # Share of a window below which an encounter gets a fit of its own,
_MARGIN = 16  # with so many events to either side.
_RUN = 4  # Windows that are labelled on trial at once,
_MOST_RUNS = 64  # or up to so many times that.
_NO_PINS = np.empty(0, np.int32)


def faults(sample: Sample, labelling: _core.Labelling, edges: list[int], fitted: Candidate) -> NDArray[np.bool_]:
    """Whether `labelling` leaves more unexplained, in each window between `edges`, than `fitted` did in its own."""
    if not fitted.classes and not sample.described:  # Only the clutter can hide anything from steady sources.
        strays = np.add.reduceat(
            labelling.sources[edges[0] : edges[-1]] < 0, np.subtract(edges[:-1], edges[0]), dtype=np.int32
        )
        if strays.max() < _FEW:
            return np.zeros(len(strays), bool)
    found, usual = _core.residues(sample.times, labelling, edges, sample.step, threads=sample.threads), fitted.residue
    worse = found["echo_excess"] > max(SIGNIFICANT, usual["echo_excess"] + 2)
    for name in ("crowd", "run"):
        worse |= found[name]["excess"] > max(SIGNIFICANT, 1.3 * usual[name]["excess"])
    for name in ("unassigned", "doubt"):
        worse |= found[name] > 2 * usual[name] + 0.1
    worse |= (1 - found["unassigned"]) < 0.25 * (1 - usual["unassigned"])
    if sample.described:
        changes = np.array([_changes(sample.features[a:b], labelling.trains[a:b]) for a, b in pairwise(edges)])
        old = _changes(fitted.sample.features, fitted.labelling.trains)
        least = [feature.least_noise * feature.unit for feature in sample.described]
        ratios = (changes + least) / (old + least)
        worse |= (np.maximum(ratios, 1 / ratios) > 2).any(axis=1)
        worse |= (np.isnan(old) & ~np.isnan(changes)).any(axis=1)
    return np.asarray(worse)


def _changes(features: Floats, trains: NDArray[np.int64]) -> Floats:
    """For each feature, a high quantile of its change from one event of a train to the next; NaN with few."""
    order = np.argsort(trains, kind="stable")[np.count_nonzero(trains < 0) :]
    changes = np.abs(np.diff(features[order], axis=0))[np.diff(trains[order]) == 0].T
    known = (np.sort(one[~np.isnan(one)]) for one in changes)
    return np.array([one[len(one) * 4 // 5] if len(one) > 50 else np.nan for one in known])


def _stretches(fitted: Candidate, begin: int) -> list[_core.Segment]:
    """The parameters from the start of a fitted window, which is the event `begin`.

    Trains are born far more often in a brief encounter than its whole window shows, so it gets a fit of its own.
    """
    sample, heard, usual = fitted.sample, np.flatnonzero(fitted.labels >= 0), fitted.parameters
    parts = {0: usual}
    if not (fitted.sources or usual.gated) and len(heard) and heard[-1] - heard[0] + 2 * _MARGIN < _BRIEF * len(sample):
        first, end = max(heard[0] - _MARGIN, 0), min(heard[-1] + _MARGIN, len(sample) - 1)
        (fit,) = sample[first:end].fit([usual], 4, 0.5, _core.Pruning.suited_to(usual))
        parts |= {first: fit.parameters, end: usual}
    return [_core.Segment(first=begin + first, parameters=parameters) for first, parameters in parts.items()]


def fit_and_label(
    sample: Sample, request: Request, search: Search, progress: Progress | None
) -> tuple[list[_core.Segment], _core.Labelling, dict[int, float]]:
    """The parameters of each stretch, the labels, and the first window's description lengths."""
    if len(sample) >= 2 * _WINDOW and request.blind and (gated := fit_gates(sample)):
        whole = [_core.Segment(parameters=gated.parameters)]
        return whole, label(sample, whole, search, progress), {}
    n_windows = max(len(sample) // _WINDOW, 1)
    edges = [len(sample) * k // n_windows for k in range(n_windows + 1)]
    labeller = _core.Labeller(*sample.arrays, _NO_PINS, len(sample.described))
    fitter = Fitter(sample[: edges[1]], request)
    fitted = fitter.run()
    direct = sum(source.echo_of < 0 for source in fitted.sources)
    if n_windows == 1 and request.n_sources not in (None, direct) and not fitted.classes and not request.known:
        fitted = fitter.insist(request.n_sources or 0)
    segments: list[_core.Segment] = []
    first = refitted = 0
    while first < n_windows:
        # Labels after a fault are wasted, so the dearer they are, the fewer are made on trial.
        run = (first - refitted) // 2 if fitted.classes else 3 * (first - refitted)
        last = min(first + min(max(run // _RUN, 1), _MOST_RUNS) * _RUN, n_windows)
        trial = _stretches(fitted, edges[first]) if first == refitted else [segments[-1].replace(first=edges[first])]
        _propose(labeller, sample, trial, edges[last], search, progress)
        first = max(first, refitted + 1)
        faulty = faults(sample, labeller.labelling, edges[first : last + 1], fitted) if first < last else np.empty(0)
        first = first + int(faulty.argmax()) if faulty.any() else last
        labeller.keep(edges[first])
        segments += [one for one in trial if one.first < max(edges[first], 1)]
        if first < last:
            refitted, fitted = first, Fitter(sample[edges[first] : edges[first + 1]], request).run(fitted.parameters)
    return segments, labeller.labelling, fitter.lengths


def label(
    sample: Sample, segments: list[_core.Segment], search: Search, progress: Progress | None, pins: Pins | None = None
) -> _core.Labelling:
    """The labels under parameters that are given."""
    labeller = _core.Labeller(*sample.arrays, pins.pins if pins else _NO_PINS, len(sample.described))
    _propose(labeller, sample, segments, len(sample), search, progress, pins)
    return labeller.labelling


def _propose(
    labeller: _core.Labeller,
    sample: Sample,
    segments: list[_core.Segment],
    end: int,
    search: Search,
    progress: Progress | None,
    pins: Pins | None = None,
) -> None:
    """Label the events of `segments` up to `end`. Those of the last stay on trial."""
    for one, stop in zip(segments, [*(one.first for one in segments[1:]), end], strict=True):
        part = stage(progress, one.first / max(len(sample), 1), stop / max(len(sample), 1))
        pinned = pins is not None and bool((pins.pins[one.first : stop] != _core.FREE).any())
        labeller.keep(one.first)
        labeller.propose(
            one.parameters, search.pruning(one.parameters, pinned=pinned), stop, threads=sample.threads, progress=part
        )
