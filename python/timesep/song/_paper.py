"""The method of Zhang and White, "A blind source separation approach for humpback whale song separation"."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._control import Progress, stage, whole_number
from timesep.song._block import SEARCH_RATE, Block, Floats
from timesep.song._method import Found, Rendered

_SWEEPS = 20  # The most of each stage of alignment.


@dataclass(frozen=True, slots=True)
class ZhangWhite:
    """The paper's method: cluster each frequency bin alone, align the bins' classes, and apply binary masks.

    It cannot count, so `unmix` needs `n_sources` with it. Like the paper, it works on the band under 4 kHz.
    """

    frame: float = 0.512
    """Seconds in a frame; rounded to a power of two samples at 8 kHz."""
    noise_median: float = 1.5
    """β of the noise mask, which drops the cells under β times their bin's median power. 0 keeps them all."""
    dirichlet: float = 10.0
    """φ of the prior on each bin's mixture ratios; 1 is flat."""
    iterations: int = 30

    def __post_init__(self) -> None:
        for name, least, most in (("frame", 0.032, 4.096), ("noise_median", 0, 1e6), ("dirichlet", 1, 1e6)):
            if not isinstance(value := getattr(self, name), Real) or not least <= float(value) <= most:
                raise ValueError(f"{name} is {value!r}; give a number from {least} to {most}")
        whole_number(self.iterations, "iterations", 1, 1000)


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """The class of each cell of a block, or -1 for noise."""

    seconds: float
    labels: NDArray[np.int8]
    rate = SEARCH_RATE

    def render(self, block: Block, groups: list[list[int]], progress: Progress) -> Rendered:
        masks = np.array([np.isin(self.labels, group) for group in groups], np.float32)
        images = block.spectrogram(self.seconds).masked(masks, threads=block.threads)
        return Rendered(images, np.ones(len(groups)), np.full(len(groups), np.nan))


def cluster_bins(block: Block, count: int, method: ZhangWhite, progress: Progress) -> Found:
    spectrogram = block.spectrogram(method.frame)
    posteriors = spectrogram.fit_lines(
        count,
        iterations=method.iterations,
        dirichlet=method.dirichlet,
        noise_median=method.noise_median,
        threads=block.threads,
        progress=stage(progress, 0, 0.6),
    )
    order = align_bins(posteriors.transpose(2, 0, 1))
    posteriors = np.take_along_axis(posteriors, order.T[:, None], axis=0)
    labels = np.where(posteriors.any(axis=0), posteriors.argmax(axis=0), -1).astype(np.int8)
    masks = (labels == np.arange(count)[:, None, None]).astype(np.float32)
    cells = np.einsum("ktf,tf->kf", masks, spectrogram.weights()) + 1
    signatures = np.stack(
        [
            np.einsum("ktf,tf->kf", masks, spectrogram.cross_spectra(*pair)) / cells
            for pair in _core.song_pairs(spectrogram.channels)
        ],
        axis=1,
    )
    return Found(Labels(method.frame, labels), signatures, block.rate / 2, np.zeros((count, spectrogram.channels)))


def align_bins(posteriors: Floats) -> NDArray[np.intp]:
    """From (bins, classes, frames), the order of each bin's classes that makes them alike across bins.

    Likeness is the correlation over time of equation 17: first with the mean of all bins, then with the three bins on
    either side and those around half and twice the frequency.
    """
    bins, count, _ = posteriors.shape
    kept = posteriors.any(axis=1, keepdims=True)
    series = (posteriors - posteriors.sum(axis=2, keepdims=True) / kept.sum(axis=2, keepdims=True).clip(1)) * kept
    series = np.ascontiguousarray(series / (np.linalg.norm(series, axis=2, keepdims=True) + 1e-9), np.float32)
    order = np.tile(np.arange(count), (bins, 1))

    def improve(rows: NDArray[np.intp], targets: Floats) -> int:
        best = _best_orders(targets @ series[rows].swapaxes(1, 2))
        moved = (best != np.arange(count)).any(axis=1)
        rows, best = rows[moved], best[moved]
        series[rows], order[rows] = series[rows[:, None], best], order[rows[:, None], best]
        return len(rows)

    every = np.arange(bins)
    for _ in range(_SWEEPS):
        means = series.mean(axis=0)
        if not improve(every, means / (np.linalg.norm(means, axis=1, keepdims=True) + 1e-9)):
            break

    from scipy.sparse import csr_array

    related = np.column_stack(
        [every + step for step in (-3, -2, -1, 1, 2, 3)]
        + [centre + step for centre in (every // 2, every * 2) for step in (-1, 0, 1)]
    )
    rows, columns = np.nonzero((related >= 0) & (related < bins) & (related != every[:, None]))
    links = csr_array((np.ones(len(rows), np.float32), (rows, related[rows, columns])), shape=(bins, bins))
    turns = [(every[first::4], links[first::4]) for first in range(4)]  # Neighbours never move at once.
    for _ in range(_SWEEPS):
        flat = series.reshape(bins, -1)
        if sum(improve(rows, (near @ flat).reshape(len(rows), count, -1)) for rows, near in turns) <= bins // 500:
            break
    return order


def _best_orders(scores: Floats) -> NDArray[np.intp]:
    """For each matrix of `scores`, the column of each row that makes their sum greatest."""
    from itertools import permutations

    from scipy.optimize import linear_sum_assignment

    count = scores.shape[1]
    if count > 4:
        return np.array([linear_sum_assignment(matrix, maximize=True)[1] for matrix in scores])
    orders = np.array(list(permutations(range(count))))
    return np.asarray(orders[scores[:, np.arange(count), orders].sum(axis=2).argmax(axis=1)])
