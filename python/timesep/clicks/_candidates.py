"""Peaks that may be clicks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

_UNITS = {"level_db": 1.0, "duration_ms": 1e3, "peak_khz": 1e-3, "centre_khz": 1e-3, "pulse_gap_ms": 1e3}
_SPREAD = 15.0  # Nats over which the surprises of real clicks are spread.
_USUAL = 0.9  # Weak peaks a second that Gaussian noise and one faint whale give.
REAL = 5.0
"""The surprise above which a peak is hardly ever noise."""


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    """In time order."""

    times: Floats
    surprise: Floats
    """Noise gives a peak as strong exp(-surprise) times a second."""
    channels: Indices
    """The channel on which each was measured, from 0."""
    features: dict[str, Floats]

    @classmethod
    def from_core(cls, table: Floats, delays: Floats, used: list[int]) -> "Candidates":
        channels = table[:, -1].astype(np.int64)
        features = {name: table[:, 2 + n] * unit for n, (name, unit) in enumerate(_UNITS.items())}
        for channel, delay in zip(used[1:], delays.T[1:], strict=True):
            features[f"delay_{channel + 1}_ms"] = np.where(channels == channel, np.nan, 1e3 * delay)
        return cls(table[:, 0].copy(), table[:, 1].copy(), channels, features)

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        """The parts one after the other, which the caller puts in order."""
        return cls(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.surprise for part in parts]),
            np.concatenate([part.channels for part in parts]),
            {name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features},
        )

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: slice | NDArray[Any]) -> "Candidates":
        features = {name: values[index] for name, values in self.features.items()}
        return Candidates(self.times[index], self.surprise[index], self.channels[index], features)

    def later(self, seconds: float) -> "Candidates":
        return Candidates(self.times + seconds, self.surprise, self.channels, self.features)

    def noise_rates(self, seconds: float) -> Floats:
        """For each, how often a second noise passes for a real click as well as it does.

        Rain and ships give many more weak peaks than Gaussian noise does, so those in these `seconds` are counted.
        """
        weak = np.count_nonzero((self.surprise > 1) & (self.surprise <= REAL)) / max(seconds, 1e-3)
        excess = max(weak - _USUAL * max(len(np.unique(self.channels)), 1), 0) / (REAL - 1)
        surprise = np.minimum(self.surprise, 30.0)
        return _SPREAD * (np.exp(-surprise) + excess * np.exp(-np.maximum(surprise - REAL, 0) / 2))


def nearest(ascending: Floats, values: Floats) -> Indices:
    """The index of the nearest of `ascending`, which must not be empty, to each of `values`."""
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)
