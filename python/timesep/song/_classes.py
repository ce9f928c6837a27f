"""Classes of cells, each perhaps a singer, and their fitting by the core's EM."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress
from timesep.song._block import OVERLAP, Block, Floats
from timesep.song._evidence import band_orders


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """The state of EM on one spectrogram of a block. `timesep/song.hpp` describes the arrays."""

    seconds: float
    presence: Floats
    drift: NDArray[np.float64]
    spatial: Floats | None = None
    sums: Floats | None = None
    masks: Floats | None = None

    def __len__(self) -> int:
        return len(self.presence)

    def without(self, index: int, heir: int | None) -> Self:
        """One class fewer. Its cells go to `heir`, or else to whoever wins them."""
        kept, presence = np.arange(len(self)) != index, self.presence.copy()
        if heir is not None:
            presence[heir] += presence[index]
        spatial = None if self.spatial is None else self.spatial[kept]
        return type(self)(self.seconds, presence[kept], self.drift[kept], spatial)

    def realigned(self, band_hz: float) -> Self:
        """With exchanged bands put right. The spatial matrices are forgotten."""
        assert self.sums is not None
        width = min(1 << round(np.log2(band_hz * self.seconds)), self.sums.shape[-1] // 4)
        orders = band_orders(self.sums, width)
        presence = np.take_along_axis(self.presence, orders[:, :: _core.SONG_TILE, None], axis=0)
        sums = np.take_along_axis(self.sums, orders[None, :, None, None], axis=1)
        return type(self)(self.seconds, presence, self.drift, None, sums)

    def fit(self, block: Block, iterations: int, progress: Progress | None = None, *, finish: bool = False) -> Self:
        """More EM. A cell's prior comes from within 48 Hz of it, or 32 Hz to finish."""
        found = block.spectrogram(self.seconds).fit_singers(
            self.presence,
            self.drift,
            self.spatial,
            iterations=iterations,
            reach=max(round((32 if finish else 48) * self.seconds / _core.SONG_TILE), 2),
            finish=finish,
            threads=block.threads,
            progress=progress,
        )
        return type(self)(self.seconds, *found)

    def reframed(self, block: Block, seconds: float) -> Self:
        """The same presence on other frames. The spatial matrices are forgotten, and with them what they overfitted."""
        from scipy.ndimage import correlate1d

        frame, step = block.frame(seconds), seconds / self.seconds
        frames = -(-block.sound.shape[1] * OVERLAP // frame) + 1
        presence = correlate1d(self.presence.clip(0), [0.5, 1, 0.5], axis=2) if step > 1 else self.presence.clip(0)
        places = (np.arange(frames) * step).clip(max=presence.shape[2] - 1)
        before, late = places.astype(int), (places % 1).astype(np.float32)
        presence = presence.take(before, axis=2) * (1 - late) + presence.take(before + 1, axis=2, mode="clip") * late
        if step >= 1:
            presence = presence.repeat(round(step), axis=1)
        else:
            presence = presence.reshape(len(self), -1, round(1 / step), frames).sum(axis=2)
        # Above the band that was searched, each frame starts as it is shared out below.
        above = presence.mean(axis=1, keepdims=True).repeat(frame // 2 // _core.SONG_TILE - presence.shape[1], 1)
        return type(self)(seconds, np.concatenate([presence, above], axis=1), self.drift)
