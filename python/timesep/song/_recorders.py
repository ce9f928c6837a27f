"""Separate recorders, side by side as the channels of one recording."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from timesep._audio import Sound
from timesep._dropouts import Faded
from timesep._recording import Recording, as_recording
from timesep._spans import merge_spans
from timesep.song._channels import WHY_TWO
from timesep.song._span import Samples


@dataclass(frozen=True, slots=True, eq=False)
class _Together:
    """Sounds that each start at some frame and channel of one that is otherwise silent."""

    fs: float
    channels: int
    frames: int
    parts: list[tuple[Sound, int, int]]

    def read(self, start: int, stop: int) -> Samples:
        samples = np.zeros((min(stop, self.frames) - start, self.channels), np.float32)
        for sound, frame, channel in self.parts:
            first, last = max(start, frame), min(stop, frame + sound.frames)
            if first < last:
                part = sound.read(first - frame, last - frame)
                samples[first - start : last - start, channel : channel + sound.channels] = part
        return samples


def are_recorders(audio: object) -> bool:
    """Whether `audio` is a list of paths, timelines or sounds, and not of samples."""
    if not isinstance(audio, list | tuple) or not audio:
        return False
    return all(isinstance(one, str | os.PathLike) or hasattr(one, "runs") or hasattr(one, "read") for one in audio)


def side_by_side(recorders: Any, fs: float | None) -> Recording:
    """Each recorder starts at its date. If any has none, they all start together."""
    recordings = [as_recording(recorder, fs) for recorder in recorders]
    if len(rates := sorted({recording.fs for recording in recordings})) > 1:
        raise ValueError(f"the recorders' rates are {' and '.join(f'{x:g}' for x in rates)} Hz; resample them to one")
    dates = [one.timeline.origin for one in recordings if one.timeline and one.timeline.origin is not None]
    dated = len(dates) == len(recordings)
    late = [(date - min(dates)) / np.timedelta64(1, "s") for date in dates] if dated else [0.0] * len(recordings)
    rate, columns = rates[0], np.cumsum([0, *(one.sounds[0].channels for one in recordings)]).tolist()
    parts = [
        (sound, round((start + delay) * rate), column)
        for one, delay, column in zip(recordings, late, columns, strict=False)
        for sound, start in zip(one.sounds, one.starts, strict=True)
    ]
    runs = merge_spans(np.array([(frame, frame + sound.frames) for sound, frame, _ in parts], float)).astype(int)
    if len(recordings) > 1 and np.sum(np.diff(runs)) >= sum(sound.frames for sound, _, _ in parts):
        raise ValueError(f"by their dates, no two of the recorders ran at the same time; {WHY_TWO}")
    sounds = tuple(
        _Together(rate, columns[-1], last - first, [(s, at - first, c) for s, at, c in parts if first <= at < last])
        for first, last in runs.tolist()
    )
    return Recording(sounds, runs[:, 0] / rate, tuple(map(Faded, sounds)))
