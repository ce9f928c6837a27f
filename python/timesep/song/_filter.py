"""From where each singer is in a block to its sound: soft masks, then Wiener filters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress, stage
from timesep.song._block import SEARCH_RATE, Block, Floats
from timesep.song._classes import Classes
from timesep.song._method import Rendered

# An image's error is estimated from two shares of its energy, with weights fitted to simulated scenes.
_PER_NOISY = 1.15  # The share that lies in the noise.
_PER_CONTESTED = 2.0  # The share in regions that the search divided between it and other singers.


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
        presence = np.array([self.presence[group].sum(axis=0, dtype=np.float32) for group in groups])
        total = presence.sum(axis=0)
        contested = np.sum(presence * (total - presence), axis=(1, 2)) / (np.sum(presence * total, axis=(1, 2)) + 1e-9)
        start = Classes(self.seconds, presence.repeat(2, axis=1), self.drift[[group[0] for group in groups]])
        images, drift, noisy = _masked(block, start.reframed(block, self.final_seconds), stage(progress, 0.1, 0.4))

        # Long frames hold the echoes, so the spatial matrices can part singers who overlap. Short frames part units
        # that follow closely. The two filters err differently, and their mean is better than either.
        images = block.spectrogram(4 * self.final_seconds).wiener_filter(
            images, drift, iterations=3, contrast=0.6, threads=block.threads, progress=stage(progress, 0.4, 0.8)
        )
        images += block.spectrogram(self.final_seconds / 2).wiener_filter(
            images, drift, iterations=1, contrast=0.8, threads=block.threads, progress=stage(progress, 0.8, 1)
        )
        images /= 2
        energy = np.einsum("kmt,kmt->km", images, images).sum(axis=1, dtype=np.float64)
        return Rendered(images, energy, energy * (_PER_NOISY * noisy + _PER_CONTESTED * contested))


def _masked(block: Block, start: Classes, progress: Progress | None) -> tuple[Floats, NDArray[np.float64], Floats]:
    """Rough images, their drift, and the share of each that lies in the noise."""
    classes, spectrogram = start.fit(block, 5, progress, finish=True), block.spectrogram(start.seconds)
    assert classes.masks is not None
    power = spectrogram.power()
    noise, whole = (np.einsum("ktf,tf->k", classes.masks, p) for p in (power * (1 - spectrogram.weights()), power))
    return spectrogram.masked(classes.masks, threads=block.threads), classes.drift, (noise + 1e-9) / (whole + 1e-9)
