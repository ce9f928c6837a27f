"""Waveform with timing, for steady sources: chapters 4 and 6 of Young, *Timing based source separation*."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, stage, whole_number
from timesep._recording import Audio, as_recording
from timesep._source import Source
from timesep.clicks._candidates import Floats, Indices
from timesep.clicks._detect import Detector, number
from timesep.timing import separate
from timesep.timing._separate import as_steady

_METHODS = ("batch", "online", "shape")
_ROUNDS = 50
_QUIET_CLIPS = 64
_MOST_SAMPLES = 100_000_000
_WEAK = 10.0  # Candidates a second that noise gives.


@dataclass(frozen=True, slots=True, eq=False)
class Shapes:
    """Clicks, their sources, and the waveform of each."""

    times: Floats
    labels: Indices
    """The place of each click's source in `sources`."""
    sources: tuple[Source, ...]
    """The rhythms, as given or as estimated."""
    templates: NDArray[np.float32]
    """The mean click of each source in the whitened sound, shape (sources, samples)."""
    noise: float
    """The variance of the whitened sound between the clicks."""
    score: float
    """Equation 6.3.5, less its value for noise alone."""


def separate_shapes(
    audio: Audio,
    fs: float | None,
    times: ArrayLike,
    *,
    n_sources: int | None = None,
    sources: Sequence[Source] | None = None,
    method: str = "batch",
    length: float | None = None,
    slack: float = 5e-4,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Shapes:
    """Label known clicks by their waveforms and their timing, for sources that keep both.

    Parameters
    ----------
    audio, fs
        As for `detect`. The first live channel is used.
    times : array_like
        The clicks, in seconds.
    n_sources : int, optional
        The number of sources, whose rhythms are then estimated as in section 6.3.1; or give
    sources : sequence of Source, optional
        the rhythms themselves.
    method : {"batch", "online", "shape"}
        Algorithm 6.1, Algorithm 6.2, or the latter without timing.
    length : float, optional
        Seconds in a click, of which an eighth come before its time. The default, about 0.02, is the longest.
    slack : float
        Seconds by which a time may be off.
    """
    if method not in _METHODS:
        raise ValueError(f"method is {method!r}; choose from {', '.join(_METHODS)}")
    if (sources is None) == (n_sources is None):
        raise ValueError("give either n_sources or sources")
    clock = read_clock(times)
    if clock.given.dtype.kind in "mM":
        raise ValueError("times are dates; give seconds from the start of the recording")
    clips = _Clips.cut(_detector(audio, fs, threads, None), clock.origin + clock.offsets, length, slack, progress)
    known = sources is not None
    if sources is None:
        sources = [Source(1.0, 1.0)] * whole_number(n_sources, "n_sources", 1, _core.MOST_SOURCES)
    best = clips.label(sources, timing=known and method == "online")
    if method == "shape":
        best = best if known else replace(best, sources=_rhythms(best))
    elif not (known and method == "online"):
        starts = [best if known else replace(best, sources=_rhythms(best))]
        if known:  # Shape alone does not say which waveform has which rhythm, but timing alone does.
            starts = [clips.label(sources, templates=np.zeros_like(best.templates)), clips.label(sources)]
        elif 2 * len(sources) < len(clips.times):  # In deep noise, timing makes the better start.
            found = separate(clips.times, n_sources=len(sources), model="steady", threads=threads).sources
            starts += [clips.label(found, templates=np.zeros_like(best.templates))] * (len(found) == len(sources))
        best = max((_alternate(clips, start, method == "batch", known) for start in starts), key=lambda s: s.score)
    return replace(best, times=clock.unsort(clips.times), labels=clock.unsort(best.labels))


def follow_clicks(
    audio: Audio,
    fs: float | None,
    sources: Sequence[Source],
    *,
    template: str = "mean",
    width: int = 64,
    length: float | None = None,
    slack: float = 5e-4,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Shapes:
    """Detect the clicks of sources whose rhythms are known: each is sought where it is due, and must match the last.

    Algorithm 4.1 is one source with ``template="last"``. The greedy method of section 4.2.1 is ``width=1``.
    Both are run on the peaks of the short-time energy, rather than on every sample.

    Parameters
    ----------
    audio, fs, length, slack
        As for `separate_shapes`.
    template : {"mean", "last"}
        What a source's next click is compared with: the mean of its clicks so far, or the last one.
    width : int
        The most paths that the search keeps.
    """
    if template not in ("mean", "last"):
        raise ValueError(f"template is {template!r}; choose from mean, last")
    detector = _detector(audio, fs, threads, 0.02 if length is None else length)
    peaks = detector.search(detector.recording.sounds[0], stage(progress, 0, 0.4))
    clips = _Clips.cut(detector, peaks.times + peaks.crests, length, slack, stage(progress, 0.4, 1))
    found = clips.label(sources, last=template == "last", detect=True, width=whole_number(width, "width", 1, 10_000))
    return replace(found, times=found.times[found.labels >= 0], labels=found.labels[found.labels >= 0])


def _detector(audio: Audio, fs: float | None, threads: int | None, dead_time: float | None) -> Detector:
    recording = as_recording(audio, fs)
    if len(recording.sounds) > 1:
        raise ValueError(f"the recording has {len(recording.sounds) - 1} gaps; give one unbroken stretch of it")
    return Detector.checked(recording, threads, most_channels=1, false_alarms=_WEAK, dead_time=dead_time, max_delay=0.0)


@dataclass(frozen=True, slots=True, eq=False)
class _Clips:
    times: Floats
    samples: NDArray[np.float32]
    slack: int
    noise: float
    progress: Progress | None

    @classmethod
    def cut(
        cls, detector: Detector, times: Floats, length: float | None, slack: float, progress: Progress | None
    ) -> "_Clips":
        sound = detector.recording.sounds[0]
        longest, seconds = _core.longest_clip(sound.fs) / sound.fs, sound.frames / sound.fs
        if not 0 <= number(slack, "slack") < longest / 4:
            raise ValueError(f"slack is {slack!r}; give seconds, from 0 to {longest / 4:.3g}")
        spare = int(slack * sound.fs)
        longest -= 2 * spare / sound.fs
        if length is not None and not 2 / sound.fs <= number(length, "length") <= longest:
            raise ValueError(f"length is {length!r}; give seconds, from two samples to {longest:.3g}")
        size = round((length or longest) * sound.fs)
        if len(times) and not (times[0] >= 0 and times[-1] < seconds):
            raise ValueError(f"times run from {times[0]:g} to {times[-1]:g}, but the sound from 0 to {seconds:g} s")
        if len(times) * size > _MOST_SAMPLES:
            raise ValueError(f"{len(times):,} clicks are too many; give up to {_MOST_SAMPLES // size:,} at a time")
        # The noise is measured in the middle of the longest gaps (section 6.3.1).
        edges = np.r_[0, times, seconds]
        gaps = np.argsort(-np.diff(edges))[: _QUIET_CLIPS * bool(len(times))]
        middles = np.rint(np.r_[times, (edges[gaps] + edges[gaps + 1]) / 2] * sound.fs).astype(np.int64)
        starts, control = middles - size // 8 - spare, (detector.threads, stage(progress, 0, 0.5))
        clips = _core.whitened_clips(sound, detector.options, detector.channels[0], starts, size + 2 * spare, *control)
        noise = float(np.median(clips[len(times) :].var(axis=1))) if len(times) else 1.0
        return cls(times, clips[: len(times)], spare, max(noise, 1e-3), stage(progress, 0.5, 0.5))

    def label(self, sources: Sequence[Source], **settings: Any) -> Shapes:
        """`settings` are those of `_core.label_shapes`."""
        usual = {"timing": True, "templates": None, "last": False, "detect": False, "width": 64}
        settings = usual | settings | {"slack": self.slack, "noise": self.noise, "progress": self.progress}
        rhythms = as_steady(sources, known=True)
        labels, means, score = _core.label_shapes(self.times, self.samples, sources=rhythms, **settings)
        return Shapes(self.times, labels, tuple(sources), means, self.noise, score)


def _alternate(clips: _Clips, start: Shapes, batch: bool, known: bool) -> Shapes:
    """Label and estimate in turn until nothing changes, and keep the best."""
    tried, last = [], start
    for _ in range(_ROUNDS):
        tried.append(clips.label(last.sources, templates=last.templates if batch else None))
        if len(tried) > 1 and any(np.array_equal(tried[-1].labels, other.labels) for other in tried[:-1]):
            break
        last = tried[-1] if known else replace(tried[-1], sources=_rhythms(tried[-1]))
    return max(tried, key=lambda shapes: shapes.score)


def _rhythms(shapes: Shapes) -> tuple[Source, ...]:
    """The mean and deviation of each source's intervals; one with too few clicks keeps what it had."""
    rhythms = []
    for label, source in enumerate(shapes.sources):
        gaps = np.diff(shapes.times[shapes.labels == label])
        if len(gaps) > 1 and gaps.any():
            source = Source(float(gaps.mean()), float(max(gaps.std(), 1e-3 * gaps.mean())), count=len(gaps) + 1)
        rhythms.append(source)
    return tuple(rhythms)
