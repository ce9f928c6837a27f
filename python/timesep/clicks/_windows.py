"""A recording, window by window: fit the one model, learn each animal's waveform, look again, and fit again."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from timesep import _core
from timesep._audio import Sound
from timesep._clock import read_clock
from timesep._control import Progress, stage
from timesep._source import Source
from timesep.clicks._candidates import Candidates, Floats, Indices
from timesep.clicks._detect import Detector
from timesep.clicks._model import NARROW, first_fit, names_of, refit, to_label, with_echoes, without_odds
from timesep.clicks._result import groups
from timesep.clicks._templates import look_again
from timesep.timing import Parameters, separate
from timesep.timing._mdl import Candidate
from timesep.timing._result import assemble

# All are guesses.
_SECONDS, _EVENTS = 150.0, 2048  # Of a window, within which an animal's waveform is taken to be one.
_MOST_WORKERS = 4  # Each holds seconds of sound.
_LOOKS, _MORE = 3, 1.05  # Where all animals are faint, the look is repeated while it finds so many times the clicks.
_SPARSE = 50  # Fewer plain clicks in a window may be all of one animal, even if they show no rhythm.
_DETECTING = 0.6  # Its share of the work.
_LOUD = 18.0  # The surprise of a click that no search would miss.


class Window(NamedTuple):
    clicks: Candidates
    machines: list[Source]
    aside: Floats  # The times of their sounds, and of the lesser ones of a crowd, which get no animal.
    parameters: _core.Parameters


def windows_of(detector: Detector, sound: Sound, start: float, progress: Progress | None) -> Iterator[Window]:
    """The fitted windows of an unbroken sound. Their places do not depend on the threads."""
    found = detector.search(sound, stage(progress, 0, _DETECTING))
    knots = np.r_[0, found.times[found.plain], sound.frames / sound.fs]
    load = np.r_[0, np.maximum(np.diff(knots) / _SECONDS, 1 / _EVENTS).cumsum()]
    count = int(load[-1]) + 1
    spans = pairwise(np.interp(np.linspace(0, load[-1], count + 1), load, knots).tolist())
    fit = partial(_fit_window, detector if count == 1 else replace(detector, threads=1), sound, start, found)
    with ThreadPoolExecutor(min(detector.threads or os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        for done, window in enumerate(map(fit, spans) if count == 1 else pool.map(fit, spans), 1):
            yield window
            if progress is not None:
                progress(_DETECTING + (1 - _DETECTING) * done / count)


def _fit_window(detector: Detector, sound: Sound, start: float, peaks: Candidates, span: tuple[float, float]) -> Window:
    peaks = peaks[slice(*np.searchsorted(peaks.times, span))]
    plain = peaks[peaks.plain]
    fit, searched, machines = _without_machines(plain, start, detector.threads)
    found = plain[searched]
    if not fit.classes and len(found) == len(plain):  # A rhythm may yet show among the weak peaks.
        found = peaks
        if len(plain) < _SPARSE and (faint := _faint(plain, np.zeros(len(plain), int))):
            found = look_again(detector, sound, peaks, span, faint)
        fit, searched = first_fit(found, detector.threads)
        found = found[searched]
    aside = plain.without(found)
    fit, heard = with_echoes(fit), 0
    for look in range(_LOOKS + 1):
        sources = fit.labelling.trains
        if len(detector.channels) > 1 or _faint(found, sources):
            sources = _sources_of(fit, found)
        faint, count = _faint(found, sources), int(np.sum(sources >= 0))
        looks = _LOOKS if len(faint) == len(groups(sources)) else 1
        if not faint or look >= looks or count < _MORE * heard:
            break
        found = look_again(detector, sound, plain, span, faint).without(aside)  # Only waveforms offer weak clicks now.
        fit, heard = with_echoes(refit(found, fit)), count

    parameters = without_odds(fit, found.plain, aside[:0] if machines else aside)
    found = found.timed_at(_core.times_on_one_channel(found.times, sources, found.delays).clip(*span))
    kept = found[found.plain | (sources >= 0)]  # A weak one counts only if it has a source, and then as much as any.
    clicks = Candidates.joined([replace(kept, plain=np.ones(len(kept), bool)), aside]).later(start)
    return Window(clicks, machines, start + aside.times, parameters)


def _without_machines(clicks: Candidates, start: float, threads: int) -> tuple[Candidate, Indices, list[Source]]:
    """A fit in which no train is a machine's or keeps in step with one, of which `clicks` it is, and the machines."""
    left, trains = np.arange(len(clicks)), np.full(len(clicks), -1)
    levels, pulse_gaps = clicks.features["snr_db"], clicks.features["pulse_gap_ms"]
    records: list[Source] = []
    while True:
        fit, some = first_fit(clicks[left], threads)
        searched = left[some]
        trains[searched] = np.where(fit.labelling.trains < 0, -1, fit.labelling.trains + len(records))
        records += _trains_of(fit, start + clicks.times[searched])
        clocks = np.flatnonzero([one.kind == "clock" for one in records])
        leading, machines = _core.find_machines(clicks.times, trains, levels, pulse_gaps, clocks)
        if np.all(machines[searched] < 0):
            counts = np.bincount(machines + 1, minlength=len(leading) + 1)[1:].tolist()
            heard = [replace(records[n], kind="clock" if clock else "usual", label=-1) for n, clock in leading]
            return fit, searched, [replace(one, count=count) for one, count in zip(heard, counts, strict=True)]
        left = left[machines[left] < 0]


def _faint(clicks: Candidates, labels: Indices) -> list[Candidates]:
    """The clicks of each label, if so many are faint that others were probably missed."""
    return [clicks[own] for own in groups(labels) if len(own) > 3 and np.mean(clicks.surprise[own] < _LOUD) > 0.25]


def _trains_of(fit: Candidate, times: Floats) -> tuple[Source, ...]:
    """The pipeline's record of each train of `fit`, with its kind, if the events came at these `times`."""
    segments = [_core.Segment(parameters=fit.parameters)]
    trains = _core.find_sources(*fit.sample.arrays, segments, fit.sample.described, fit.labelling, None)
    return assemble(read_clock(times), {}, Parameters((), (), ()), segments, fit.labelling, trains, {}, {}, None).trains


def _sources_of(fit: Candidate, clicks: Candidates) -> Indices:
    """The source of each of `clicks`, or -1."""
    sample, segment = fit.sample, _core.Segment(parameters=to_label(fit, fit.parameters.clutter))
    features = dict(zip(names_of(clicks), sample.features.T, strict=True))
    parameters = Parameters(tuple(features), sample.described, (segment,))
    odds = sample.log_odds if len(sample.log_odds) else None
    found = separate(sample.times, features=features, log_odds=odds, parameters=parameters, search=NARROW, threads=1)
    return found.labels
