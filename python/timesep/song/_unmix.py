"""From a recording of any length to one recording for each singer, in two passes over its blocks."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._audio import ArraySound, Sound, as_audio, as_rate, read_blocks, require_finite, usable_channels
from timesep._control import Progress, core_threads, stage, whole_number
from timesep.io._recording import Audio, as_recording
from timesep.song._block import SEARCH_RATE, Block, working_rate
from timesep.song._method import Found, Model
from timesep.song._paper import ZhangWhite, cluster_bins
from timesep.song._roster import Roster
from timesep.song._search import MOST_AT_ONCE, frame_for, search

Samples: TypeAlias = NDArray[np.floating[Any]]
Method: TypeAlias = Literal["auto", "zhang-white"] | ZhangWhite

SHORTEST = 5.0
"""Seconds. A shorter stretch holds too few frames to learn a singer's place from."""
MOST_SINGERS = 32
"""In a whole recording, as singers come and go."""
HIGHEST_RATE = 1e6
_BLOCK = 36.0  # Most seconds in a block: enough for each singer to repeat its units, and short against drift.
_MARGIN = 2.0  # Seconds that a block reaches into its neighbours. They cross-fade over the inner half of that.
_PIECE = 1 << 16
_WHY_TWO = "singers are told apart by how their sound differs between hydrophones, so two or more are needed"


@dataclass(frozen=True, slots=True, eq=False)
class Unmixing:
    """Singers and a residual that add up to the input. Singers are in the order of their `delays`."""

    images: Samples
    """Shape (sources, samples, channels): each singer as each hydrophone heard it."""
    residual: Samples
    """Shape (samples, channels): noise, and any channel that was left out."""
    fs: float
    quality_db: NDArray[np.float64]
    """Each singer's signal to distortion ratio, as estimated without the truth. NaN for the paper's method."""
    delays: NDArray[np.float64]
    """Shape (sources, channels): seconds by which each channel lagged the first usable one when the singer was first
    heard. NaN for a channel that was left out."""

    @property
    def n_sources(self) -> int:
        return len(self.images)


class _Span(NamedTuple):
    """A block: frames `start` to `stop` of a sound, and `first` to `last` with its margins."""

    sound: Sound
    start: int
    stop: int
    first: int
    last: int
    time: float

    def read(self) -> Samples:
        samples = self.sound.read(self.first, self.last)
        require_finite(samples, self.first)
        return samples.astype(np.float64 if samples.itemsize > 4 else np.float32, copy=False)


class _Plan(NamedTuple):
    span: _Span
    model: Model | None
    outputs: list[int]
    """The output of each of the model's classes."""


