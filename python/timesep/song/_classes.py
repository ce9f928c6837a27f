"""Classes of cells, each perhaps a singer, and their fitting by the core's EM."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress
from timesep.song._block import OVERLAP, Block, Floats
from timesep.song._evidence import median_lags, signatures


class _Settings(NamedTuple):
    """As in `SingerOptions` of `timesep/song.hpp`, but for the reach in Hz. All are fitted to simulated seas."""

    reach: float
    share: float
    sharpness: float
    background: float


_STILL = 0.28  # Most near singers in a calm sea gave over 0.3; waves, swimming, echoes or distance, under 0.27.

_SETTINGS = {  # By whether the array is compact, and whether the singers are already apart.
    (False, False): _Settings(reach=60, share=0.5, sharpness=0.95, background=0.7),
    (False, True): _Settings(reach=32, share=0.6, sharpness=0.95, background=1.0),
    (True, False): _Settings(reach=80, share=0.5, sharpness=0.99, background=0.2),
    (True, True): _Settings(reach=32, share=0.6, sharpness=0.99, background=0.2),
}


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """The state of EM on one spectrogram of a block. `timesep/song.hpp` describes the arrays."""

    seconds: float
    overlap: int
    """Frames over each sample."""
    compact: bool
    presence: Floats
    """The last row is the background's."""
    drift: NDArray[np.float64]
    patterns: Floats | None = None
    kernels: Floats | None = None
    sums: Floats | None = None
    scores: Floats | None = None
    masks: Floats | None = None

    def __len__(self) -> int:
        return len(self.drift)

    @property
    def _framing(self) -> tuple[float, int, bool]:
        return self.seconds, self.overlap, self.compact

    @property
    def still(self) -> bool:
        """Whether the steady patterns foretell much of the cells: the mean of pattern · Stokes vector is great."""
        assert self.sums is not None
        assert self.patterns is not None
        explained = np.einsum("hkpsf,kpsf->", self.sums[:, :, :, :3], self.patterns)
        return bool(explained > _STILL * self.sums[:, :, :, 3].sum())

    @property
    def coherence(self) -> float:
        """The mean product of two Stokes vectors of one class and bin, where the song is loud. Echoes lower it."""
        assert self.sums is not None
        sums, presence = self.sums.sum(axis=0), self.presence[:-1].clip(0)
        cells, energy = sums[:, :, 3], np.einsum("kbt,kbt->kb", presence, presence).repeat(_core.SONG_TILE, axis=1)
        products = (np.sum(sums[:, :, :3] ** 2, axis=2) - cells).clip(0) / (cells**2 - cells).clip(1)
        weights = energy[:, None] * (cells > 0)
        return float(np.sum(products * weights) / (weights.sum() + 1e-9))

    @property
    def lags(self) -> NDArray[np.float64]:
        """(classes, channels): seconds behind the first channel, or 0 where that is not known."""
        assert self.sums is not None
        with_first = signatures(self.sums)[:, : self.drift.shape[1] - 1]
        return np.pad(np.nan_to_num(median_lags(with_first)) * self.seconds / with_first.shape[2], ((0, 0), (1, 0)))

    @property
    def lag_gaps(self) -> NDArray[np.float64]:
        """For each two classes, the most by which their lags differ."""
        lags = self.lags
        return np.asarray(np.abs(lags[:, None] - lags).max(axis=2))

    def spectrogram(self, block: Block) -> _core.Spectrogram:
        return block.spectrogram(self.seconds, self.overlap, self.presence.shape[1] * _core.SONG_TILE)

    def merged(self, merges: list[tuple[int, int]]) -> Self:
        """Without the first class of each of `merges`. Its cells go to the second, which may be the background."""
        assert self.patterns is not None
        assert self.kernels is not None
        presence, kept = self.presence.copy(), np.ones(len(self), bool)
        for part, whole in merges:
            presence[whole] += presence[part]
            kept[part] = False
        presence = presence[[*kept, True]]
        return type(self)(*self._framing, presence, self.drift[kept], self.patterns[kept], self.kernels[kept])

    def divided(self, shares: list[Floats]) -> Self:
        """Each class as one or more, which take the (parts, tiles or 1, frames or 1) `shares` of its cells."""
        assert self.kernels is not None
        parts = [len(share) for share in shares]
        presence = np.concatenate([*map(np.multiply, self.presence, shares), self.presence[-1:]])
        drift, kernels = self.drift.repeat(parts, axis=0), self.kernels.repeat(parts, axis=0)
        return type(self)(*self._framing, presence, drift, None, kernels)

    def fit(
        self,
        block: Block,
        iterations: int,
        progress: Progress | None = None,
        *,
        rivals: bool = False,
        finish: bool = False,
        masks: bool = False,
    ) -> Self:
        """More EM. To `finish` is to take in more of the faint cells, and let the phases on a compact array bend.

        `rivals` may not share lags. That drives guesses apart, but hides that two classes are one singer.
        """
        settings = _SETTINGS[self.compact, finish]
        found = self.spectrogram(block).fit_singers(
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
            rivalry=float(rivals),
            plane_waves=not finish,
            masks=masks,
            threads=block.threads,
            progress=progress,
        )
        return type(self)(self.seconds, self.overlap, self.compact, *found)

    def extended(self, spectrogram: _core.Spectrogram) -> Self:
        """The same presence in the frames of rendering. Above its band, each frame is shared out as below."""
        places = np.arange(spectrogram.frames) * self.overlap / OVERLAP
        before, after = (self.presence.take(to(places).astype(int), axis=2, mode="clip") for to in (np.floor, np.ceil))
        presence = before + after
        above = presence.mean(axis=1, keepdims=True).repeat(spectrogram.bins // _core.SONG_TILE - presence.shape[1], 1)
        return type(self)(self.seconds, OVERLAP, self.compact, np.concatenate([presence, above], axis=1), self.drift)
