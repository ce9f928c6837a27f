"""From a recording of any length to one recording for each singer, in two passes over its blocks."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep._audio import ArraySound, as_audio, as_rate
from timesep._control import Progress, core_threads, stage, whole_number
from timesep._recording import Audio, Recording, as_recording
from timesep.song._block import Block, working_rate
from timesep.song._channels import WHY_TWO, choose_channels
from timesep.song._paper import ZhangWhite
from timesep.song._recorders import are_recorders, side_by_side
from timesep.song._scan import SHORTEST, Plan, Scanner
from timesep.song._search import MOST_AT_ONCE
from timesep.song._span import Samples, Span, cut
from timesep.song._splice import Splicer

Method: TypeAlias = Literal["auto", "zhang-white"] | ZhangWhite

HIGHEST_RATE = 1e6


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
    heard. They include `offsets`. NaN for a channel that was left out."""
    offsets: NDArray[np.float64]
    """Shape (channels): seconds by which each channel's clock was ahead of the first usable one's when song was first
    heard. Sound cannot tell this from the middle of the singers' delays, so under 0.25 s it is given as 0."""
    clock_ppm: NDArray[np.float64]
    """Shape (channels): millionths by which each clock gains on that one, taken as the singers' median drift."""

    @property
    def n_sources(self) -> int:
        return len(self.images)


@dataclass(frozen=True, slots=True, eq=False)
class Chorus:
    """The singers of a recording, found but not yet rendered. It keeps up to 25 MB an hour for three singers."""

    fs: float
    frames: int
    channels: int
    delays: NDArray[np.float64]
    offsets: NDArray[np.float64]
    clock_ppm: NDArray[np.float64]
    """These three are as in `Unmixing`."""
    _plans: list[Plan] = field(repr=False)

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
        splicer = Splicer(self.n_sources, write)
        for plan, report in zip(self._plans, _stages([plan.span for plan in self._plans], progress), strict=True):
            splicer.add(plan.span, self._render_block(plan, sums, workers, report))
            report(1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(10 * np.log10(sums[0] / sums[1]))

    def _render_block(
        self, plan: Plan, sums: NDArray[np.float64], workers: int, progress: Progress
    ) -> dict[int, Samples]:
        """The image, as (used channels, samples), of each singer that is heard. Adds to their energy and error."""
        if plan.model is None:
            return {}
        block = Block(plan.span.read(), self.fs, working_rate(self.fs, plan.model.rate), workers)
        block.keep(list(plan.agreeing))
        outputs = sorted(set(plan.outputs))
        groups = [[k for k, own in enumerate(plan.outputs) if own == output] for output in outputs]
        rendered = plan.model.render(block, groups, progress)
        weight = np.mean(block.gains.astype(np.float64) ** 2)
        sums[:, outputs] += weight * np.array([rendered.energy, rendered.error])
        return {output: block.restore(image) for output, image in zip(outputs, rendered.images, strict=True)}


def find_singers(
    audio: "Audio | Sequence[Audio]",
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
    recording = _as_recording(audio, fs)
    rate, channels = recording.fs, recording.sounds[0].channels
    used = choose_channels(recording.sounds)
    spans = [span for pair in zip(recording.sounds, recording.starts, strict=True) for span in cut(*pair, used)]
    scanner = Scanner(len(used), count, paper, workers)
    for span, report in zip(spans, _stages(spans, progress), strict=True):
        scanner.add(span, len(spans) == 1, report)
        report(1.0)
    homes, lags = scanner.roster.close(merge=count is None)
    _report(scanner.faults, len(lags), count)

    def by_channel(values: Any) -> NDArray[np.float64]:
        row = np.full(channels, np.nan)
        row[used] = values[: len(used)]
        return np.asarray(row - row[np.isnan(row).argmin()])

    delays = np.array([by_channel(np.r_[0, lag]) for lag in lags]).reshape(-1, channels)
    order = np.lexsort(np.nan_to_num(delays).T[::-1])
    places = np.argsort(order)
    plans = [plan._replace(outputs=[int(places[homes[number]]) for number in plan.outputs]) for plan in scanner.plans]
    shifts = next((plan for plan in plans if plan.model), plans[0]).span.shifts
    clocks = by_channel(np.divide(shifts, rate)), by_channel(scanner.roster.clock_rates() * 1e6)
    return Chorus(rate, sum(sound.frames for sound in recording.sounds), channels, delays[order], *clocks, plans)


def unmix(
    audio: "Audio | Sequence[Audio]",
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
        At least 5 s of 2 to 16 channels, whose clocks may differ by a minute. A list of paths or timelines is one
        for each recorder, and their channels are put side by side.
        Dead and copied channels are left out, with a warning.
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

    Raises
    ------
    ValueError
        If there is song but none of it can be unmixed; the message says why.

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
    return Unmixing(whole[0], whole[1], chorus.fs, quality, chorus.delays, chorus.offsets, chorus.clock_ppm)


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


def _report(faults: Counter[str], singers: int, count: int | None) -> None:
    reasons = "; ".join(f"for {seconds} s, {reason}" for reason, seconds in faults.items())
    if faults and not singers:
        raise ValueError(f"there is song, but it cannot be unmixed: {reasons}; {WHY_TWO}")
    if faults:
        warnings.warn(f"some song is left in the residual: {reasons}", stacklevel=3)
    if count and singers < count:
        warnings.warn(f"n_sources is {count}, but the number of singers heard is {singers}", stacklevel=3)


def _stages(spans: list[Span], progress: Progress | None) -> Iterator[Progress]:
    shares = np.cumsum([0, *(span.stop - span.start for span in spans)])
    return (stage(progress, *pair) or _ignore for pair in pairwise((shares / shares[-1]).tolist()))


def _as_recording(audio: Any, fs: float | None) -> Recording:
    if are_recorders(audio):
        recording = side_by_side(audio, fs)
    elif isinstance(audio, np.ndarray | list | tuple) and (array := as_audio(audio)).dtype.kind != "f":
        floats = array.astype(np.result_type(array, np.float32))  # Keeps its units.
        recording = as_recording(ArraySound(floats, as_rate(fs)), None)
    else:
        recording = as_recording(audio, fs)
    rate, channels = recording.fs, recording.sounds[0].channels
    longest = max(sound.frames for sound in recording.sounds)
    if channels == 1:
        raise ValueError(f"the audio has one channel; {WHY_TWO}")
    if 0 < longest < channels:
        raise ValueError(f"the audio has shape {(longest, channels)}; give (samples, channels): audio.T")
    if longest < SHORTEST * rate:
        raise ValueError(f"the audio lasts {longest / rate:.3g} s, too short to separate; give {SHORTEST:g} s or more")
    if rate > HIGHEST_RATE:
        raise ValueError(f"fs is {rate:g} Hz; the limit is {HIGHEST_RATE:g}, so resample it")
    if brief := sum(0 < sound.frames < SHORTEST * rate for sound in recording.sounds):
        warnings.warn(f"stretches shorter than {SHORTEST:g} s are left in the residual: {brief} of them", stacklevel=3)
    return recording
