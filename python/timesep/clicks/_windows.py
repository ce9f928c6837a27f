"""A recording, window by window: fit the one model, learn each animal's waveform, look again, and fit again."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._audio import Sound
from timesep._control import Progress, stage
from timesep._source import Source
from timesep.clicks._candidates import Candidates, Indices, Mask
from timesep.clicks._detect import Detector
from timesep.clicks._model import first_fit, groups, refit, sources_of
from timesep.clicks._templates import look_again

# All are guesses.
_SECONDS, _EVENTS = 150.0, 2048  # Of a window, within which an animal's waveform is taken to be one.
_MOST_WORKERS = 4  # Each holds seconds of sound.
_LOOKS, _MORE = 3, 1.05  # Where all animals are faint, the look is repeated while it finds so many times the clicks.
_DETECTING = 0.6  # Its share of the work.
_LOUD = 18.0  # The surprise of a click that no search would miss.


@dataclass(frozen=True, slots=True, eq=False)
class Window:
    clicks: Candidates
    active: Mask
    """Whether each may be an animal's click or its echo, and so goes on to the paths."""
    confidence: NDArray[np.float32]
    origins: Indices
    """For a further echo than the one that the model allows a click, the click that it copies; or -1."""
    clocks: tuple[Source, ...]
    parameters: _core.Parameters


def windows_of(detector: Detector, sound: Sound, start: float, progress: Progress | None) -> Iterator[Window]:
    """The fitted windows of an unbroken sound. Their places do not depend on the threads."""
    found = detector.search(sound, stage(progress, 0, _DETECTING))
    knots = np.r_[0, found.times[found.plain], sound.frames / sound.fs]
    load = np.r_[0, np.maximum(np.diff(knots) / _SECONDS, 1 / _EVENTS).cumsum()]
    spans = list(pairwise(np.interp(np.linspace(0, load[-1], int(load[-1]) + 2), load, knots).tolist()))
    fit = partial(_fit, replace(detector, threads=1) if spans[1:] else detector, sound, start, found)
    with ThreadPoolExecutor(min(detector.threads or os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        for done, window in enumerate((pool.map if spans[1:] else map)(fit, spans), 1):
            yield window
            if progress is not None:
                progress(_DETECTING + (1 - _DETECTING) * done / len(spans))


def _fit(detector: Detector, sound: Sound, start: float, found: Candidates, span: tuple[float, float]) -> Window:
    peaks = found[slice(*np.searchsorted(found.times, span))]
    plain = peaks[peaks.plain]
    ticks, trains, confidence = np.full(len(plain), -1), np.full(len(plain), -1), np.ones(len(plain), np.float32)
    while True:  # Until no train is left that keeps time like a clock, or keeps in step with one.
        fit, searched = first_fit(plain[ticks < 0])
        own, numbers = np.flatnonzero(ticks < 0)[searched], fit.labelling.trains
        trains[own] = np.where(numbers < 0, -1, numbers + trains.max(initial=0) + 1)
        confidence[own], measured = fit.labelling.confidence, plain.features
        rows, more = _core.find_clocks(start + plain.times, trains, measured["snr_db"], measured["pulse_gap_ms"])
        if (ticks := np.maximum(ticks, more))[own].max(initial=-1) < 0:
            break
    clocks = [Source(*row[:3], (), *row[3:], int(np.sum(more == k))) for k, row in enumerate(rows)]
    found, aside = plain[own], np.setdiff1d(np.arange(len(plain)), own)
    if not (fit.classes or len(aside)):
        fit, searched = first_fit(peaks)
        found, aside = peaks[searched], np.flatnonzero(~searched[peaks.plain])
    heard = 0
    for look in range(_LOOKS + 1):
        faint = any(_is_faint(found[own]) for own in groups(fit.labelling.trains))
        sources = sources_of(fit, found) if faint or len(detector.channels) > 1 else fit.labelling.trains
        animals = [found[own] for own in groups(sources) if _is_faint(found[own])]
        looks = 1 if len(animals) <= sources.max(initial=-1) else _LOOKS
        if not animals or look >= looks or np.sum(sources >= 0) < _MORE * heard:
            break
        heard, found = int(np.sum(sources >= 0)), look_again(detector, sound, peaks, span, animals)
        fit = refit(found := found[~np.isin(found.times, plain.times[aside])], fit)

    times = _core.times_on_one_channel(found.times, sources, found.delays).clip(*span)
    origins = np.maximum(*(_core.copied_events(found.times, by) for by in (fit.labelling.trains, sources)))
    kept = np.r_[found.plain | (sources >= 0), plain.plain[aside]]
    found = Candidates.joined([replace(found, times=times), plain[aside]])
    order, places = np.flatnonzero(kept)[np.argsort(found.times[kept], kind="stable")], np.full(len(found) + 1, -1)
    places[order] = np.arange(len(order))
    origins = places[np.pad(origins, (0, len(aside)), constant_values=-1)[order]]
    clicks, active = replace(found[order], plain=kept[order]), (origins < 0) & (order < len(times))
    confidence = np.r_[fit.labelling.confidence, confidence[aside]][order]
    if not np.array_equal(clicks.times[active], fit.sample.times):
        fit = refit(clicks[active], fit)
    confidence[active], active[active.copy()] = fit.labelling.confidence, ~fit.unassigned | clicks.placed[active]
    return Window(clicks.later(start), active, confidence, origins, tuple(clocks), fit.parameters)


def _is_faint(clicks: Candidates) -> bool:
    return len(clicks) > 3 and bool(np.quantile(clicks.surprise, 0.25) < _LOUD)
