"""Classes of cells, each perhaps a singer, and their fitting by the core's EM."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress
from timesep.song._block import Block, Floats


class _Settings(NamedTuple):
    """As in `SingerOptions` of `timesep/song.hpp`, but for the reach in Hz. All are fitted to simulated seas."""

    reach: float
    share: float
    sharpness: float
    background: float
    own: float = 0
    rivalry: float = 0


_SETTINGS = {  # By whether the array is compact, and whether the singers are already apart.
    (False, False): _Settings(reach=60, share=0.45, sharpness=0.95, background=0.7, rivalry=1),
    (False, True): _Settings(reach=50, share=0.6, sharpness=0.95, background=1.0, own=0.15),
    (True, False): _Settings(reach=80, share=0.3, sharpness=0.99, background=0.2),
    (True, True): _Settings(reach=32, share=0.6, sharpness=0.99, background=0.2),
}


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """The state of EM on one spectrogram of a block. `timesep/song.hpp` describes the arrays."""

    seconds: float
    compact: bool
    presence: Floats
    """The last row is the background's."""
    drift: NDArray[np.float64]
    patterns: Floats | None = None
    kernels: Floats | None = None
    sums: Floats | None = None
    masks: Floats | None = None

    def __len__(self) -> int:
        return len(self.drift)

    def without(self, index: int, heir: int) -> Self:
        """One class fewer. Its cells go to `heir`, which may be the background."""
        presence = np.delete(self.presence, index, axis=0)
        presence[heir - (heir > index)] += self.presence[index]
        assert self.patterns is not None
        assert self.kernels is not None
        kept = np.arange(len(self)) != index
        return type(self)(
            self.seconds, self.compact, presence, self.drift[kept], self.patterns[kept], self.kernels[kept]
        )

    def fit(self, block: Block, iterations: int, progress: Progress | None = None, *, finish: bool = False) -> Self:
        """More EM. To `finish` is to fit singers that are already apart more closely, and to keep the masks."""
        settings = _SETTINGS[self.compact, finish]
        found = block.spectrogram(self.seconds).fit_singers(
            self.presence,
            self.drift,
            self.patterns,
            self.kernels,
            iterations=iterations,
            reach=max(round(settings.reach * self.seconds / _core.SONG_TILE), 2),
            compact=self.compact,
            share=settings.share,
            sharpness=settings.sharpness,
            background=settings.background,
            own=settings.own,
            rivalry=settings.rivalry,
            masks=finish,
            threads=block.threads,
            progress=progress,
        )
        return type(self)(self.seconds, self.compact, *found)

    def extended(self, spectrogram: _core.Spectrogram) -> Self:
        """The same presence for the block at a higher rate. Above its band, each frame is shared out as below."""
        presence = self.presence.take(np.arange(spectrogram.frames), axis=2, mode="clip")
        above = presence.mean(axis=1, keepdims=True).repeat(spectrogram.bins // _core.SONG_TILE - presence.shape[1], 1)
        return type(self)(self.seconds, self.compact, np.concatenate([presence, above], axis=1), self.drift)
