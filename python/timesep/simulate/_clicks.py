"""Recordings of clicking animals, with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from timesep._audio import MOST_CHANNELS, as_rate
from timesep._control import whole_number

_MOST_SAMPLES = 1_000_000_000
# Of an animal that turns, as read off four real sperm whales.
_TURN_CLICKS = (8, 25)  # In one swing of its heading.
_TURN_DB, _TURN_TILT = 5.0, 1.5  # Each way: the level, and the power of frequency by which the spectrum tilts.
_JUMPS, _JUMP, _JUMP_KEPT = 0.05, (0.15, 0.45), 0.5  # Share of intervals that jump, by what log ratio, and what lasts.


@dataclass(frozen=True, slots=True)
class _Species:
    fs: float
    centre: tuple[float, float]  # Hz.
    spread: float  # Deviation of the spectrum, as a share of its centre.
    decay: float  # Seconds in which a pulse falls by 1/e.
    gap: tuple[float, float] | None  # Seconds between pulses.
    interval: tuple[float, float]


_SPECIES = {
    "sperm": _Species(48e3, (5e3, 12e3), 0.35, 5e-4, (3e-3, 7.5e-3), (0.5, 1.4)),
    "beaked": _Species(192e3, (32e3, 46e3), 0.15, 1e-4, None, (0.22, 0.5)),
    "dolphin": _Species(500e3, (45e3, 100e3), 0.35, 1.5e-5, None, (0.04, 0.14)),
    "porpoise": _Species(500e3, (122e3, 138e3), 0.05, 4e-5, None, (0.03, 0.1)),
}


@dataclass(frozen=True, slots=True, eq=False)
class ClickAudio:
    """A simulated recording."""

    audio: NDArray[np.float32]
    """Shape (samples, channels), with a peak of 0.9."""
    fs: float
    times: NDArray[np.float64]
    """When each click starts on the first channel, ascending."""
    labels: NDArray[np.int64]
    """The animal of each click."""
    delays: NDArray[np.float64]
    """Shape (clicks, channels): seconds by which each click comes later than on the first channel."""


def click_audio(
    sources: int | Sequence[ArrayLike] = 2,
    duration: float = 60.0,
    *,
    species: str = "sperm",
    fs: float | None = None,
    channels: int = 1,
    snr_db: float = 32.0,
    likeness: float = 0.7,
    turning: float = 0.0,
    echo: float = 0.0,
    bottom: float = 0.0,
    snaps: float = 0.0,
    whistles: float = 0.0,
    ticks: float = 0.0,
    aperture: float = 0.01,
    seed: int | Generator | None = None,
) -> ClickAudio:
    """Simulate animals that click in a sea whose noise rises towards low frequencies.

    Parameters
    ----------
    sources : int, or a vector of click times for each animal
        Given a number, each animal's interval wanders about a value that is typical of the species.
    duration : float
        In seconds.
    species : {"sperm", "beaked", "dolphin", "porpoise"}
        Sets the clicks' band, length and pulses, and the default `fs`.
    snr_db : float
        A click's energy over the variance that the noise would have if it were white at the click's frequencies.
    likeness : float
        The share of a click's energy whose waveform its animal repeats, from 0 to 1.
    turning : float
        From 0 to 1, which is as awkward as real whales: the level swings, the spectrum glides, the second pulse may
        be the louder, and the interval jumps by up to half.
    echo, bottom : float
        Amplitudes, relative to the click, of the surface echo and of a later one that the sea floor smears.
    snaps, whistles : float
        Snaps of shrimp a second on each channel, and whistles a second.
    ticks : float
        Seconds between the recorder's own ticks, or 0 for none.
    aperture : float
        The longest delay between channels, in seconds.
    """
    if species not in _SPECIES:
        raise ValueError(f"species is {species!r}; give one of {', '.join(_SPECIES)}")
    kind, rng = _SPECIES[species], np.random.default_rng(seed)
    fs, channels = as_rate(kind.fs if fs is None else fs), whole_number(channels, "channels", 1, MOST_CHANNELS)
    if fs < 2.2 * kind.centre[1]:
        raise ValueError(f"fs is {fs:g}; {species} clicks need at least {2.2 * kind.centre[1]:g} Hz")
    if not 0 < duration * fs * channels <= _MOST_SAMPLES:
        raise ValueError(f"duration is {duration!r}; give seconds, above 0 and up to {_MOST_SAMPLES / fs / channels:g}")
    if not (0 <= likeness <= 1 and 0 <= turning <= 1 and abs(snr_db) <= 200):
        raise ValueError("give likeness and turning from 0 to 1, and snr_db within 200")
    if not (min(echo, bottom, snaps, whistles, aperture) >= 0 and (ticks == 0 or ticks >= 1e-3)):
        raise ValueError("give no negative echo, bottom, snaps, whistles or aperture, and ticks of 0.001 s or more")
    if isinstance(sources, Sequence):
        trains = [np.sort(np.asarray(train, np.float64)) for train in sources]
    else:
        trains = [_train(rng, kind, duration, turning) for _ in range(whole_number(sources, "sources", 0, 100))]

    audio = _sea(rng, max(round(duration * fs), 1), channels, fs)
    delays = [np.empty((0, channels))]
    for train in trains:
        bearing = np.cos(rng.uniform(0, np.pi, channels) + rng.normal(0, 2e-3) * train[:, None])
        delays.append(aperture / 2 * (bearing - bearing[:, :1]))
        clicks = _clicks(rng, kind, fs, train, likeness, turning) * 10 ** (snr_db / 20)
        lag = rng.uniform(0.04, 0.2) * np.mean(kind.interval) * (1 + rng.normal(0, 5e-4) * train)
        for channel, delay in zip(audio.T, delays[-1].T, strict=True):
            _add(channel, (train + delay) * fs, clicks)
            if echo:
                _add(channel, (train + delay + lag) * fs, -echo * rng.uniform(0.6, 1.2, (len(train), 1)) * clicks)
        if bottom:
            size, late = 2 * (clicks.shape[1] - 1), rng.uniform(0.3, 1.5) * np.mean(kind.interval)
            smeared = bottom * _unit(clicks * _pulses(rng, len(train), size, 4 * kind.decay * fs, 0.25, 9.0))
            for channel, delay in zip(audio.T, delays[-1].T, strict=True):
                _add(
                    channel,
                    (train + delay + late) * fs,
                    smeared * np.linalg.norm(clicks, axis=1)[:, None] / np.sqrt(size / 2),
                )
    for channel in audio.T:
        count = rng.poisson(snaps * duration)
        shapes = _pulses(rng, count, 256, 4.0, rng.uniform(0.08, 0.3, (count, 1)), 0.6)
        _add(channel, rng.uniform(0, len(audio), count), shapes * 10 ** (rng.normal(26, 6, (count, 1)) / 20))
    for start in rng.uniform(-0.5, duration, rng.poisson(whistles * duration)):
        _add_whistle(rng, audio, fs, start)

    if ticks:
        places, tick = (
            np.arange(rng.uniform(0, ticks), duration, ticks) * fs,
            10 ** (30 / 20) * _pulses(rng, 1, 256, 4.0, 0.2, 0.6),
        )
        for channel in audio.T:
            _add(channel, places, tick.repeat(len(places), axis=0))

    audio *= 0.9 / max(audio.max(), -audio.min())
    times = np.concatenate([np.empty(0), *trains])
    order = np.argsort(times)
    labels = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
    return ClickAudio(audio, fs, times[order], labels[order], np.concatenate(delays)[order])


def _train(rng: Generator, kind: _Species, duration: float, turning: float) -> NDArray[np.float64]:
    typical, times, away, jump = rng.uniform(*kind.interval), [], 0.0, 0.0
    time = 0.03 + rng.uniform(0, typical)
    while time < duration - 0.03:
        times.append(time)
        away = 0.98 * away + 0.025 * np.clip(rng.standard_t(4), -8, 8)
        if turning:
            jump = _JUMP_KEPT * jump + turning * rng.uniform(*_JUMP) * (rng.random() < _JUMPS)
        time += typical * np.exp(away + jump)
    return np.array(times)


def _sea(rng: Generator, samples: int, channels: int, fs: float) -> NDArray[np.float32]:
    """White noise of variance 1, and a rumble that passes it below 1 kHz."""
    audio = rng.standard_normal((samples, channels), np.float32)
    step = max(round(fs / 1000), 1)
    knots = 3 / np.sqrt(step) * rng.standard_normal((samples // step + 2, 1, channels), np.float32)
    for phase in range(min(step, samples)):
        rows = audio[phase::step]
        rows += (knots[:-1, 0] + (knots[1:, 0] - knots[:-1, 0]) * (phase / step))[: len(rows)]
    return audio


def _pulses(
    rng: Generator, count: int, size: int, decay: float, centre: float | NDArray[np.float64], spread: float
) -> NDArray[np.complex128]:
    """Spectra of unit energy: noise that starts an eighth into `size` samples and decays, about a `centre`."""
    since = np.arange(size) - size // 8
    noise = rng.normal(size=(count, size)) * np.exp(-np.abs(since) / decay) * (since >= 0)
    frequency = np.fft.rfftfreq(size)
    band = np.exp(-0.25 * ((frequency / centre - 1) / spread) ** 2) * np.sin(2 * np.pi * frequency).clip(0, 0.3)
    return _unit(np.fft.rfft(noise) * band)


def _clicks(
    rng: Generator, kind: _Species, fs: float, times: NDArray[np.float64], likeness: float, turning: float
) -> NDArray[np.complex128]:
    gap = rng.uniform(*kind.gap) * fs if kind.gap else 0.0
    size = 1 << int(np.log2(max(1.15 * (2 * gap + 8 * kind.decay * fs), 255)) + 1)
    pulses = _pulses(rng, len(times) + 1, size, kind.decay * fs, rng.uniform(*kind.centre) / fs, kind.spread)
    turn = np.exp(-2j * np.pi * gap * np.fft.rfftfreq(size))
    clicks = np.sqrt(likeness) * pulses[0] + np.sqrt(1 - likeness) * pulses[1:]
    level = rng.normal(0, 1) + 2 * np.sin(times / 7 + rng.uniform(0, 7)) + rng.normal(0, 1.5, len(times))
    heading = np.zeros((len(times), 1))
    if turning:
        steps = rng.normal(1, 0.3, heading.shape) * 2 * np.pi / rng.uniform(*_TURN_CLICKS)
        heading = turning * np.sin(rng.uniform(0, 7) + np.cumsum(steps, axis=0))
    clicks *= (1 + 0.4 * 4**heading * turn + 0.16 * turn**2) * np.fft.rfftfreq(size).clip(1 / size) ** (
        _TURN_TILT * heading
    )
    level += _TURN_DB * heading[:, 0]
    return np.asarray(_unit(clicks) * 10 ** (level[:, None] / 20))


def _unit(spectra: NDArray[np.complex128]) -> NDArray[np.complex128]:
    return np.asarray(spectra / np.linalg.norm(spectra, axis=1, keepdims=True) * np.sqrt(spectra.shape[1] - 1))


def _add(channel: NDArray[np.float32], places: NDArray[np.float64], spectra: NDArray[np.complex128]) -> None:
    """Sound each spectrum at its place, which may fall between samples."""
    size = 2 * (spectra.shape[1] - 1)
    whole, part = np.divmod(places, 1)
    sounds = np.fft.irfft(spectra * np.exp(-2j * np.pi * part[:, None] * np.fft.rfftfreq(size)))
    for start, sound in zip((whole.astype(int) - size // 8).tolist(), sounds, strict=True):
        target = channel[max(start, 0) : max(start + size, 0)]
        target += sound[max(-start, 0) :][: len(target)]


def _add_whistle(rng: Generator, audio: NDArray[np.float32], fs: float, start: float) -> None:
    share = np.linspace(0, 1, round(rng.uniform(0.4, 1.2) * fs))
    pitch = rng.uniform(7e3, 11e3) + rng.uniform(500, 2500) * np.sin(rng.uniform(2, 7) * share + rng.uniform(0, 7))
    sound = rng.uniform(2, 10) * np.sqrt(4 * share * (1 - share)) * np.sin(2 * np.pi * np.cumsum(pitch) / fs)
    first = round(start * fs)
    target = audio[max(first, 0) : max(first + len(sound), 0)]
    target += sound[max(-first, 0) :][: len(target), None]
