"""`separate_clicks`: from a recording to its animals."""

import itertools
import warnings
from collections.abc import Iterator

import numpy as np

from timesep import _core
from timesep._audio import Sound
from timesep._control import Progress, stage, whole_number
from timesep.clicks._candidates import Candidates, Floats, Mask, nearest
from timesep.clicks._detect import FALSE_ALARMS, MAX_DELAY, Detector
from timesep.clicks._link import Bout, link
from timesep.clicks._page import Animal, Page
from timesep.clicks._result import Unclaimed, separation
from timesep.clicks._voice import look_again
from timesep.io._recording import Audio, as_recording
from timesep.timing import Separation

_WEAK = 3.0  # Candidates a second that noise gives.
_PAGE = 120.0  # Seconds, at most, within which an animal's voice is taken to be one,
_OVERLAP = 10.0  # and that a page shares with the next.
_LOOKS = 3
_LOUD = 25.0  # The surprise of a click that no search would miss.
_DETECTING = 0.6  # Its share of the work.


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
) -> Separation:
    """Find the clicking animals in a recording, and say which click is whose.

    Detection and separation help each other: weak candidates count as clicks where they keep an animal's rhythm,
    and each animal's waveform is learnt and sought again. Sounds with no rhythm give no animal.

    Parameters
    ----------
    audio, fs, band, dead_time, max_delay
        As for `detect`.
    n_sources : int, optional
        The most animals there can be. If fewer are heard, a warning says so.

    Returns
    -------
    Separation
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
    detector = Detector.checked(
        recording, threads, false_alarms=_WEAK, band=band, dead_time=dead_time, max_delay=max_delay
    )
    bouts: list[Bout] = []
    rest: list[Unclaimed] = []
    numbers = itertools.count()
    for sound, start, share in recording.stages(progress):
        candidates = detector.search(sound, stage(share, 0, _DETECTING))
        seconds = sound.frames / sound.fs
        plain = np.r_[-1.0, candidates.times[candidates.surprise >= -np.log(FALSE_ALARMS)]]
        for begin, end in _pages(seconds):
            page = _read_page(detector, sound, candidates, begin, end, stage(share, _DETECTING, 1))
            times = page.candidates.times
            kept = (times >= begin) & ((times < end) | (end == seconds))
            bouts += [_bout(page, animal, kept, start, len(rest), numbers) for animal in page.animals]
            shown = kept & ~page.owned & (plain[nearest(plain, times)] == times)
            origins = np.where(page.echo_of < 0, np.nan, start + times[page.echo_of])
            rest.append(Unclaimed(page.candidates[shown].later(start), origins[shown]))

    sources = link(bouts, n_sources)
    if n_sources is not None and len(sources) < n_sources:
        warnings.warn(f"n_sources is {n_sources}, but only {len(sources)} could be heard", stacklevel=2)
    settings: dict[str, object] = {"n_sources": n_sources, "band": band and [float(edge) for edge in band]}
    settings |= {"dead_time": dead_time and float(dead_time), "max_delay": float(max_delay)}
    result = separation(sources, bouts, rest, len(detector.channels) > 1, settings)
    if progress is not None:
        progress(1.0)
    return result


def _pages(seconds: float) -> Iterator[tuple[float, float]]:
    return itertools.pairwise(np.linspace(0, seconds, max(int(np.ceil(seconds / _PAGE)), 1) + 1).tolist())


def _read_page(
    detector: Detector, sound: Sound, candidates: Candidates, begin: float, end: float, progress: Progress | None
) -> Page:
    seconds = sound.frames / sound.fs
    span = max(begin - _OVERLAP, 0.0), min(end + _OVERLAP, seconds)

    def check() -> None:
        if progress is not None:
            progress(begin / seconds)

    first, last = np.searchsorted(candidates.times, span[0]), np.searchsorted(candidates.times, span[1], "right")
    page = Page(candidates[first:last], span, check)
    page.find_animals(detector.recording.seconds / _PAGE)
    for _ in range(_LOOKS):
        heard, before = [(page.candidates[animal.clicks], animal.period) for animal in page.animals], page
        faint = [(clicks, period) for clicks, period in heard if np.quantile(clicks.surprise, 0.1) < _LOUD]
        if not faint:
            break
        page = Page(look_again(detector, sound, candidates[first:last], span, faint), span, check)
        for (clicks, _), animal in zip(heard, before.animals, strict=True):
            page.find_again(clicks.times, animal.model)
        if page.owned.sum() < 1.25 * before.owned.sum():
            break  # More examples would teach little more.
    page.adopt_strays()
    return page


def _bout(page: Page, animal: Animal, kept: Mask, start: float, number: int, trains: Iterator[int]) -> Bout:
    own = np.concatenate([train.clicks for train in animal.trains])
    labels = np.concatenate([np.full(len(train.clicks), next(trains)) for train in animal.trains])
    confidence = np.concatenate([train.confidence for train in animal.trains])
    clicks = page.candidates[own]
    clicks.times[:] = start + _on_one_channel(clicks)
    order = np.argsort(clicks.times)
    return Bout(clicks[order], labels[order], confidence[order], kept[own][order], animal.period, number)


def _on_one_channel(clicks: Candidates) -> Floats:
    """When an animal's clicks reached the channel that heard most of them, even if it missed them."""
    times, home = clicks.times.copy(), np.bincount(clicks.channels).argmax()
    for channel in np.unique(clicks.channels[clicks.channels > home]):
        delays = clicks.features[f"delay_{channel + 1}_ms"]
        known = np.flatnonzero((clicks.channels == home) & ~np.isnan(delays))
        if len(known):
            known, late = known[np.argsort(times[known])], clicks.channels == channel
            near = (nearest(times[known], times[late])[:, None] + np.arange(-2, 3)).clip(0, len(known) - 1)
            times[late] = np.maximum(times[late] - np.median(delays[known][near], axis=1) / 1e3, 0)
    return times
