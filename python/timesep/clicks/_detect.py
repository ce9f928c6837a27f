"""The click detector."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from timesep import _core
from timesep._audio import Sound
from timesep._control import Progress, core_threads
from timesep._recording import Audio, Recording, as_recording
from timesep.clicks._candidates import FALSE_ALARMS, Candidates
from timesep.io import Events

THESIS: Mapping[str, Any] = MappingProxyType({"band": (2e3, 15e3), "dead_time": 0.024, "threshold": 5, "whiten": False})
"""Algorithm 5.1 of Young, *Timing based source separation*, as settings: ``detect(audio, fs, **THESIS)``."""
MAX_DELAY = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Detector:
    """A recording, and how to search it."""

    recording: Recording
    channels: list[int]
    options: _core.DetectOptions
    threads: int

    @classmethod
    def checked(cls, recording: Recording, threads: int | None, most_channels: int | None = None, **given: Any) -> Self:
        """`given` are the settings of `detect`, and `cache`."""
        given = {"band": None, "threshold": None, "whiten": True, "cache": False} | given
        band = given["band"]
        if band is not None and not (np.shape(band) == (2,) and all(isinstance(edge, Real) for edge in band)):
            raise ValueError(f"band is {band!r}; give its low and high edge in Hz, such as (2000, 15000)")
        for name in "threshold", "dead_time", "false_alarms", "max_delay":
            if given[name] is not None or name == "max_delay":
                given[name] = number(given[name], name)
        channels = recording.usable_channels()[:most_channels]
        return cls(recording, channels, _core.DetectOptions(channels=channels, **given), core_threads(threads))

    def search(self, sound: Sound, progress: Progress | None) -> Candidates:
        """The candidates in one of the recording's sounds, timed from its start."""
        table, delays = _core.detect_clicks(sound, self.options, self.threads, progress)
        return Candidates.from_core(table, delays.reshape(-1, len(self.channels)), self.channels)


def detect(
    audio: Audio,
    fs: float | None = None,
    *,
    band: tuple[float, float] | None = None,
    dead_time: float | None = None,
    false_alarms: float | None = None,
    threshold: float | None = None,
    whiten: bool = True,
    max_delay: float = MAX_DELAY,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Events:
    """Find the clicks in a recording, and measure them.

    Every sharp sound counts, echoes and the snaps of shrimp too; `separate_clicks` tells which are animals.

    Parameters
    ----------
    audio : array_like of shape (samples,) or (samples, channels), path, or Timeline
        Files are read in blocks. Dead and copied channels are left out, with a warning.
    fs : float
        Samples a second. Files know their own.
    band : (float, float), optional
        Edges in Hz. By default each click is sought in the band, two octaves wide, that suits it.
    dead_time : float, optional
        Least time between clicks, in seconds. By default a click hides only weaker peaks, such as its own later
        pulses, for a time set by its band: up to 25 ms.
    false_alarms : float, optional
        Clicks a second that Gaussian noise may give in a channel; 0.01 by default. If given, the features
        include "log_odds", for the argument of `separate` of that name.
    threshold : float, optional
        Instead, take the peaks of the envelope above this multiple of its mean. See `THESIS`.
    whiten : bool
        Flatten the spectrum of the background, and take out tones and whistles.
    max_delay : float
        Longest travel time between two channels, in seconds. The default suits arrays up to 75 m long.

    Returns
    -------
    Events
        Times of each click's centre of energy, in seconds. "snr_db", "mid_khz" and "log_length" measure all of it, and
        "level_db", "duration_ms", "peak_khz", "centre_khz" and "pulse_gap_ms" its loudest pulse. With several channels,
        that is on "channel", the first that heard it (from 1), and "delay_2_ms" and so on give its later arrivals.

    Examples
    --------
    >>> audio = np.random.default_rng(0).normal(0, 0.01, 48000)
    >>> audio[[12000, 36000]] = 0.5
    >>> detect(audio, 48000).times.round(3).tolist()
    [0.25, 0.75]
    """
    if threshold is not None and false_alarms is not None:
        raise ValueError("threshold and false_alarms are two ways to set one thing; give one of them")
    recording = as_recording(audio, fs)
    rate = FALSE_ALARMS if false_alarms is None else false_alarms
    given: dict[str, Any] = {"band": band, "dead_time": dead_time, "threshold": threshold, "whiten": bool(whiten)}
    detector = Detector.checked(recording, threads, false_alarms=rate, max_delay=max_delay, **given)
    found = Candidates.joined([detector.search(one, share).later(at) for one, at, share in recording.stages(progress)])
    if progress is not None:
        progress(1.0)
    if false_alarms is not None:
        found.features["log_odds"] = found.log_odds(false_alarms, recording.seconds)
    return recording.events(found.times, found.features)


def number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{name} is {value!r}; give a number")
    return float(value)
