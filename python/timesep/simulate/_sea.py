"""A flat, shallow sea over sand: its rays, its waves, and the sound that comes from all sides."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]

SPEED = 1500.0
LONGEST_ECHO = 3.0
"""Seconds."""
_SAND_INDEX = SPEED / 1798.0 * (1 + 0.0141j)  # The refractive index of sand that absorbs 0.77 dB a wavelength.
_SAND_DENSITY = 1.9
_GRAVITY = 9.81
_LAYERS = np.arange(-100, 101)
_TRACE_RATE = 40  # Times a second that moving rays are traced.
_STRETCH = 16.0  # Seconds that moving rays carry at a time, which bounds the memory.
_OVERSAMPLING = 8


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """A place at a fixed depth, as east + i north, that keeps a course and swings about it."""

    start: complex
    depth: float
    velocity: complex
    swings: Complexes
    rates: Reals

    @classmethod
    def draw(cls, rng: Generator, start: complex, depth: float, velocity: complex, sway: float, period: float) -> Self:
        """Its swings have an r.m.s. speed of `sway`, and periods within a factor of two or so of `period`."""
        rates = 2 * np.pi / period * np.exp(rng.normal(0, 0.45, 8)) * rng.choice([-1, 1], 8)
        speeds = rng.normal(size=(8, 2)) @ np.array([1, 1j])
        return cls(start, depth, velocity, sway * speeds / np.linalg.norm(speeds) / rates, rates)

    @property
    def still(self) -> bool:
        return not self.velocity and not self.swings.any()

    def at(self, times: Reals) -> Complexes:
        return np.asarray(self.start + self.velocity * times + np.expm1(1j * np.outer(times, self.rates)) @ self.swings)


@dataclass(frozen=True, slots=True, eq=False)
class Sensor:
    """One channel. Its sample at `t` seconds was taken at the true time t - `offset` - `gaining` · t."""

    track: Track
    axis: complex
    """The direction of the particle velocity that it measures, or 0 for pressure."""
    offset: float
    gaining: float


@dataclass(frozen=True, slots=True, eq=False)
class Sea:
    """The surface stands at Re Σ amplitude · exp(i (wave number · place - rate · time))."""

    depth: float
    amplitudes: Complexes
    rates: Reals
    wave_numbers: Complexes

    @classmethod
    def draw(cls, rng: Generator, depth: float, wave_height: float) -> Self:
        """A fully developed wind sea of that significant height, with the spectrum of Pierson and Moskowitz."""
        peak = 0.4 * np.sqrt(_GRAVITY / max(wave_height, 1e-3))
        ratios = np.geomspace(0.7, 3, 40) * np.exp(rng.uniform(-0.02, 0.02, 40))
        energy = ratios**-4 * np.exp(-1.25 * ratios**-4)  # In bands of equal relative width.
        amplitudes = wave_height * np.sqrt(energy / energy.sum() / 8) * np.exp(1j * rng.uniform(0, 2 * np.pi, 40))
        headings = np.exp(1j * rng.vonmises(rng.uniform(-np.pi, np.pi), 3, 40))
        return cls(depth, amplitudes, peak * ratios, (peak * ratios) ** 2 / _GRAVITY * headings)

    def rays(self, singer: Track, sensor: Sensor) -> tuple[Complexes, Reals, Reals]:
        """Gain, delay and rise at first. Mirrored in surface and seabed, ray n comes straight from the n-th layer."""
        way = singer.start - sensor.track.start
        rise = _LAYERS * self.depth + np.where(_LAYERS % 2, self.depth - singer.depth, singer.depth)
        rise -= sensor.track.depth
        lengths, bottoms = np.hypot(abs(way), rise), np.abs((_LAYERS + 1) // 2)
        steep, into_sand = _SAND_DENSITY * np.abs(rise) / lengths, np.sqrt(_SAND_INDEX**2 - (abs(way) / lengths) ** 2)
        gains = np.conj((steep - into_sand) / (steep + into_sand)) ** bottoms * (-1.0) ** (np.abs(_LAYERS) - bottoms)
        gains *= (way * np.conj(sensor.axis)).real / lengths**2 if sensor.axis else 1 / lengths
        return gains, lengths / SPEED, rise

    def carry(self, sound: Reals, fs: float, now: float, singer: Track, sensor: Sensor, samples: int) -> Reals:
        """What `sensor` records of `sound`, which is `now` seconds in at the true time 0."""
        from scipy.fft import ifft, irfft, next_fast_len, rfft

        gains, delays, rise = self.rays(singer, sensor)
        loudness = np.abs(gains) * (delays < delays.min() + LONGEST_ECHO - 0.1)
        if singer.still and sensor.track.still and not sensor.gaining and not self.amplitudes.any():
            heard, size = loudness > 1e-3 * loudness.max(), next_fast_len(len(sound), real=True)
            response = _spectrum(gains[heard], (delays[heard] + sensor.offset - now) * fs / size, size // 2 + 1)
            return np.asarray(irfft(rfft(sound, size) * response, size)[:samples])

        heard, result = loudness > 0.01 * loudness.max(), np.zeros(samples)
        for first in range(0, samples, round(_STRETCH * fs)):
            out = result[first : first + round(_STRETCH * fs)]
            knots = np.linspace(0, len(out), int(len(out) / fs * _TRACE_RATE) + 2)
            times = (first + knots) / fs * (1 - sensor.gaining) - sensor.offset
            sung = (now + times - self._delays(singer, sensor, rise[heard], times)) * fs
            begin = max(int(sung.min()) - 256, 0)
            part = sound[begin : int(sung.max()) + 256].astype(np.float32)
            size = next_fast_len(len(part) + 1, real=True)
            analytic = ifft(rfft(part, size), _OVERSAMPLING * size) * (2 * _OVERSAMPLING)
            for gain, places in zip(gains[heard], (sung - begin) * _OVERSAMPLING, strict=True):
                late, before = np.modf(np.interp(np.arange(len(out)), knots, places))
                one, other = (analytic.take(before.astype(np.intp) + step, mode="clip") for step in (0, 1))
                out += (np.complex64(gain) * (one + (other - one) * late.astype(np.float32))).real
        return result

    def _delays(self, singer: Track, sensor: Sensor, rise: Reals, times: Reals) -> Reals:
        """(rays, times). Where the surface stands h higher, a bounce adds 2 h sin(grazing angle) to a ray."""
        lengths = np.hypot(np.abs(singer.at(times) - sensor.track.at(times)), rise[:, None])
        shares = (2 * self.depth * _LAYERS - sensor.track.depth) / np.where(rise, rise, 1e-9)[:, None]
        phases = np.exp(-1j * np.outer(self.rates, times))
        for length, height, share in zip(lengths, rise, shares, strict=True):
            places = sensor.track.start + (singer.start - sensor.track.start) * share[(share > 0) & (share < 1)]
            waves = np.exp(1j * (places[:, None] * self.wave_numbers.conj()).real).sum(axis=0) * self.amplitudes
            length += 2 * abs(height) / length * (waves @ phases).real
        return np.asarray(lengths / SPEED)


def diffuse(spectra: NDArray[Any], sensors: list[Sensor], fs: float) -> Complexes:
    """Independent (channels, bins) made as coherent as sound from all sides is: sin(kd) / kd at a distance d."""
    if any(sensor.axis for sensor in sensors):  # Each horizontal velocity has half the power, and none is coherent.
        return np.asarray(spectra * np.sqrt([[0.5 if sensor.axis else 1] for sensor in sensors]))
    places = np.array([(s.track.start.real, s.track.start.imag, s.track.depth) for s in sensors])
    distances, mixed = np.linalg.norm(places[:, None] - places, axis=2), np.empty(spectra.shape, complex)
    for band in np.array_split(np.arange(spectra.shape[1]), min(400, spectra.shape[1])):
        values, vectors = np.linalg.eigh(np.sinc(distances * fs / SPEED * (band.mean() + 0.5) / spectra.shape[1]))
        mixed[:, band] = (vectors * np.sqrt(values.clip(1e-3))) @ vectors.T @ spectra[:, band]
    return mixed


def reverberate(rng: Generator, image: Reals, sensors: list[Sensor], fs: float, seconds: float) -> Reals:
    """The scattered tail of (channels, samples): 6 dB under it, and dying by 60 dB in `seconds`.

    The scatterers move, so the tail passes to and fro among three responses.
    """
    from scipy.fft import irfft, rfft
    from scipy.signal import oaconvolve

    length, samples = 2 * int(seconds * fs / 2 + 1), image.shape[1]
    pressure = image[[0 if sensor.axis else row for row, sensor in enumerate(sensors)]]
    tail = np.zeros_like(image)
    for _ in range(3):
        noise = irfft(diffuse(rfft(rng.normal(size=(len(image), length))), sensors, fs))
        swell = np.cos(2 * np.pi * (rng.uniform(0.02, 0.1) * np.arange(samples) / fs + rng.random()))
        tail += swell * oaconvolve(pressure, noise * np.geomspace(1, 1e-3, length), axes=1)[:, :samples]
    return np.asarray(tail * image.std() / (2 * tail.std() or 1.0))


def _spectrum(gains: Complexes, turns: Reals, bins: int) -> Complexes:
    """Σ gain · exp(-2πi · bin · turn), with each bin split into a coarse and a fine part to save exponentials."""
    side = int(np.sqrt(bins)) + 1
    fine, coarse = (np.exp(-2j * np.pi * np.outer(np.arange(side) * stride, turns)) for stride in (1, side))
    return np.asarray((coarse * gains) @ fine.T).ravel()[:bins]
