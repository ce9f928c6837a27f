"""Singers that share their lags on a very wide array.

Frames that hold every singer's lags hold several units each, and cannot tell two such singers from one. But once the
channels of one class are moved by its own lags, it is as if a narrow array had heard it, and short frames can.
"""

import numpy as np

from timesep import _core
from timesep.song._array import FRAME, overlap_for
from timesep.song._block import Block, Floats
from timesep.song._classes import Classes

_TINY = np.float32(1e-9)


def close_up(block: Block, classes: Classes, k: int) -> tuple[Block, Classes]:
    """The sound under the mask of class `k` with its lags taken out, and one class in short frames that holds it."""
    assert classes.masks is not None
    image = classes.spectrogram(block).masked(classes.masks[k, None], threads=block.threads)[0]
    lags = np.rint(classes.lags[k] * block.rate).astype(int)
    near = block.with_sound(np.array([np.roll(row, -lag) for row, lag in zip(image, lags, strict=True)]))
    overlap, tiles = overlap_for(FRAME), round(classes.presence.shape[1] * FRAME / classes.seconds)
    frames = near.spectrogram(FRAME, overlap, tiles * _core.SONG_TILE).frames
    presence = np.ones((2, tiles, frames), np.float32)
    return near, Classes(FRAME, overlap, False, presence, classes.drift[k, None])


def shares_in_long_frames(parts: Classes, classes: Classes, k: int) -> Floats:
    """(parts, tiles, frames): how the `parts` of a close-up share out the cells of class `k`."""
    short, long = (np.arange(one.presence.shape[2]) * one.seconds / one.overlap for one in (parts, classes))
    places = (short[:, None] + classes.lags[k].mean() - long) / classes.seconds
    windows = (np.cos(np.pi * places.clip(-0.5, 0.5)) ** 4).astype(np.float32)
    power = parts.presence[:-1].clip(0) ** 2 @ windows + _TINY
    return np.asarray(power / power.sum(axis=0)).repeat(classes.presence.shape[1] // power.shape[1], axis=1)
