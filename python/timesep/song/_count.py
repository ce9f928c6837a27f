"""Which classes are parts of one singer, and which has the least claim to be a singer of its own."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep.song._block import Floats
from timesep.song._classes import Classes
from timesep.song._evidence import cross_terms

Matrix: TypeAlias = NDArray[np.float64]

# The log odds that two classes are parts of one singer are a weighted sum of the terms of `_terms`. The weights, for a
# wide and a compact array, are logistic regressions on the last steps of the search in some 350 simulated scenes, which
# had mirrored, faint, brief and low-pitched singers among them.
_WEIGHTS = {
    "constant": (-2.85, -2.1),
    "unlike": (-2.7, -2.55),
    "same rays": (3.0, 0.0),
    "foretold": (4.5, 0.7),
    "small": (0.85, 0.5),
    "faint": (2.5, 1.0),
    "repeatable": (-1.15, -1.65),
    "meanwhile": (-6.4, -0.9),
    "same bands": (-4.8, -5.3),
    "same units": (11.1, 11.1),
}
# A near singer's energy is so many times the background's, but need not pass the greater share of the loudest
# singer's, and must pass the lesser. Fitted to the same scenes.
_OVER_BACKGROUND, _SHARES = 9.0, (0.02, 0.12)
_LEAST_REPEATABILITY = 8.0  # Standard deviations. Under this, a class may be one chance sound, and needs that share.
_RAY, _WANDER, _OUTLINE = 3, 15, 31  # Lags: a ray's width, how far motion moves it, and the width of a group of rays.
_FULL_EXTENT = 110  # On an array whose lags are shorter than this, motion moves them less. Guessed.


class Weakest(NamedTuple):
    doubt: float
    """Above 0 if it is no singer."""
    place: int
    heir: int
    """The class that should take its cells, which may be the background."""
    odds: Matrix
    """The log odds that each two classes are one singer."""


def weakest(classes: Classes) -> Weakest:
    """A part of another singer goes first, since a singer's parts may each be too faint to count."""
    assert classes.sums is not None
    presence = classes.presence.clip(0)
    *singers, background = np.einsum("kbt,kbt->k", presence, presence).astype(np.float64) + 1e-30
    energy, repeatability = np.array(singers), _repeatability(classes.sums)
    terms, smallness = _terms(classes, energy, repeatability)
    odds = np.sum([weights[classes.compact] * terms[name] for name, weights in _WEIGHTS.items()], axis=0)
    np.fill_diagonal(odds, -np.inf)
    needed = np.where(repeatability < _LEAST_REPEATABILITY, np.inf, _OVER_BACKGROUND * background)
    faintness = np.log(needed.clip(*np.multiply(_SHARES, energy.max())) / energy)
    if odds.max() > min(faintness.max(), 0):
        whole, part = sorted(map(int, np.unravel_index(odds.argmax(), odds.shape)), key=lambda k: smallness[k])
        return Weakest(float(odds.max()), part, whole, odds)
    return Weakest(float(faintness.max()), int(faintness.argmax()), len(classes), odds)


