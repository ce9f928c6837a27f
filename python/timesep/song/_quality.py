"""How much of each output is likely to be wrong, judged without the truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timesep.song._block import Block, Floats


class Weights(NamedTuple):
    """A Wiener filter that gives an image y the share g of a mixture x errs by g (1 - g) |x|², which is y · (x - y).
    Our shares are not exact, so the parts of that product are weighted."""

    residual: float
    """Of the image's product with the residual."""
    others: float
    """Of its product with the other images."""
    twins: float
    """Of its energy, times the chance that another output is the same singer, or holds some of its bands."""


_ALONE = 0.3  # The further error of what is guessed while one channel alone is live. Fitted to simulated seas.
_SURENESS = 2.0  # The figure is for the usual case, not the mean of a few ruined outputs and many good ones. Guessed.


def errors(block: Block, images: Floats, odds: NDArray[np.float64], weights: Weights) -> NDArray[np.float64]:
    """The energy of each image's error. `odds` are the log odds that each two outputs are one singer."""
    from scipy.special import expit

    sung = images.sum(axis=0)
    energy, with_sung = products(images, images), products(images, sung)
    alone = images[:, :, block.live_at(np.arange(images.shape[2])).sum(axis=0) == 1]
    return np.asarray(
        weights.residual * products(images, block.sound - sung).clip(0)
        + weights.others * (with_sung - energy).clip(0)
        + weights.twins * expit(_SURENESS * odds.max(axis=1)) * energy
        + _ALONE * products(alone, alone)
        + 1e-7 * energy  # Single precision resolves no less.
    )


def products(images: Floats, others: Floats) -> NDArray[np.float64]:
    """Each image's inner product with its match in `others`, or with one sound."""
    return np.asarray(np.einsum("...mt,...mt->...m", images, others).sum(axis=1, dtype=np.float64))
