"""Humpback-like song, as an array in a shallow sea records it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from timesep._audio import as_rate
from timesep._control import whole_number
from timesep.simulate._sea import LONGEST_ECHO, SPEED, Reals, Sea, Sensor, Track, diffuse, reverberate

_MOST_SAMPLES = 500_000_000
_SINGER_PERIOD, _MOORING_PERIOD = 22.0, 13.0  # Seconds in a typical swing. Guessed.
_FAR_SINGERS = 12


@dataclass(frozen=True, slots=True, eq=False)
class SongAudio:
    """A simulated recording."""

    audio: NDArray[np.float32]
    """Shape (samples, channels): the images plus noise, with a peak of 0.9."""
    fs: float
    images: NDArray[np.float32]
    """Shape (singers, samples, channels)."""
    delays: NDArray[np.float64]
    """Shape (singers, channels): seconds by which the direct ray comes later than on the first channel, at first.
    They include the clocks' offsets."""


def song(
    singers: int | Sequence[ArrayLike] = 3,
    duration: float = 30.0,
    *,
    fs: float = 8000.0,
    channels: int = 2,
    spacing: float = 300.0,
    hydrophones: ArrayLike | None = None,
    vector: bool = False,
    distance: float = 400.0,
    places: ArrayLike | None = None,
    water_depth: float = 100.0,
    snr_db: float = 40.0,
    level_spread_db: float = 6.0,
    drift: float = 0.0,
    sway: float = 0.0,
    wave_height: float = 0.0,
    reverberation: float = 0.0,
    chorus_db: float | None = None,
    clock_offset: float = 0.0,
    clock_ppm: float = 0.0,
    seed: int | Generator | None = None,
) -> SongAudio:
    """Simulate singers in a shallow sea over sand, with wind noise and snapping shrimp.

    Parameters
    ----------
    singers : int, or a sequence of one-channel sounds at `fs`
        How many songs to make up, or the songs to use, which are repeated if too short.
    duration : float
        Seconds.
    channels, spacing
        Hydrophones stand evenly round a circle, `spacing` metres across, at half the water's depth.
    hydrophones : array_like, shape (channels, 3), optional
        East, north and depth in metres, in place of the circle.
    vector : bool
        Record one vector sensor, where the first hydrophone is: pressure, then the velocities east and north.
    distance : float
        The singers' mean range in metres. Their bearings are spread out, on one side only of a pair of hydrophones.
    places : array_like, shape (singers, 3), optional
        East, north and depth of each singer in metres, in place of `distance`.
    snr_db : float
        Of all singers together, against wind and shrimp.
    level_spread_db : float
        The range from which the singers' levels are drawn.
    drift : float
        Each singer's speed in m/s, on a course of its own, from which it strays at a quarter of that speed.
    sway : float
        The r.m.s. speed in m/s at which each hydrophone swings on its mooring.
    wave_height : float
        The significant height of the waves in metres; 0.5 to 1.25 is sea state 3.
    reverberation : float
        Seconds in which a scattered tail, 6 dB under the rays, dies by 60 dB.
    chorus_db : float, optional
        The level of twelve singers 3 to 9 km away, against the near ones together. They count as noise.
    clock_offset, clock_ppm : float
        How far the last channel's clock is ahead of the first's in seconds, and how fast it gains, in millionths.
        The clocks of the other channels lie evenly between.

    Examples
    --------
    >>> song(3, 10.0, seed=0).images.shape
    (3, 80000, 2)
    """
    rng, rate = np.random.default_rng(seed), as_rate(fs)
    for name, value, least, most in (
        ("duration", duration, 0.1, 1e5),
        ("spacing", spacing, 0.01, 3000),
        ("distance", distance, 10, 2e4),
        ("water_depth", water_depth, 5, 1e4),
        ("snr_db", snr_db, -60, 200),
        ("level_spread_db", level_spread_db, 0, 60),
        ("drift", drift, 0, 5),
        ("sway", sway, 0, 1),
        ("wave_height", wave_height, 0, 5),
        ("reverberation", reverberation, 0, 10),
        ("chorus_db", 0 if chorus_db is None else chorus_db, -100, 60),
        ("clock_offset", clock_offset, -600, 600),
        ("clock_ppm", clock_ppm, -1000, 1000),
    ):
        if not isinstance(value, Real) or not least <= value <= most:
            raise ValueError(f"{name} is {value!r}; give a number from {least:g} to {most:g}")
    count = whole_number(len(singers) if isinstance(singers, Sequence | np.ndarray) else singers, "singers", 0, 32)
    moorings, waves, swimming, scattering, far = rng.spawn(5)  # So a seed keeps its songs and places in any sea.
    if hydrophones is None:
        ring = spacing / 2 * np.exp(2j * np.pi * np.arange(whole_number(channels, "channels", 1, 64)) / channels)
        hydrophones = np.column_stack([ring.real, ring.imag, np.full(channels, water_depth / 2)])
    mounts = [
        Track.draw(moorings, complex(east, north), depth, 0, sway, _MOORING_PERIOD)
        for east, north, depth in _as_places(hydrophones, "hydrophones", range(1, 65), water_depth)
    ]
    parts = [(mounts[0], axis) for axis in (0, 1, 1j)] if vector else [(mount, 0) for mount in mounts]
    shares = np.linspace(0, 1, len(parts))
    sensors = [Sensor(*part, s * clock_offset, s * clock_ppm / 1e6) for part, s in zip(parts, shares, strict=True)]
    given = None if places is None else _as_places(places, "places", range(count, count + 1), water_depth)

    slack = duration * (drift / SPEED + abs(clock_ppm) / 1e6)
    lead = LONGEST_ECHO + max(clock_offset, 0) + slack
    samples, sung = round(duration * rate), round((duration + 2 * (LONGEST_ECHO + slack) + abs(clock_offset)) * rate)
    if (count + 1) * sung * len(sensors) > _MOST_SAMPLES:
        raise ValueError(f"the images would hold over {_MOST_SAMPLES:,} samples; simulate a shorter time")
    made_up = isinstance(singers, Integral | int)
    songs = [_compose(rng, sung, rate) for _ in range(count)] if made_up else [*map(_as_song, singers)]  # type: ignore[arg-type]

    def record(sound: Reals, singer: Track, sea: Sea, sensors: list[Sensor]) -> tuple[Reals, Reals]:
        direct = np.array([sea.rays(singer, sensor)[1].min() for sensor in sensors])
        now = lead + direct.min() - 0.1
        image = np.array([sea.carry(np.resize(sound, sung), rate, now, singer, one, samples) for one in sensors])
        return image / (image.std() or 1.0), direct - direct[0] + shares * clock_offset

    sea = Sea.draw(waves, water_depth, wave_height)
    turns = (np.arange(count) + rng.uniform(0.3, 0.7, count)) / max(count, 1)
    bearings = np.arccos(1 - 2 * turns) if len(sensors) <= 2 else 2 * np.pi * turns
    images, delays = np.zeros((count, samples, len(sensors)), np.float32), np.zeros((count, len(sensors)))
    for k, (sound, bearing) in enumerate(zip(songs, bearings, strict=True)):
        place = distance * rng.uniform(0.75, 1.25) * np.exp(1j * bearing)
        velocity, depth = drift * np.exp(2j * np.pi * rng.random()), water_depth * rng.uniform(0.3, 0.6)
        if given is not None:
            place, depth = complex(*given[k, :2]), given[k, 2]
        singer = Track.draw(swimming, place, depth, velocity, drift / 4, _SINGER_PERIOD)
        image, delays[k] = record(sound, singer, sea, sensors)
        if reverberation:
            image += reverberate(scattering, image, sensors, rate, reverberation)
        images[k] = image.T * (10 ** (rng.uniform(-1, 1) * level_spread_db / 40) / (image.std() or 1.0))

    noise = _noise(rng, samples, rate, sensors) * 10 ** (-snr_db / 20)
    if chorus_db is not None:  # To save time, their sound travels through a calm sea to hydrophones that stand still.
        calm, chorus = replace(sea, amplitudes=0 * sea.amplitudes), np.zeros_like(noise)
        still = [replace(s, track=replace(s.track, swings=0 * s.track.swings), gaining=0) for s in sensors]
        for k in range(_FAR_SINGERS):
            sound = _compose(far, sung, rate) if made_up or not count else _resung(far, songs[k % count])
            reach = far.uniform(3e3, 9e3)
            singer = Track.draw(far, reach * np.exp(2j * np.pi * far.random()), water_depth / 3, 0, 0, 1)
            chorus += record(sound, singer, calm, still)[0] / np.sqrt(reach)
        noise += chorus * 10 ** (chorus_db / 20) / (chorus.std() or 1.0)
    clean = images.sum(axis=0)
    audio = clean + (noise.T * (clean.std() or 1.0)).astype(np.float32)
    gain = np.float32(0.9) / np.abs(audio).max()
    return SongAudio(audio * gain, rate, images * gain, delays)


