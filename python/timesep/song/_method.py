"""What a method of unmixing gives for one block, in each of the two passes over a recording."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from timesep._control import Progress
from timesep.song._block import Block, Floats


class Rendered(NamedTuple):
    images: Floats
    """(singers, channels, samples), at the block's rate and level."""
    energy: NDArray[np.float64]
    """Of each singer. A least-squares image is orthogonal to its error, so this is the sum of their energies."""
    error: NDArray[np.float64]
    """The energy that each image's error is thought to have; NaN if the method cannot tell."""


class Model(Protocol):
    """What is kept of a block between the passes."""

    @property
    def rate(self) -> float:
        """The highest rate at which to render it."""

    def render(self, block: Block, groups: list[list[int]], progress: Progress) -> Rendered:
        """One image for each group of classes."""


class Found(NamedTuple):
    model: Model
    signatures: NDArray[np.complex64]
    """(classes, pairs, bins): the mean cross-spectrum of each of the core's pairs of channels."""
    band: float
    """The width of the signatures in Hz."""
    drift: NDArray[np.float64]
    """(classes, channels): the rate of change of each delay."""
