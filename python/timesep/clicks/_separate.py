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
from timesep.clicks._candidates import WEAK, Candidates
from timesep.clicks._detect import MAX_DELAY, Detector
from timesep.clicks._model import NARROW, described, names_of
from timesep.clicks._result import ClickSeparation, groups
from timesep.clicks._templates import pulse_intervals
from timesep.clicks._windows import Window, windows_of
from timesep.timing import Parameters, separate
from timesep.timing._parameters import OPENING
from timesep.timing._told import as_intervals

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
    parameters = _parameters_of(windows, clicks)
    features = {name: clicks.features[name] for name in parameters.names}
    fixed = np.where(np.isin(clicks.times, np.concatenate([window.aside for window in windows])), -1, np.nan)
    told: dict[str, Any] = {"fixed": fixed, "intervals": sought, "species": species, "threads": threads}
    search = "beam" if np.isnan(fixed).all() else NARROW  # Pins would widen the beam, and these need not.
    label = partial(separate, clicks.times, features=features, parameters=parameters, search=search, **told)
    result = label()
    if n_sources is not None and result.n_sources > n_sources:
        result = label(n_sources=n_sources)
    if n_sources is not None and result.n_sources < n_sources:
        warnings.warn(f"n_sources is {n_sources}, but only {result.n_sources} could be heard", stacklevel=2)

    settings = {name: None if value is None else np.array(value, float).tolist() for name, value in given.items()}
    settings |= {"n_sources": n_sources} | ({"intervals": list(sought), "species": species} if sought else {})
    copied = np.where(result.labels < 0, _core.copied_events(clicks.times, result.train_labels), -1)
    echo_of = np.maximum(result.echo_of, copied)  # A train that copies another is a further echo.
    result = replace(result, features=clicks.features, echo_of=echo_of, settings=settings, fixed=None)
    clocks = tuple(one for window in windows for one in window.machines if one.kind == "clock")
    propellers = tuple(one for window in windows for one in window.machines if one.kind != "clock")
    pulses = pulse_intervals(detector, [clicks[own] for own in groups(result.labels)])
    if progress is not None:
        progress(1.0)
    return ClickSeparation(**vars(result), clock_steady=clocks, propellers=propellers, _pulses=pulses)


def _parameters_of(windows: list[Window], clicks: Candidates) -> Parameters:
    """Those of each of the `windows`, which together have these `clicks`."""
    firsts = np.cumsum([0, *(len(window.clicks) for window in windows[:-1])])
    starts = dict(zip(firsts.tolist(), windows, strict=True))
    segments = tuple(_core.Segment(first=first, parameters=window.parameters) for first, window in starts.items())
    opening = tuple(read_clock(clicks.times).offsets[:OPENING].tolist())
    return Parameters(tuple(names_of(clicks)), described(clicks), segments, opening, len(clicks))
