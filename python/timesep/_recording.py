"""Whatever a caller gives as audio, made into stretches of sound on one clock."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep._audio import ArraySound, Sound, as_audio, as_rate, read_blocks, usable_channels
from timesep._control import Progress, stage
from timesep._dropouts import Faded
from timesep.io import Events

if TYPE_CHECKING:
    from timesep.io import Timeline

Audio: TypeAlias = "ArrayLike | str | os.PathLike[str] | Sound | Timeline"


@dataclass(frozen=True, slots=True, eq=False)
class Recording:
    """Unbroken stretches of sound with the same rate and channels."""

    sounds: tuple[Sound, ...]
    starts: NDArray[np.float64]
    """Of each sound, in seconds, ascending."""
    faded: tuple[Faded, ...]
    """The same sounds, for finding clicks."""
    timeline: "Timeline | None" = None

    @property
    def fs(self) -> float:
        return self.sounds[0].fs

    @property
    def seconds(self) -> float:
        """How long the sounds last in all."""
        return sum(sound.frames for sound in self.sounds) / self.fs

    @property
    def effort(self) -> NDArray[np.float64]:
        """Start and end of each sound."""
        return np.column_stack([self.starts, self.starts + [sound.frames / sound.fs for sound in self.sounds]])

    def events(self, times: NDArray[np.float64], features: dict[str, NDArray[np.float64]]) -> Events:
        """Events on this recording's clock."""
        if self.timeline is None:
            return Events(times, features, effort=self.faded[0].effort())
        return Events(times, features, self.timeline.origin, effort=self.timeline.effort, recording=self.timeline)

    def usable_channels(self) -> list[int]:
        """The channels that are neither dead nor copies; the first alone if all are silent."""
        if (channels := self.sounds[0].channels) == 1:
            return [0]
        size = max((1 << 18) // channels, 1 << 12)
        return usable_channels(
            (b for sound in self.sounds for b in read_blocks(sound, size)), channels, whole=False
        ) or [0]

    def stages(self, progress: Progress | None) -> Iterator[tuple[Sound, float, Progress | None]]:
        """Each sound with its dropouts faded, its start, and its share of `progress`."""
        frames = np.cumsum([0, *(sound.frames for sound in self.sounds)])
        shares = frames / max(frames[-1], 1)
        for n, sound in enumerate(self.faded):
            yield sound, float(self.starts[n]), stage(progress, shares[n], shares[n + 1])


def as_recording(audio: Any, fs: float | None) -> Recording:
    """`audio` is an array with its rate `fs`, a path, a `Sound` or a `Timeline`."""
    if isinstance(audio, str | os.PathLike):
        from timesep.io import read_timeline

        audio = read_timeline(audio)
    if hasattr(audio, "runs"):
        starts, faded = zip(*((run.start, run.faded) for run in audio.runs), strict=True)
        recording = Recording(tuple(audio.runs), np.array(starts), faded, audio)
    elif all(hasattr(audio, name) for name in ("fs", "channels", "frames", "read")):
        recording = Recording((audio,), np.zeros(1), (Faded(audio),))
    else:
        rate = as_rate(fs)
        return as_recording(ArraySound(as_audio(audio), rate), None)
    if fs is not None and as_rate(fs) != recording.fs:
        raise ValueError(f"fs is {fs:g} Hz but the recording's rate is {recording.fs:g} Hz; leave fs out")
    return recording
