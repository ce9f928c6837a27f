"""From where each singer is in a block to its sound: soft masks, then Wiener filters."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress, stage
from timesep.song import _short
from timesep.song._array import FRAME
from timesep.song._block import SEARCH_RATE, Block, Floats
from timesep.song._classes import Classes
from timesep.song._method import Rendered
from timesep.song._quality import Weights, errors, products
from timesep.song._repeats import with_repeats
from timesep.song._solo import guess_solo


class _Settings(NamedTuple):
    rounds: int
    """Of EM before the filters."""
    before: float
    after: float
    """The `hertz` of `share_out`, before the long filter and after it. The first gains only where the spatial matrices
    say little. More gains a little, at a cost in time."""
    long_rounds: int
    """After the short filter, a third gains little, and its frames are dear."""
    coherences: tuple[float, float]
    """At which the long filter has each of `_LONG_CONTRASTS`."""
    quality: Weights


# Long frames hold the echoes, so the spatial matrices can part singers who overlap. Short frames part units that
# follow closely. All are fitted to simulated seas.
_COMPACT = _Settings(4, 0, 0, 3, (0.35, 0.65), Weights(1.1, 1.8, 0.4))
_STILL = _Settings(3, 0, 450, 3, (0.15, 0.36), Weights(1.6, 0.55, 1.4))
_MOVING = _Settings(4, 300, 800, 2, (0.15, 0.36), Weights(0.85, 1.05, 2.5))
_VERY_WIDE = _Settings(4, 300, 800, 2, (0.15, 0.36), Weights(2.5, 0.7, 3.5))
_LONG_FRAMES = 2.0  # So many times the search's.
_LONG_CONTRASTS = (0.85, 0.55)  # Scattered sound blurs the spatial matrices, and the filter must lean less on them.
# On a compact array, the short filter is a Wiener filter too. The two err differently, so they are blended.
_SHORT_CONTRAST, _LONG_SHARE = 0.75, 0.55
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
    still: bool
    rate = 2 * SEARCH_RATE

    @classmethod
    def of(cls, classes: Classes, odds: NDArray[np.float64]) -> Self:
        presence = (classes.presence[:, ::2] + classes.presence[:, 1::2]).clip(0, 6e4)
        return cls(
            classes.seconds,
            classes.overlap,
            classes.compact,
            presence.astype(np.float16),
            classes.drift,
            odds,
            classes.still,
        )

    def render(self, block: Block, groups: list[list[int]], progress: Progress) -> Rendered:
        very_wide = self.seconds > FRAME
        settings = _COMPACT if self.compact else _VERY_WIDE if very_wide else _STILL if self.still else _MOVING
        block.remove_snaps()
        spectrogram = block.spectrogram(self.seconds)
        presence = np.array([self.presence[group].sum(axis=0, dtype=np.float32) for group in [*groups, [-1]]])
        start = Classes(
            self.seconds, self.overlap, self.compact, presence.repeat(2, axis=1), self.drift[[one[0] for one in groups]]
        )
        classes = start.extended(spectrogram)
        for done in range(1, settings.rounds + 1):
            classes = with_repeats(classes).fit(block, 1, finish=True, masks=done == settings.rounds)
            progress(0.1 + 0.3 * done / settings.rounds)
        assert classes.masks is not None
        guess_solo(block, self.seconds, classes.masks)
        rough = spectrogram.masked(classes.masks, threads=block.threads)
        drift, energy = np.vstack([classes.drift, 0 * classes.drift[0]]), products(rough, rough)
        if energy[-1] < _NEGLIGIBLE * energy[:-1].min():  # Otherwise the background is filtered as one more singer.
            rough, drift = rough[:-1], drift[:-1]
        contrast = float(np.interp(classes.coherence, settings.coherences, _LONG_CONTRASTS))
        lags = classes.lags
        del classes, spectrogram
        if settings.before:
            rough[: len(groups)] = _short.share_out(block, rough, lags, settings.before, None)
            rough[len(groups) :] = block.sound - rough[: len(groups)].sum(axis=0)

        def refined(images: Floats, seconds: float, rounds: int, contrast: float, progress: Progress | None) -> Floats:
            return block.spectrogram(seconds, _short.OVERLAP).wiener_filter(
                images,
                drift,
                iterations=rounds,
                contrast=contrast,
                compact=self.compact,
                threads=block.threads,
                progress=progress,
            )

        long = refined(rough, _LONG_FRAMES * self.seconds, settings.long_rounds, contrast, stage(progress, 0.4, 0.8))
        del rough
        if self.compact:
            images = refined(long, _short.SECONDS, 1, _SHORT_CONTRAST, stage(progress, 0.8, 1))[: len(groups)]
            images *= 1 - _LONG_SHARE
            images += _LONG_SHARE * long[: len(groups)]
        else:
            images = _short.share_out(block, long, lags, settings.after, stage(progress, 0.8, 1))
        block.silence(images)  # The long filter also foretells what a channel would have heard had it been live.
        odds = np.array([[self.odds[np.ix_(one, other)].max() for other in groups] for one in groups])
        np.fill_diagonal(odds, -np.inf)
        error = errors(block, images, odds, settings.quality)
        return Rendered(images, products(images, images) + error, error)
