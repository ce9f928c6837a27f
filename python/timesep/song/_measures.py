"""The two yardsticks of Zhang and White, for scenes whose true images are known."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep._audio import as_audio, as_rate, require_finite
from timesep.song._block import OVERLAP, transform


def sdr(estimates: ArrayLike, images: ArrayLike) -> NDArray[np.float64]:
    """The signal to distortion ratio of each true image in dB, by equation 19: no gain or filter is fitted.

    Parameters
    ----------
    estimates, images : array_like, shape (sources, samples, channels)
        They are paired so that the sum of the ratios is greatest. An image left without an estimate scores 0 dB.

    Examples
    --------
    >>> images = np.eye(2).reshape(2, 2, 1)
    >>> sdr(0.9 * images[::-1], images).round(1).tolist()
    [20.0, 20.0]
    """
    from scipy.optimize import linear_sum_assignment

    found, true = _as_images(estimates, "estimates"), _as_images(images, "images")
    if found.shape[1:] != true.shape[1:]:
        raise ValueError(f"estimates has shape {found.shape} and images {true.shape}; give equal samples and channels")
    ratios, tiny = np.zeros((len(true), max(len(found), len(true)))), np.finfo(np.float64).tiny
    for i, image in enumerate(true):
        for j, estimate in enumerate(found):
            wanted, error = (np.log10(np.sum(part**2) + tiny) for part in (image, estimate - image))
            ratios[i, j] = 10 * (wanted - error)
    rows, columns = linear_sum_assignment(ratios[:, : len(found)], maximize=True)
    scores = np.zeros(len(true))
    scores[rows] = ratios[rows, columns]
    return scores


def ideal_images(audio: ArrayLike, images: ArrayLike, fs: float, *, frame: float = 0.512) -> NDArray[np.float64]:
    """`audio` under the ideal binary masks of equation 20, which give each cell to its loudest singer.

    Noise has no mask of its own, so in noise this is no upper bound.

    Parameters
    ----------
    audio : array_like, shape (samples, channels)
    images : array_like, shape (sources, samples, channels)
    frame : float
        Seconds in a frame; rounded to a power of two samples.
    """
    mixture, true = as_audio(audio).astype(np.float64), _as_images(images, "images")
    require_finite(mixture)
    if mixture.shape != true.shape[1:] or not true.size:
        raise ValueError(f"audio has shape {mixture.shape} and images {true.shape}; give equal samples and channels")
    if not 0.01 <= frame <= 10:
        raise ValueError(f"frame is {frame!r}; give seconds, from 0.01 to 10")
    size, level = max(1 << round(np.log2(frame * as_rate(fs))), 64), float(mixture.std()) or 1.0
    whole, *parts = (transform((sound.T / level).astype(np.float32), size, OVERLAP, 0) for sound in (mixture, *true))
    loudest = np.argmax([part.power() for part in parts], axis=0)
    masks = (loudest == np.arange(len(true))[:, None, None]).astype(np.float32)
    return whole.masked(masks, threads=0).swapaxes(1, 2).astype(np.float64) * level


def _as_images(images: ArrayLike, name: str) -> NDArray[np.float64]:
    array = np.asarray(images, np.float64)
    if array.ndim != 3 or not np.isfinite(array).all():
        raise ValueError(f"{name} has shape {array.shape}; give finite samples as (sources, samples, channels)")
    return array
