"""The filter on short frames of a wide array, which do not hold its lags.

Units that collide on one hydrophone miss on the next. A small network weighs that and the other cues of `share_out` in
`timesep/song.hpp`. Its weights are fitted to simulated seas, by `bench/fit_song.py`.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress
from timesep.song._block import Block, Floats

# Both are fitted to simulated seas.
SECONDS = 0.128
OVERLAP = 3
"""Frames over each sample, in every filter."""


@cache
def network() -> list[Floats]:
    """The layers of `ShareNetwork`."""
    return [np.array(layer, np.float32) for layer in json.loads((files("timesep.song") / "_short.json").read_bytes())]


def share_out(
    block: Block, images: Floats, lags: NDArray[np.float64], hertz: float, progress: Progress | None
) -> Floats:
    """Better images of the singers, whose `lags` are (singers, channels), in seconds. One more image is the background.

    Only the most contested tiles are filtered: as many as would fill a band of so many `hertz`.
    """
    return block.spectrogram(SECONDS, OVERLAP).share_out(
        images, lags * block.rate, min(2 * hertz / block.rate, 1), *network(), threads=block.threads, progress=progress
    )
