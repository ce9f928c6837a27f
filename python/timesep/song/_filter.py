"""From where each singer is in a block to its sound: soft masks, then Wiener filters."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress, stage
from timesep.song._block import SEARCH_RATE, Block, Floats
from timesep.song._classes import Classes
from timesep.song._method import Rendered
from timesep.song._quality import error_shares
from timesep.song._solo import guess_solo


class _Filter(NamedTuple):
    frames: float
    """Their length, as a multiple of the search's."""
    iterations: int
    contrast: float


# Long frames hold the echoes, so the spatial matrices can part singers who overlap. Short frames part units that
# follow closely. The two filters err differently, and their mean is better than either. Fitted to simulated seas.
_LONG, _SHORT = _Filter(2.0, 3, 0.55), _Filter(0.25, 1, 0.7)
_OVERLAP, _ITERATIONS = 3, 4  # Frames over each sample in the filters, and rounds of EM before them.
_NEGLIGIBLE = 0.003  # Of the faintest singer's energy: a background under this is not worth filtering out. Guessed.


@dataclass(frozen=True, slots=True, eq=False)
class Presence:
    """What the search found, in little room."""

    seconds: float
    overlap: int
    compact: bool
    presence: NDArray[np.float16]
    """As in `Classes`, with each two tiles joined."""
    drift: NDArray[np.float64]
    odds: NDArray[np.float64]
    """The log odds that each two classes are one singer."""
    rate = 2 * SEARCH_RATE

    @classmethod
    def of(cls, classes: Classes, odds: NDArray[np.float64]) -> Self:
        presence = (classes.presence[:, ::2] + classes.presence[:, 1::2]).clip(0, 6e4)
        return cls(classes.seconds, classes.overlap, classes.compact, presence.astype(np.float16), classes.drift, odds)

    def render(self, block: Block, groups: list[list[int]], progress: Progress) -> Rendered:
        block.remove_snaps()
        spectrogram = block.spectrogram(self.seconds)
        presence = np.array([self.presence[group].sum(axis=0, dtype=np.float32) for group in [*groups, [-1]]])
        start = Classes(
            self.seconds, self.overlap, self.compact, presence.repeat(2, axis=1), self.drift[[one[0] for one in groups]]
        )
        classes = start.extended(spectrogram).fit(block, _ITERATIONS, stage(progress, 0.1, 0.4), finish=True)
        assert classes.masks is not None
        guess_solo(block, self.seconds, classes.masks)
        odds = np.array([[self.odds[np.ix_(one, other)].max() for other in groups] for one in groups])
        np.fill_diagonal(odds, -np.inf)
        errors = error_shares(spectrogram, classes.masks, odds, self.compact)
        rough = spectrogram.masked(classes.masks, threads=block.threads)
        drift, energy = np.vstack([classes.drift, 0 * classes.drift[0]]), _energies(rough)
        if energy[-1] < _NEGLIGIBLE * energy[:-1].min():  # Otherwise the background is filtered as one more singer.
            rough, drift = rough[:-1], drift[:-1]
        del classes, spectrogram

        def refined(images: Floats, how: _Filter, progress: Progress | None) -> Floats:
            return block.spectrogram(how.frames * self.seconds, _OVERLAP).wiener_filter(
                images,
                drift,
                iterations=how.iterations,
                contrast=how.contrast,
                compact=self.compact,
                threads=block.threads,
                progress=progress,
            )

        images = refined(rough, _LONG, stage(progress, 0.4, 0.8))
        del rough
        images += refined(images, _SHORT, stage(progress, 0.8, 1))
        images = images[: len(groups)]
        images /= 2
        energy = _energies(images)
        return Rendered(images, energy, energy * errors)


def _energies(images: Floats) -> NDArray[np.float64]:
    return np.asarray(np.einsum("kmt,kmt->km", images, images).sum(axis=1, dtype=np.float64))
