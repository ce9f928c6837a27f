"""From where each singer is in a block to its sound: soft masks, then Wiener filters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress, stage
from timesep.song._block import SEARCH_RATE, Block
from timesep.song._classes import Classes
from timesep.song._method import Rendered

# An image's error is estimated as a sum of two terms, with weights fitted to simulated scenes.
_PER_DOUBT = 2.4  # Of the error that the last Wiener filter expects, which takes its variances for certain.
_PER_CONTESTED = 1.2  # Of the singer's energy in regions that the search shared with other singers.


@dataclass(frozen=True, slots=True, eq=False)
class Presence:
    """What the search found, in little room."""

    seconds: float
    presence: NDArray[np.float16]
    """As in `Classes`, with each two tiles joined."""
    drift: NDArray[np.float64]
    final_seconds: float
    rate = 2 * SEARCH_RATE

    @classmethod
    def of(cls, classes: Classes, final_seconds: float) -> Self:
        presence = (classes.presence[:, ::2] + classes.presence[:, 1::2]).clip(0, 6e4)
        return cls(classes.seconds, presence.astype(np.float16), classes.drift, final_seconds)

    def render(self, block: Block, groups: list[list[int]], progress: Progress) -> Rendered:
        block.remove_snaps()
        seconds, drift = self.final_seconds, self.drift[[group[0] for group in groups]]
        presence = np.array([self.presence[group].sum(axis=0, dtype=np.float32) for group in groups]).repeat(2, axis=1)
        classes = Classes(self.seconds, presence, drift).reframed(block, seconds)
        classes = classes.fit(block, 5, stage(progress, 0.1, 0.4), finish=True)
        assert classes.masks is not None
        images = block.spectrogram(seconds).masked(classes.masks, threads=block.threads)
        # Short frames part units that follow closely, and long ones hold the echoes. Each filter improves on the last.
        for step, factor in enumerate((1, 0.25, 2)):
            progress(0.45 + 0.15 * step)
            spectrogram = block.spectrogram(seconds * factor)
            images, energy, doubt = spectrogram.wiener_filter(images, classes.drift, threads=block.threads)
        total = presence.sum(axis=0)
        contested = np.sum(presence * (total - presence), axis=(1, 2)) / (np.sum(presence * total, axis=(1, 2)) + 1e-9)
        return Rendered(images, energy, _PER_DOUBT * doubt + _PER_CONTESTED * contested * energy)
