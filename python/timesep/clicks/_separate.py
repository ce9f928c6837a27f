"""`separate_clicks`: the fitted windows of a recording, labelled together by `separate`."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, stage, whole_number
from timesep._recording import Audio, as_recording
from timesep.clicks._candidates import WEAK, Candidates, Indices
from timesep.clicks._detect import MAX_DELAY, Detector
from timesep.clicks._model import SEARCH, sample_of
from timesep.clicks._result import ClickSeparation, by_first_click, groups, of_all
from timesep.clicks._templates import pulse_intervals
from timesep.clicks._windows import Window, windows_of
from timesep.timing import Parameters, Separation, separate
from timesep.timing._parameters import OPENING
from timesep.timing._told import as_intervals

_ANY_PACE = (0.0, 60.0)  # An animal needs a train: stray sounds from one direction are mostly echoes.
_MOST_CACHED = 8e6  # Samples of a recording that is whitened only once, and kept.


def separate_clicks(
    audio: Audio,
    fs: float | None = None,
    *,
    n_sources: int | None = None,
    intervals: tuple[float, float] | None = None,
    species: str | None = None,
    band: tuple[float, float] | None = None,
    dead_time: float | None = None,
    max_delay: float = MAX_DELAY,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ClickSeparation:
    """Find the clicking animals in a recording, and say which click is whose.

    Weak candidates count as clicks where they keep an animal's rhythm. Sounds with no rhythm give no animal.

    Parameters
    ----------
    audio, fs, band, dead_time, max_delay
        As for `detect`.
    n_sources : int, optional
        The most animals there can be. If fewer are heard, a warning says so.
    intervals, species
        As for `separate`, in seconds: only trains at such a pace make animals.

    Returns
    -------
    ClickSeparation
        Of all that `detect` finds, and of the weaker clicks that belong to an animal. Times are in seconds, ascending.

    Examples
    --------
    >>> from timesep import simulate
    >>> scene = simulate.click_audio(2, duration=20, snaps=2, seed=0)
    >>> separate_clicks(scene.audio, scene.fs).n_sources
    2
    """
    n_sources = None if n_sources is None else whole_number(n_sources, "n_sources", 0, _core.MOST_SOURCES)
    sought, recording = as_intervals(intervals, species), as_recording(audio, fs)
    cache = len(recording.sounds) == 1 and recording.sounds[0].frames * recording.sounds[0].channels <= _MOST_CACHED
    given: dict[str, Any] = {"band": band, "dead_time": dead_time, "max_delay": max_delay}
    detector = Detector.checked(recording, threads, false_alarms=WEAK, cache=cache, **given)
    windows = [one for stretch in recording.stages(stage(progress, 0, 0.95)) for one in windows_of(detector, *stretch)]

    clicks = Candidates.joined([window.clicks for window in windows])
    told = {"intervals": sought or _ANY_PACE, "species": species, "search": SEARCH, "threads": threads}
    result = _labelled(clicks, windows, n_sources, told)
    # The model allows a click one echo. A further train that copies another is set aside.
    origins = np.maximum(*(_core.copied_events(clicks.times, own) for own in (result.train_labels, result.labels)))
    if np.any(origins >= 0):
        result = _labelled(replace(clicks, active=clicks.active & (origins < 0)), windows, n_sources, told)
        result = replace(result, echo_of=np.maximum(origins, result.echo_of))
    if n_sources is not None and result.n_sources < n_sources:
        warnings.warn(f"n_sources is {n_sources}, but only {result.n_sources} could be heard", stacklevel=2)

    settings = {name: None if value is None else np.array(value, float).tolist() for name, value in given.items()}
    settings |= {"n_sources": n_sources} | ({"intervals": list(sought), "species": species} if sought else {})
    parameters = _by_window(result.parameters, windows, clicks, whole=True)
    result = replace(result, settings=settings, parameters=parameters)
    clocks = tuple(one for window in windows for one in window.machines if one.kind == "clock")
    propellers = tuple(one for window in windows for one in window.machines if one.kind != "clock")
    pulses = pulse_intervals(detector, [clicks[own] for own in groups(result.labels)])
    if progress is not None:
        progress(1.0)
    return ClickSeparation(**vars(result), clock_steady=clocks, propellers=propellers, _pulses=pulses)


def _labelled(clicks: Candidates, windows: list[Window], most: int | None, told: dict[str, Any]) -> Separation:
    """The `clicks` of all `windows`, of which the active ones go to `most` sources by `separate`, as it is `told`."""
    sample = sample_of(active := clicks[clicks.active])
    features = dict(zip(clicks.features, sample.features.T, strict=False))
    parameters = _by_window(Parameters(tuple(features), sample.described, ()), windows, clicks, whole=False)
    label = partial(separate, sample.times, features=features, parameters=parameters, **told)
    result, pins = label(), np.full(len(active), np.nan)
    while len(own := _brief_animal(result, active, *told["intervals"])):
        pins[own] = np.nanmax(pins, initial=-1) + 1
        result = by_first_click(label(fixed=pins))
    return of_all(label(n_sources=most) if most is not None and result.n_sources > most else result, clicks)


def _by_window(fitted: Parameters, windows: list[Window], clicks: Candidates, *, whole: bool) -> Parameters:
    """`fitted`, with the parameters of each window, for the `whole` of their `clicks` or for the active ones."""
    some, firsts = clicks.active | whole, np.cumsum([0, *(len(window.clicks) for window in windows[:-1])])
    starts = dict(zip(np.searchsorted(np.flatnonzero(some), firsts).tolist(), windows, strict=True))
    segments = tuple(_core.Segment(first=first, parameters=window.fits[whole]) for first, window in starts.items())
    opening = tuple(read_clock(clicks.times[some]).offsets[:OPENING].tolist())
    return replace(fitted, segments=segments, opening=opening, n_events=int(some.sum()))


def _brief_animal(result: Separation, clicks: Candidates, shortest: float, longest: float) -> Indices:
    """The clicks of a train that paths gave no source for its few clicks, though they have a direction; or none."""
    paces = np.append(result._trains["mean"], np.nan)[result.train_labels]
    sought = clicks.placed & (result.echo_of < 0) & ~((paces < shortest) | (paces > longest))
    gaps, delays = clicks.features["pulse_gap_ms"], np.where(sought[:, None], clicks.delays, np.nan)
    return _core.unclaimed_animal(result.times, result.train_labels, result.labels, gaps, delays)
