"""Learn what an animal's clicks sound like, and look again for those that the first search missed."""

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._audio import Sound
from timesep.clicks._candidates import REAL, Candidates, Floats, nearest
from timesep.clicks._detect import Detector

Complexes = NDArray[np.complex128]

_MOST_CLIPS = 96
_CYCLES = 150  # Of its centre frequency, within which a click and its pulses are over.
_MARGIN = 80  # Intervals before an animal's first click, and after its last, that are searched too.
_PEAKS = 12  # Kept for each interval. Most are noise, and show what noise scores.
_TRUSTED = 12.0  # The surprise above which a candidate needs no second opinion.


def look_again(
    detector: Detector,
    sound: Sound,
    page: Candidates,
    span: tuple[float, float],
    animals: list[tuple[Candidates, float]],
) -> Candidates:
    """`page`, judged anew by the voices of these animals (their clicks and interval), and with what else they find."""
    fs, voices, lengths = sound.fs, [], []
    homes = [int(np.bincount(clicks.channels).argmax()) for clicks, _ in animals]
    chosen = [_examples(clicks, home) for (clicks, _), home in zip(animals, homes, strict=True)]
    for (clicks, period), examples, home in zip(animals, chosen, homes, strict=True):
        cycles = _CYCLES / (1e3 * np.median(examples.features["centre_khz"]))
        length = int(np.clip(min(cycles, period / 3) * fs // 32 * 32, 128, _core.longest_clip(fs)))
        starts = np.rint(examples.times * fs).astype(np.int64) - length // 8
        clips = _core.whitened_clips(sound, detector.options, home, starts, length, detector.threads)
        width = float(np.clip(np.median(examples.features["duration_ms"]) * fs / 1e3, 4, length / 8))
        begin, end = np.clip(clicks.times[[0, -1]] + np.array([-1, 1]) * _MARGIN * period, *span) * fs
        pulse, colour, profile, band = _learn(clips.astype(np.float64), length // 8, width)
        lengths.append(length / fs)
        voices.append(
            _core.Voice(
                channel=home,
                band=(band[0] * fs, band[1] * fs),
                pulse=pulse.tolist(),
                colour=colour.tolist(),
                profile=profile.tolist(),
                centre=length // 8,
                begin=int(begin),
                end=int(end),
                rate=_PEAKS / period,
            )
        )
    for table, seconds in zip(_core.listen(sound, detector.options, voices, detector.threads), lengths, strict=True):
        delays = np.full((len(table), len(detector.channels)), np.nan)
        page = _merge(page, Candidates.from_core(table, delays, detector.channels), seconds)
    return page


def _examples(clicks: Candidates, channel: int) -> Candidates:
    own = np.flatnonzero(clicks.channels == channel)
    return clicks[own[np.unique(np.linspace(0, len(own) - 1, _MOST_CLIPS).astype(np.int64))]]


def _learn(clips: Floats, centre: int, width: float) -> tuple[Floats, Floats, Floats, tuple[float, float]]:
    """The parts of a `_core.Voice`, from whitened clips whose main pulse, about `width` long, peaks at `centre`.

    A click is taken for a fixed waveform (equation 4.2.3 of the thesis) plus a random one with a fixed spectrum and
    envelope. The score is then, nearly, its log likelihood ratio to noise.
    """
    count, length = clips.shape
    since = np.arange(length) - centre
    gate = np.clip(np.minimum(since / width + 1.0, 1.75 - since / width) * 2, 0, 1)
    # One loud example must not outvote the rest.
    energy = np.sum((clips * gate) ** 2, axis=1) + 1e-9
    clips = clips * np.sqrt(np.minimum(1, 3 * np.median(energy) / energy))[:, None]
    excess = _smooth(np.mean(np.abs(np.fft.rfft(clips * gate)) ** 2, axis=0) / (gate @ gate), length / width / 4) - 1
    excess = np.maximum(excess - min(2 / np.sqrt(count), excess.max() / 2), 0)
    share = excess / (1 + excess) if excess.any() else np.ones_like(excess)
    share /= share.max()
    inside = np.flatnonzero(share > 0.05)

    spectra = _aligned(np.fft.rfft(clips), share, gate, int(width))
    heard = np.fft.ifft(spectra * np.sqrt(share), length)
    noise, density = share.sum() / length, share.sum() ** 2 / (share @ share) / length
    repeated = _smooth(np.abs(heard.mean(axis=0)) ** 2, 2 / density) / noise
    varied = _smooth(heard.var(axis=0), 2 / density) / noise - 1
    varied = np.where(varied + repeated > 3 / np.sqrt(2 * count), np.maximum(varied, 0.3 * repeated), 0)
    waveform = np.fft.irfft(spectra.mean(axis=0) * np.minimum(4 * share, 1), length)
    waveform *= np.clip(1 - 2 * (1 + varied) / (count * repeated + 1e-12), 0, 1)
    pulse = waveform / (1 + varied)
    colour = np.roll(np.fft.irfft(np.sqrt(share), length), length // 2) * np.hanning(length)
    band = max(inside[0] - 1, 0) / length, min(inside[-1] + 2, length // 2) / length
    return (
        pulse / np.sqrt(2 + pulse @ waveform),
        colour / np.sqrt(2 * colour @ colour),
        density * varied / (1 + varied),
        band,
    )


def _aligned(spectra: Complexes, share: Floats, gate: Floats, reach: int) -> Complexes:
    """Each spectrum shifted in time, by up to `reach`, and in phase, to match the mean of the others."""
    length = len(gate)
    lags = np.arange(-reach, reach + 1)
    turns = np.exp(2j * np.pi * np.outer(lags, np.arange(len(share))) / length)

    def pulses(some: Complexes) -> Complexes:
        return np.asarray(np.fft.fft(np.fft.ifft(some * share, length) * gate)[..., : len(share)])

    first = pulses(spectra)
    strongest = np.argsort(-np.sum(np.abs(first) ** 2, axis=1))[:8]
    likeness = [np.abs((spectra[strongest] * first[n].conj()) @ turns.T).max(axis=1).sum() for n in strongest]
    reference = first[strongest[np.argmax(likeness / (np.linalg.norm(first[strongest], axis=1) + 1e-9))]]
    for _ in range(3):
        matches = (spectra * reference.conj()) @ turns.T
        best = np.abs(matches).argmax(axis=1)
        moved = spectra * turns[best] * np.exp(-1j * np.angle(matches[np.arange(len(best)), best]))[:, None]
        moved *= np.exp(-2j * np.pi * np.arange(len(share)) * np.median(lags[best]) / length)
        reference = pulses(moved.mean(axis=0))
    return np.asarray(moved)


def _smooth(values: Floats, width: float) -> Floats:
    window = np.hanning(2 * int(np.clip(width, 1, len(values) // 4)) + 3)[1:-1]
    return np.convolve(np.pad(values, len(window) // 2, "edge"), window / window.sum(), "valid")


def _merge(page: Candidates, peaks: Candidates, length: float) -> Candidates:
    """`page` with the `peaks` of a voice, whose scores stand in for their surprise; a click lasts `length`."""
    real = np.r_[-np.inf, page.times[page.surprise > REAL], np.inf]
    after = np.searchsorted(real, peaks.times)
    alone = np.minimum(real[after] - peaks.times, peaks.times - real[after - 1]) > length
    scores = np.sort(peaks.surprise[alone])[::-1]
    if len(scores) < 16 or scores[len(scores) // 5] <= scores[len(scores) * 3 // 4]:
        return page
    # Rarer scores of noise are unknown, so the tail is carried on from the common ones. It really falls faster.
    ranks = np.array([len(scores) // 5, len(scores) * 3 // 4])
    slope = np.log(ranks[1] / ranks[0]) / (scores[ranks[0]] - scores[ranks[1]])
    surprise = (peaks.surprise - scores[ranks[0]]) * slope - np.log(ranks[0] / np.ptp(peaks.times))

    match = nearest(page.times, peaks.times)
    same = (np.abs(page.times[match] - peaks.times) < length / 6) & (page.channels[match] == peaks.channels)
    revised = page.surprise.copy()
    old = revised[match[same]]
    revised[match[same]] = np.where(old < _TRUSTED, np.maximum(surprise[same], old - 2), old)
    fresh = alone & ~same & (surprise > -1.5)
    parts = [Candidates(page.times, revised, page.channels, page.features)]
    merged = Candidates.joined([*parts, Candidates(peaks.times, surprise, peaks.channels, peaks.features)[fresh]])
    return merged[np.argsort(merged.times, kind="stable")]