def _terms(classes: Classes, energy: Matrix, repeatability: Matrix) -> tuple[dict[str, Matrix], Matrix]:
    """For each two classes, the signs that they are one singer; and for each, -log(its size / the greatest size).

    A singer that moves splits into classes that take turns; one that fades, into classes that share its units. Either
    way, the greater part's model foretells the cells of the lesser. Two singers that are mirrored about a pair have
    nearly the same lags too, but do none of this.
    """
    from scipy.ndimage import gaussian_filter1d, uniform_filter

    assert classes.sums is not None
    assert classes.scores is not None
    sums = classes.sums.sum(axis=0)
    heard = sums[..., 3, :].sum(axis=2, dtype=np.float64) + 1e-9
    live = heard.sum(axis=0) >= heard.sum(axis=0).max() / 10  # A channel that has stopped says little or nothing.
    sums, cells = sums[:, live], heard.mean(axis=1)
    smallness = -np.log(energy / energy.max() * cells / cells.max()) / 2

    def of_lesser(values: Matrix) -> Matrix:
        return np.where(smallness[:, None] > smallness, values, values.T)

    presence = classes.presence[:-1].clip(0)
    bands = presence.reshape(len(classes), -1, 4, presence.shape[2]).sum(axis=2)
    if classes.compact:
        unlike, rays = _merging_cost(sums).clip(1e-3), np.zeros((len(classes), len(classes)))
    else:
        lags, rays = _lag_likeness(sums)
        unlike = 1.01 - lags
    return {
        "constant": np.ones_like(unlike),
        "unlike": np.log(unlike),
        "same rays": rays,
        "foretold": of_lesser(classes.scores.sum(axis=0, dtype=np.float64) / cells[:, None]),
        "small": of_lesser(smallness[:, None]),
        "faint": of_lesser(-np.log(energy / energy.max())[:, None]),
        "repeatable": of_lesser(np.log(repeatability.clip(1))[:, None]),
        "meanwhile": _cosines(gaussian_filter1d(bands.sum(axis=1), bands.shape[2] / 15)),
        "same bands": _cosines(np.sqrt(presence.sum(axis=2))),
        "same units": _cosines(np.sqrt(uniform_filter(bands, (1, 3, classes.overlap + 1)).clip(0))),
    }, smallness


def _lag_likeness(sums: Floats) -> tuple[Matrix, Matrix]:
    """For each two classes, how alike their power is against lag: blurred as motion blurs it, and ray by ray."""
    from scipy.fft import ifft
    from scipy.ndimage import uniform_filter1d

    cross, cells = cross_terms(sums)
    power = np.abs(ifft(cross / np.sqrt(cells + 8))) ** 2
    power -= np.median(power[..., ::5], axis=2, keepdims=True) / np.float32(np.log(2))
    wander = round(_WANDER * min(_extent(power) / _FULL_EXTENT, 1) ** 2)
    widths = min(_RAY, wander + 1), max(wander, 1), _OUTLINE
    rays, moving, outline = (uniform_filter1d(power, width, mode="wrap") for width in widths)
    return _cosines(moving), np.mean([_cosines(pair) for pair in (rays - outline).swapaxes(0, 1)], axis=0)


def _extent(power: Floats) -> int:
    """The lag, either way, within which half of (classes, pairs, lags) lies."""
    total = power.sum(axis=(0, 1))
    within = np.cumsum((total + total[::-1])[: len(total) // 2])
    return int(np.argmax(within >= within.max() / 2))


def _repeatability(sums: Floats) -> NDArray[np.float64]:
    """How far each class's cross-spectra repeat from one set of frames to the other, in standard deviations."""
    cross, cells = cross_terms(sums)
    even, odd = cross / np.sqrt(cells + 1)
    products = (even * odd.conj()).reshape(len(even), -1)
    spread = np.sqrt(np.sum(np.abs(products) ** 2, axis=1, dtype=np.float64) / 2)
    return np.asarray(products.real.sum(axis=1, dtype=np.float64) / (spread + 1e-9))


def _merging_cost(sums: Floats) -> Matrix:
    """For each two classes, the share of their cross terms' log likelihood that one pattern for both would lose."""
    bands = sums.reshape(*sums.shape[:-1], -1, min(256, sums.shape[-1])).sum(axis=-1, dtype=np.float32)

    def likelihood(sums: Floats) -> Matrix:
        cross, cells = cross_terms(sums)
        return np.asarray(np.sum(-cells * np.log1p(-0.9 * np.abs(cross / (cells + 1)) ** 2), axis=(-2, -1)), np.float64)

    apart = likelihood(bands)
    return np.asarray(1 - likelihood(bands[:, None] + bands) / (apart[:, None] + apart + 1e-9))


def _cosines(rows: Floats) -> Matrix:
    rows = rows.reshape(len(rows), -1)
    rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + np.float32(1e-30))
    products = np.einsum("jl,kl->jk", rows, rows).astype(np.float64)
    return np.asarray(products / np.sqrt(np.outer(np.diag(products), np.diag(products)) + 1e-30))
