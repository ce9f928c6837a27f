"""Humpback-like song, carried by rays through a flat, shallow sea to a few hydrophones."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from timesep._audio import as_rate
from timesep._control import whole_number

_SPEED = 1500.0
_SAND_INDEX = _SPEED / 1798.0 * (1 + 0.0141j)  # The refractive index of sand that absorbs 0.77 dB a wavelength.
_SAND_DENSITY = 1.9
_LEAD = 3.0  # Seconds of song before the recording starts, which is also the longest echo.
_MOST_SAMPLES = 500_000_000


@dataclass(frozen=True, slots=True, eq=False)
class SongAudio:
    """A simulated recording."""

    audio: NDArray[np.float32]
    """Shape (samples, channels): the images plus noise, with a peak of 0.9."""
    fs: float
    images: NDArray[np.float32]
    """Shape (singers, samples, channels)."""
    delays: NDArray[np.float64]
    """Shape (singers, channels): seconds by which the direct ray comes later than on the first channel, at first."""


def song(
    singers: int | Sequence[ArrayLike] = 3,
    duration: float = 30.0,
    *,
    fs: float = 8000.0,
    channels: int = 2,
    spacing: float = 300.0,
    distance: float = 400.0,
    water_depth: float = 100.0,
    snr_db: float = 40.0,
    drift: float = 0.0,
    seed: int | Generator | None = None,
) -> SongAudio:
    """Simulate singers in a shallow sea over sand, with wind noise and snapping shrimp.

    Parameters
    ----------
    singers : int, or a sequence of one-channel sounds at `fs`
        How many songs to make up, or the songs to use, which are repeated if too short. Their levels vary by 3 dB.
    duration : float
        Seconds.
    channels, spacing
        Hydrophones stand evenly round a circle, `spacing` metres across.
    distance : float
        The singers' mean range in metres. Their bearings are spread out, on one side only of a pair of hydrophones.
    snr_db : float
        Of all singers together, against all noise.
    drift : float
        Each singer's speed in m/s, on a course of its own.

    Examples
    --------
    >>> song(3, 10.0, seed=0).images.shape
    (3, 80000, 2)
    """
    rng, rate = np.random.default_rng(seed), as_rate(fs)
    channels = whole_number(channels, "channels", 1, 64)
    for name, value, least, most in (
        ("duration", duration, 0.1, 1e5),
        ("spacing", spacing, 0.01, 3000),
        ("distance", distance, 10, 2e4),
        ("water_depth", water_depth, 5, 1e4),
        ("snr_db", snr_db, -60, 200),
        ("drift", drift, 0, 5),
    ):
        if not isinstance(value, Real) or not least <= value <= most:
            raise ValueError(f"{name} is {value!r}; give a number from {least:g} to {most:g}")
    count = whole_number(len(singers) if isinstance(singers, Sequence | np.ndarray) else singers, "singers", 0, 32)
    samples, sung = round(duration * rate), round((duration + 2 * _LEAD) * rate)
    if (count + 1) * sung * channels > _MOST_SAMPLES:
        raise ValueError(f"the images would hold over {_MOST_SAMPLES:,} samples; simulate a shorter time")
    songs = [_compose(rng, sung, rate) for _ in range(count)] if isinstance(singers, Integral | int) else singers

    hydrophones = spacing / 2 * np.exp(2j * np.pi * np.arange(channels) / channels)
    turns = (np.arange(count) + rng.uniform(0.3, 0.7, count)) / max(count, 1)
    bearings = np.arccos(1 - 2 * turns) if channels <= 2 else 2 * np.pi * turns
    images, delays = np.zeros((count, samples, channels), np.float32), np.zeros((count, channels))
    for image, delay, sound, bearing in zip(images, delays, songs, bearings, strict=True):
        source = np.asarray(sound, np.float64)
        if source.ndim != 1 or not np.isfinite(source).all() or not source.any():
            raise ValueError(f"a song has shape {source.shape}; give one channel of finite samples, not all zero")
        place = distance * rng.uniform(0.75, 1.25) * np.exp(1j * bearing)
        velocity, depth = drift * np.exp(2j * np.pi * rng.random()), water_depth * rng.uniform(0.3, 0.6)
        paths = [_Paths(place - hydrophone, velocity, depth, water_depth) for hydrophone in hydrophones]
        direct = np.array([path.at(0.0)[1].min() for path in paths])
        for channel, path in enumerate(paths):
            image[:, channel] = path.carry(np.resize(source, sung), samples, rate, direct.min() - 0.1)
        image *= 10 ** rng.uniform(-0.15, 0.15) / (image.std() or 1.0)
        delay[:] = direct - direct[0]
    clean = images.sum(axis=0)
    noise = np.column_stack([_noise(rng, samples, rate) for _ in range(channels)])
    audio = clean + (noise * (clean.std() or 1.0) * 10 ** (-snr_db / 20)).astype(np.float32)
    gain = np.float32(0.9) / np.abs(audio).max()
    return SongAudio(audio * gain, rate, images * gain, delays)


def _compose(rng: Generator, samples: int, fs: float) -> NDArray[np.float64]:
    """Themes, each of which repeats a phrase of two or three units: moans, whoops, cries and rasps."""
    sound, now = np.zeros(samples + round(8 * fs)), -rng.uniform(0, 1)
    while now * fs < samples:
        phrase = [
            (rng.uniform(0.4, 2.2), 90 * 8 ** rng.random(), rng.normal(0, 0.4, 2), rng.uniform(0.5, 2), rng.random())
            for _ in range(rng.integers(2, 4))
        ]
        for seconds, pitch, bends, rolloff, rasp in phrase * int(rng.integers(4, 9)):
            time = np.linspace(-1, 1, round(seconds * rng.uniform(0.85, 1.15) * fs))
            knots = np.linspace(-1, 1, round(40 * seconds) + 2)
            waver = np.interp(time, knots, rng.normal(0, 0.004 + 0.05 * rasp**3, len(knots)))
            frequency = (
                pitch * rng.uniform(0.94, 1.06) * np.exp(bends[0] * time + bends[1] * (time**2 - 0.5) / 2 + waver)
            )
            wave = np.exp(2j * np.pi * np.cumsum(frequency) / fs)
            unit, harmonic = 0.02 * rasp * rng.normal(size=len(time)), np.ones_like(wave)
            for number in range(1, 13):
                harmonic *= wave
                unit += harmonic.imag * (number * frequency < 0.47 * fs) / number**rolloff
            start = round(max(now, 0) * fs)
            if start < samples:
                sound[start : start + len(time)] += unit * (1 - time**4) ** 2 * rng.uniform(0.5, 1)
            now += len(time) / fs + rng.uniform(0.4, 2.0)
    return sound[:samples]


@dataclass(frozen=True, slots=True)
class _Paths:
    """The rays from a singer at `offset` (east + i north) to a hydrophone at half the water's depth."""

    offset: complex
    velocity: complex
    depth: float
    water: float

    def at(self, time: float) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
        """Gain and delay of each ray. Mirrored in surface and seabed, ray n comes straight from the n-th layer."""
        layers, span = np.arange(-100, 101), abs(self.offset + self.velocity * time)
        rise = layers * self.water + np.where(layers % 2, self.water - self.depth, self.depth) - self.water / 2
        lengths = np.hypot(span, rise)
        bottoms = np.abs((layers + 1) // 2)
        steep, into_sand = _SAND_DENSITY * np.abs(rise) / lengths, np.sqrt(_SAND_INDEX**2 - (span / lengths) ** 2)
        reflection = np.conj((steep - into_sand) / (steep + into_sand))
        return reflection**bottoms * (-1.0) ** (np.abs(layers) - bottoms) / lengths, lengths / _SPEED

    def carry(self, sound: NDArray[np.float64], samples: int, fs: float, early: float) -> NDArray[np.float64]:
        """What the hydrophone hears, `early` seconds early. Moving rays are held still over short, blended steps."""
        from scipy.fft import irfft, next_fast_len, rfft

        lead, step = round(_LEAD * fs), round(fs * np.clip(0.02 / (abs(self.velocity) + 1e-9), 0.05, 60))
        step = min(step, samples)
        size = next_fast_len(2 * step + 2 * lead, real=True)
        padded, heard = np.pad(sound, (step, size)), np.zeros(samples + 3 * step)
        blend = 1 - np.abs(np.arange(2 * step) / step - 1)
        response = None
        for centre in range(0, samples + step, step):
            if response is None or self.velocity:
                gains, delays = self.at(centre / fs)
                audible = (np.abs(gains) > 1e-3 * np.abs(gains).max()) & (delays - early < _LEAD)
                response = _spectrum(gains[audible], (delays[audible] - early) * fs / size, size // 2 + 1)
            part = irfft(rfft(padded[centre : centre + size]) * response, size)
            heard[centre : centre + 2 * step] += part[lead : lead + 2 * step] * blend
        return heard[step : step + samples]


def _spectrum(gains: NDArray[np.complex128], turns: NDArray[np.float64], bins: int) -> NDArray[np.complex128]:
    """Σ gain · exp(-2πi · bin · turn), with each bin split into a coarse and a fine part to save exponentials."""
    side = int(np.sqrt(bins)) + 1
    fine, coarse = (np.exp(-2j * np.pi * np.outer(np.arange(side) * stride, turns)) for stride in (1, side))
    return np.asarray((coarse * gains) @ fine.T).ravel()[:bins]


def _noise(rng: Generator, samples: int, fs: float) -> NDArray[np.float64]:
    """Of power 1: wind noise that falls by 4 dB an octave above 200 Hz, and as much of 25 snaps a second."""
    from scipy.fft import irfft, rfft, rfftfreq

    wind = irfft(rfft(rng.normal(size=samples)) / np.hypot(200, rfftfreq(samples, 1 / fs)) ** (2 / 3), samples)
    snaps, count = np.zeros(samples), int(25 * samples / fs) + 1
    ring = np.exp(-np.arange(round(0.003 * fs)) / (0.0006 * fs))
    places = rng.integers(samples - len(ring), size=(count, 1)) + np.arange(len(ring))
    np.add.at(snaps, places, rng.lognormal(0, 0.9, (count, 1)) * ring * rng.normal(size=places.shape))
    return np.asarray((wind / wind.std() + snaps / snaps.std()) / np.sqrt(2))
