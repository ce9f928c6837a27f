"""`separate_clicks`: the fitted windows of a recording, labelled together by `separate`."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, stage, whole_number
from timesep.clicks._candidates import WEAK, Candidates, Indices, Mask
from timesep.clicks._detect import MAX_DELAY, Detector
from timesep.clicks._model import SEARCH, groups, sample_of
from timesep.clicks._result import ClickSeparation
from timesep.clicks._templates import pulse_intervals
from timesep.clicks._windows import windows_of
from timesep.io._recording import Audio, as_recording
from timesep.timing import Parameters, Separation, separate
from timesep.timing._parameters import OPENING

# Clicks in trains that an animal needs; at most, under a louder one by so many dB. Tuned on real groups of whales.
_FEWEST, _FEWEST_FAINT, _FAINTER_DB = 4, 15, 3.0


def separate_clicks(
    audio: Audio,
    fs: float | None = None,
    *,
    n_sources: int | None = None,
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
    if n_sources is not None:
        n_sources = whole_number(n_sources, "n_sources", 0, _core.MOST_SOURCES)
    recording = as_recording(audio, fs)
    detector = Detector.checked(recording, threads, WEAK, band, dead_time, max_delay)
    windows = [one for stretch in recording.stages(stage(progress, 0, 0.95)) for one in windows_of(detector, *stretch)]
    clicks = Candidates.joined([one.clicks for one in windows])
    firsts = np.cumsum([0, *(len(one.clicks) for one in windows[:-1])])
    origins = np.concatenate([np.where(w.origins < 0, -1, w.origins + n) for w, n in zip(windows, firsts, strict=True)])
    active, confidence = np.concatenate([w.active for w in windows]), np.concatenate([w.confidence for w in windows])
    described = sample_of(clicks[active]).described

    def parameters(of: Mask) -> Parameters:
        starts = dict(zip(np.searchsorted(np.flatnonzero(of), firsts).tolist(), windows, strict=True))
        segments = tuple(_core.Segment(first=n, parameters=one.parameters) for n, one in starts.items())
        opening = tuple(read_clock(clicks.times[of]).offsets[:OPENING].tolist())
        return Parameters(tuple(clicks.features)[: len(described)], described, segments, opening, int(of.sum()))

    def label(count: int | None) -> Separation:
        fitted = parameters(active)
        features = {name: clicks.features[name][active] for name in fitted.names}
        given: dict[str, Any] = {"features": features, "parameters": fitted, "search": SEARCH, "threads": threads}
        return separate(clicks.times[active], n_sources=count, **given)

    strays = int(np.sum(~active & (origins < 0)))
    while doubtful := _doubtful(result := label(None), clicks[active], strays):
        dropped = np.flatnonzero(active)[np.concatenate(doubtful)]
        active[dropped], confidence[dropped] = False, 1 - confidence[dropped]
    result = _counted(result, label, clicks.placed[active], n_sources)

    places, trains = np.append(np.flatnonzero(active), -1), result._trains.copy()
    trains["first"], trains["last"] = places[trains["first"]], places[trains["last"]]
    rows, origins[active] = np.where(active, np.cumsum(active) - 1, -1), places[result.echo_of]
    settings: dict[str, Any] = {"n_sources": n_sources, "band": band and [float(edge) for edge in band]}
    settings |= {"dead_time": dead_time and float(dead_time), "max_delay": float(max_delay)}
    own: dict[str, Any] = vars(result) | {"times": clicks.times, "features": clicks.features, "confidence": confidence}
    own |= {name: np.append(getattr(result, name), -1)[rows] for name in ("labels", "train_labels")}
    own |= {"echo_of": origins, "_trains": trains, "parameters": parameters(np.ones_like(active)), "settings": settings}
    own["_pulses"] = pulse_intervals(detector, [clicks[places[one]] for one in groups(result.labels)])
    if progress is not None:
        progress(1.0)
    return ClickSeparation(**own, clock_steady=sum((one.clocks for one in windows), ()))


def _doubtful(result: Separation, clicks: Candidates, strays: int) -> list[Indices]:
    """The sources with too few clicks in trains. The more `strays`, the longer the faint runs that chance finds."""
    sources, levels = groups(result.labels), clicks.features["snr_db"]
    loud = max((np.median(levels[own]) for own in sources), default=0.0) - _FAINTER_DB
    faint = np.array([np.median(levels[own]) < loud and not clicks.placed[own].any() for own in sources])
    needs = np.where(faint, min(_FEWEST + strays, _FEWEST_FAINT), _FEWEST)
    return [own for own, need in zip(sources, needs, strict=True) if np.sum(result.train_labels[own] >= 0) < need]


def _counted(result: Separation, label: Callable[[int], Separation], placed: Mask, most: int | None) -> Separation:
    """`result` with at `most` so many sources, and one for each train with a direction, however brief its path."""

    def unclaimed(one: Separation) -> int:
        return sum(one.labels[own[0]] < 0 and placed[own].sum() >= _FEWEST for own in groups(one.train_labels))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "n_sources is")
        while unclaimed(result) and unclaimed(more := label(result.n_sources + 1)) < unclaimed(result):
            result = more
        result = label(most) if most is not None and result.n_sources > most else result
    if most is not None and result.n_sources < most:
        warnings.warn(f"n_sources is {most}, but only {result.n_sources} could be heard", stacklevel=3)
    return result