def _as_places(places: ArrayLike, name: str, counts: range, water_depth: float) -> Reals:
    array = np.asarray(places, np.float64)
    if array.ndim != 2 or array.shape[1] != 3 or len(array) not in counts:
        rows = f"{counts[0]}" + f" to {counts[-1]}" * (len(counts) > 1)
        raise ValueError(f"{name} has shape {array.shape}; give {rows} rows of east, north and depth")
    if not (np.abs(array) < 1e5).all() or not ((array[:, 2] > 0) & (array[:, 2] < water_depth)).all():
        raise ValueError(f"{name} is out of the sea; give metres within 100 km, and depths from 0 to {water_depth:g}")
    return array


def _as_song(sound: ArrayLike) -> Reals:
    array = np.asarray(sound, np.float64)
    if array.ndim != 1 or not np.isfinite(array).all() or not array.any():
        raise ValueError(f"a song has shape {array.shape}; give one channel of finite samples, not all zero")
    return array


def _resung(rng: Generator, sound: Reals) -> Reals:
    """The song as another whale of the population sings it: from another point, and at another pitch."""
    from scipy.signal import resample_poly

    return np.asarray(resample_poly(np.roll(sound, rng.integers(len(sound))), rng.integers(47, 54), 50))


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


def _noise(rng: Generator, samples: int, fs: float, sensors: list[Sensor]) -> Reals:
    """(channels, samples) of power 1: half wind, which falls by 4 dB an octave above 200 Hz, and half snaps."""
    from scipy.fft import irfft, rfft, rfftfreq

    white, snaps = np.zeros((2, len(sensors), samples))
    count, ring = int(25 * samples / fs) + 1, np.exp(-np.arange(round(0.003 * fs)) / (0.0006 * fs))
    for channel, row in enumerate(snaps):
        white[channel] = rng.normal(size=samples)
        places = rng.integers(samples - len(ring), size=(count, 1)) + np.arange(len(ring))
        np.add.at(row, places, rng.lognormal(0, 0.9, (count, 1)) * ring * rng.normal(size=places.shape))
    wind = irfft(diffuse(rfft(white), sensors, fs) / np.hypot(200, rfftfreq(samples, 1 / fs)) ** (2 / 3), samples)
    return np.asarray((wind / wind.std() + snaps / snaps.std(axis=1, keepdims=True)) / np.sqrt(2))
