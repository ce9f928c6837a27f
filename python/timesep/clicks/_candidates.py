"""Peaks that may be clicks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timesep import _core

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

FALSE_ALARMS, WEAK = 0.01, 3.0
"""Peaks a second that noise gives: as plain clicks, and as candidates that only a rhythm can vouch for."""
_COLUMNS = ("times", "crests", "surprise", "channels", "delays", "plain")
_UNITS = {"level_db": 1, "duration_ms": 1e3, "peak_khz": 1e-3, "centre_khz": 1e-3, "pulse_gap_ms": 1e3}


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    """In time order."""

    times: Floats
    crests: Floats  # Seconds from each to the peak of its loudest pulse.
    surprise: Floats  # Noise gives a peak as strong exp(-surprise) times a second.
    channels: Indices  # On which each was measured, from 0.
    delays: Floats  # In seconds, a column for each channel that is used.
    plain: Mask  # Whether each stands out by itself, so that its features can be trusted.
    features: dict[str, Floats]

    @classmethod
    def from_core(cls, table: Floats, delays: Floats, used: list[int]) -> "Candidates":
        times, surprise, *measures, channels, snr, mid, length, crests = table.T.copy()
        features = {name: values * unit for values, (name, unit) in zip(measures, _UNITS.items(), strict=True)}
        features |= {"snr_db": snr, "mid_khz": mid / 1e3, "log_length": np.log(1e3 * length)}
        for channel, delay in zip(used[1:], delays.T[1:], strict=True):
            features[f"delay_{channel + 1}_ms"] = np.where(channels == channel, np.nan, 1e3 * delay)
        if len(used) > 1:
            features["channel"] = channels + 1
        plain = surprise >= -np.log(FALSE_ALARMS)
        return cls(times, crests, surprise, channels.astype(np.int64), delays, plain, features)

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        features = {name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features}
        return cls(**columns, features=features)[np.argsort(columns["times"], kind="stable")]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: slice | NDArray[Any]) -> "Candidates":
        features = {name: values[index] for name, values in self.features.items()}
        return Candidates(**{name: getattr(self, name)[index] for name in _COLUMNS}, features=features)

    def without(self, others: "Candidates") -> "Candidates":
        return self[~np.isin(self.times, others.times)]

    def later(self, seconds: float) -> "Candidates":
        return replace(self, times=self.times + seconds)

    def timed_at(self, times: Floats) -> "Candidates":
        """The same arrivals, with their delays counted from other `times`."""
        delays = {name: self.features[name] + 1e3 * (self.times - times) for name in self.delay_names}
        return replace(self, times=times, features=self.features | delays)

    @property
    def delay_names(self) -> list[str]:
        return [name for name in self.features if name.startswith("delay")]

    @property
    def placed(self) -> Mask:
        """Whether each has a direction: delays that count from the same channel as most do."""
        twice = np.isfinite(self.delays).sum(axis=1) > 1
        return np.asarray(twice & (self.channels == np.bincount(self.channels[twice], minlength=1).argmax()))

    def log_odds(self, false_alarms: float, seconds: float) -> Floats:
        """For each, the log likelihood ratio of a click to one of the `false_alarms` that noise gives in a second."""
        return _core.click_odds(self.surprise, false_alarms, seconds, len(np.unique(self.channels)))