@dataclass(frozen=True, slots=True, eq=False)
class Chorus:
    """The singers of a recording, found but not yet rendered. It keeps about 25 MB an hour for three singers."""

    fs: float
    frames: int
    channels: int
    delays: NDArray[np.float64]
    """As in `Unmixing`."""
    _used: list[int] = field(repr=False)
    _plans: list[_Plan] = field(repr=False)

    @property
    def n_sources(self) -> int:
        return len(self.delays)

    def render(
        self,
        write: Callable[[Samples, Samples], object],
        *,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> NDArray[np.float64]:
        """Read the recording again, and call `write(images, residual)` with one short piece after another.

        The pieces are laid out as in `Unmixing`. Gaps between files are closed up. Returns `quality_db`.
        """
        workers, sums = core_threads(threads), np.zeros((2, self.n_sources))
        fade = round(_MARGIN * self.fs / 2)
        rise = np.sin(np.pi / 2 * (np.arange(2 * fade, dtype=np.float32) + 0.5) / (2 * fade)) ** 2
        tails: dict[int, Samples] = {}
        for plan, report in zip(self._plans, _stages([plan.span for plan in self._plans], progress), strict=True):
            span, samples = plan.span, plan.span.read()
            images = self._render_block(plan, samples, sums, workers, report)
            begin = span.start - span.first - fade * (span.start > 0)
            end = span.stop - span.first - fade * (span.stop < span.sound.frames)
            for output in images.keys() | tails.keys() if span.start > 0 else ():
                image = images.setdefault(output, np.zeros((len(self._used), len(samples)), samples.dtype))
                image[:, begin : begin + 2 * fade] *= rise
                image[:, begin : begin + 2 * fade] += tails.get(output, 0)
            for first in range(begin, end, _PIECE):
                mixture = samples[first : min(first + _PIECE, end)]
                piece = np.zeros((self.n_sources, *mixture.shape), samples.dtype)
                for output, image in images.items():
                    for row, channel in zip(image, self._used, strict=True):
                        piece[output, :, channel] = row[first : first + len(mixture)]
                write(piece, mixture - piece.sum(axis=0))
            more = span.stop < span.sound.frames
            heard = set(plan.outputs) if more else set()
            tails = {output: images[output][:, end : end + 2 * fade] * rise[::-1] for output in heard}
            images.clear()
            report(1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(10 * np.log10(sums[0] / sums[1]))

    def _render_block(
        self, plan: _Plan, samples: Samples, sums: NDArray[np.float64], workers: int, progress: Progress
    ) -> dict[int, Samples]:
        """The image, as (used channels, samples), of each singer that is heard. Adds to their energy and error."""
        if plan.model is None:
            return {}
        block = Block(samples, self._used, self.fs, working_rate(self.fs, plan.model.rate), workers)
        outputs = sorted(set(plan.outputs))
        groups = [[k for k, own in enumerate(plan.outputs) if own == output] for output in outputs]
        rendered = plan.model.render(block, groups, progress)
        weight = np.mean(block.gains.astype(np.float64) ** 2)
        sums[:, outputs] += weight * np.array([rendered.energy, rendered.error])
        return {output: block.restore(image) for output, image in zip(outputs, rendered.images, strict=True)}


def find_singers(
    audio: Audio,
    fs: float | None = None,
    n_sources: int | None = None,
    *,
    method: Method = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Chorus:
    """The first half of `unmix`, which takes the same arguments, for recordings whose images do not fit in memory.

    Call `render` on the result to get the images piece by piece.
    """
    count = None if n_sources is None else whole_number(n_sources, "n_sources", 1, MOST_AT_ONCE)
    paper, workers = _as_paper(method, count), core_threads(threads)
    if isinstance(audio, np.ndarray | list | tuple) and (array := as_audio(audio)).dtype.kind != "f":
        audio, fs = ArraySound(array.astype(np.result_type(array, np.float32)), as_rate(fs)), None  # Keep its units.
    recording = as_recording(audio, fs)
    rate, channels = recording.fs, recording.sounds[0].channels
    spans = [span for pair in zip(recording.sounds, recording.starts, strict=True) for span in _cut(*pair)]
    used = _check(recording.sounds, spans)

    roster = Roster(count or MOST_SINGERS)
    plans = []
    for span, report in zip(spans, _stages(spans, progress), strict=True):
        samples, found = span.read(), None
        if used and len(samples) >= SHORTEST * rate:
            block = Block(samples, used, rate, working_rate(rate, SEARCH_RATE), workers)
            found = _find(block, count, len(spans) == 1, paper, report)
        plans.append(_Plan(span, found.model, roster.add(found, span.time)) if found else _Plan(span, None, []))
        report(1.0)

    homes, lags = roster.close(merge=count is None)
    delays = np.full((len(lags), channels), np.nan)
    for row, lag in zip(delays, lags, strict=True):
        row[used] = np.r_[0, lag]
        row -= row[min(used)]
    order = np.lexsort(np.nan_to_num(delays).T[::-1])
    places = np.argsort(order)
    plans = [plan._replace(outputs=[int(places[homes[number]]) for number in plan.outputs]) for plan in plans]
    if count and len(delays) < count:
        warnings.warn(f"n_sources is {count}, but the number of singers heard is {len(delays)}", stacklevel=2)
    return Chorus(rate, sum(sound.frames for sound in recording.sounds), channels, delays[order], used, plans)


def unmix(
    audio: Audio,
    fs: float | None = None,
    n_sources: int | None = None,
    *,
    method: Method = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Unmixing:
    """Count the singers in a recording from two or more hydrophones, and give each a recording of its own.

    Parameters
    ----------
    audio : array_like of shape (samples, channels), path, or the result of `io.read_timeline`
        At least 5 s of 2 to 16 channels. Dead and copied channels are left out, with a warning.
    fs : float, optional
        The sample rate in Hz; needed for an array.
    n_sources : int, optional
        The number of singers, up to 8; it may pass the number of channels. By default they are counted.
        Silence and noise give no singers either way.
    method : {"auto", "zhang-white"} or ZhangWhite
        The paper's method is there for comparison, and needs `n_sources`.
    threads : int, optional
        Every core by default. The result does not depend on it.
    progress : callable, optional
        Called now and then with the share that is done.

    Examples
    --------
    >>> import timesep
    >>> scene = timesep.simulate.song(2, 20.0, seed=1)
    >>> unmix(scene.audio, scene.fs).images.shape
    (2, 160000, 2)
    """
    chorus = find_singers(audio, fs, n_sources, method=method, threads=threads, progress=stage(progress, 0, 0.6))
    whole: list[Samples] = []
    done = 0

    def keep(images: Samples, residual: Samples) -> None:
        nonlocal done
        if not whole:
            whole.extend(np.empty((*p.shape[:-2], chorus.frames, chorus.channels), p.dtype) for p in (images, residual))
        whole[0][:, done : done + len(residual)], whole[1][done : done + len(residual)] = images, residual
        done += len(residual)

    quality = chorus.render(keep, threads=threads, progress=stage(progress, 0.6, 1))
    return Unmixing(whole[0], whole[1], chorus.fs, quality, chorus.delays)


def _ignore(share: float) -> None:
    pass


def _as_paper(method: object, count: int | None) -> ZhangWhite | None:
    if not isinstance(method, ZhangWhite) and not (isinstance(method, str) and method in ("auto", "zhang-white")):
        raise ValueError(f"method is {method!r}; give 'auto', 'zhang-white' or a song.ZhangWhite")
    if method == "auto":
        return None
    if count is None:
        raise ValueError("the paper's method cannot count singers; give their number, or use the default method")
    return method if isinstance(method, ZhangWhite) else ZhangWhite()


def _find(block: Block, count: int | None, alone: bool, paper: ZhangWhite | None, progress: Progress) -> Found | None:
    """In one block of many, a singer that the caller counted may be silent."""
    if paper and count:
        return cluster_bins(block, count, paper, progress) if frame_for(block) else None
    return search(block, count if count and alone else 0, count or MOST_AT_ONCE, progress)


def _cut(sound: Sound, start: float) -> Iterator[_Span]:
    edges = np.linspace(0, sound.frames, int(np.ceil(sound.frames / sound.fs / _BLOCK)) + 1).round().astype(int)
    margin = round(_MARGIN * sound.fs)
    for first, last in pairwise(edges.tolist()):
        middle = start + (first + last) / 2 / sound.fs
        yield _Span(sound, first, last, max(first - margin, 0), min(last + margin, sound.frames), middle)


def _stages(spans: list[_Span], progress: Progress | None) -> Iterator[Progress]:
    shares = np.cumsum([0, *(span.stop - span.start for span in spans)])
    return (stage(progress, *pair) or _ignore for pair in pairwise((shares / shares[-1]).tolist()))


def _check(sounds: tuple[Sound, ...], spans: list[_Span]) -> list[int]:
    """The usable channels, in an order that depends on their sound alone. Empty for silence."""
    fs, channels, longest = sounds[0].fs, sounds[0].channels, max(sound.frames for sound in sounds)
    if channels == 1:
        raise ValueError(f"the audio has one channel; {_WHY_TWO}")
    if 0 < longest < channels:
        raise ValueError(f"the audio has shape {(longest, channels)}; give (samples, channels): audio.T")
    if longest < SHORTEST * fs:
        raise ValueError(f"the audio lasts {longest / fs:.3g} s, too short to separate; give {SHORTEST:g} s or more")
    if fs > HIGHEST_RATE:
        raise ValueError(f"fs is {fs:g} Hz; the limit is {HIGHEST_RATE:g}, so resample it")
    used = usable_channels((block for sound in sounds for block in read_blocks(sound)), channels)
    if len(used) == 1:
        raise ValueError(f"only channel {used[0] + 1} is neither dead nor a copy; {_WHY_TWO}")
    if len(used) > _core.SONG_MOST_CHANNELS:
        raise ValueError(f"the audio has {len(used)} live channels; choose at most {_core.SONG_MOST_CHANNELS} of them")
    if brief := sum(0 < sound.frames < SHORTEST * fs for sound in sounds):
        warnings.warn(f"stretches shorter than {SHORTEST:g} s are left in the residual: {brief} of them", stacklevel=3)
    for span in spans if used else ():
        samples = span.read()
        peakiness = [_peakiness(samples[:, channel]) for channel in used]
        if any(peakiness):
            return [used[place] for place in np.argsort(peakiness, kind="stable")[::-1]]
    return used


def _peakiness(samples: Samples) -> float:
    """The same at any gain, and higher where song stands further out of the noise."""
    steps = np.abs(np.diff(samples))
    mean = steps.mean(dtype=np.float64) if len(steps) else 0.0
    return float(np.mean(np.square(steps / mean))) if mean else 0.0
