"""Which classes are parts of one singer, and which has the least claim to be a singer of its own."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep.song._block import Floats
from timesep.song._classes import Classes
from timesep.song._evidence import cross_terms

Matrix: TypeAlias = NDArray[np.float64]

# The log odds that two classes are parts of one singer are a weighted sum of the terms of `odds_of_one`. The weights
# are logistic regressions on some 350 simulated scenes, which had mirrored, faint and brief singers among them.
_WIDE = {"rays": 9.2, "phase, if small": 3.2, "small": 1.9, "meanwhile": -6.6, "lags, in one unit": 12.3}
_COMPACT = {"small": 3.3, "in one unit": 9.0, "log cost": -2.5}
_WIDE_BAR, _COMPACT_BAR = 5.5, 12.0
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
    """Of `odds_of_one`."""


def weakest(classes: Classes) -> Weakest:
    """A part of another singer goes first, since a singer's parts may each be too faint to count."""
    assert classes.sums is not None
    presence, sums = classes.presence.clip(0), classes.sums.sum(axis=0)
    *singers, background = np.einsum("kbt,kbt->k", presence, presence).astype(np.float64) + 1e-30
    heard = sums[..., 3, :].sum(axis=(0, 2))
    sums = sums[:, heard >= heard.max() / 10]  # A pair with a channel that has stopped says little or nothing.
    energy, cells = np.array(singers), sums[..., 3, :].sum(axis=(1, 2), dtype=np.float64) + 1e-9
    smallness = -np.log(energy / energy.max() * cells / cells.max()) / 2
    odds = odds_of_one(sums, presence[:-1], smallness, classes.compact)
    needed = np.where(_repeatability(classes.sums) < _LEAST_REPEATABILITY, np.inf, _OVER_BACKGROUND * background)
    faintness = np.log(needed.clip(*np.multiply(_SHARES, energy.max())) / energy)
    if odds.max() > min(faintness.max(), 0):
        whole, part = sorted(map(int, np.unravel_index(odds.argmax(), odds.shape)), key=lambda k: smallness[k])
        return Weakest(float(odds.max()), part, whole, odds)
    return Weakest(float(faintness.max()), int(faintness.argmax()), len(classes), odds)


def odds_of_one(sums: Floats, presence: Floats, smallness: NDArray[np.float64], compact: bool) -> Matrix:
    """For each two classes, the log odds that they are one singer. `smallness` is -log(size / the greatest size).

    A singer that moves splits into classes that take turns; one that fades, into classes that share its units. Two
    singers that are mirrored about a pair have nearly the same lags too, but do neither.
    """
    from scipy.fft import ifft
    from scipy.ndimage import gaussian_filter1d, uniform_filter, uniform_filter1d

    bands = presence.reshape(len(presence), -1, 4, presence.shape[2]).sum(axis=2)
    in_one_unit = _cosines(np.sqrt(uniform_filter(bands, (1, 3, 5)).clip(0)))
    small = np.maximum.outer(smallness, smallness)
    if compact:
        terms = {"small": small, "in one unit": in_one_unit, "log cost": np.log(_merging_cost(sums).clip(1e-3))}
    else:
        cross, cells = cross_terms(sums)
        power = np.abs(ifft(cross / np.sqrt(cells + 8))) ** 2
        power -= np.median(power[..., ::5], axis=2, keepdims=True) / np.float32(np.log(2))
        wander = round(_WANDER * min(_extent(power) / _FULL_EXTENT, 1) ** 2)
        widths = min(_RAY, wander + 1), max(wander, 1), _OUTLINE
        rays, moving, outline = (uniform_filter1d(power, width, mode="wrap") for width in widths)
        terms = {
            "rays": _best_match(rays - outline, 2 * wander // 3),
            "phase, if small": _coherence(cross, cells) * small,
            "small": small,
            "meanwhile": _cosines(gaussian_filter1d(bands.sum(axis=1), bands.shape[2] / 15)),
            "lags, in one unit": _cosines(moving) * in_one_unit,
        }
    weights, bar = (_COMPACT, _COMPACT_BAR) if compact else (_WIDE, _WIDE_BAR)
    odds = np.sum([weight * terms[name] for name, weight in weights.items()], axis=0) - bar
    np.fill_diagonal(odds, -np.inf)
    return np.asarray(odds)


def _extent(power: Floats) -> int:
    """The lag, either way, within which half of (classes, pairs, lags) lies."""
    total = power.sum(axis=(0, 1))
    within = np.cumsum((total + total[::-1])[: len(total) // 2])
    return int(np.argmax(within >= within.max() / 2))


def _best_match(profiles: Floats, most: int) -> Matrix:
    """For each two classes, the correlation of their (pairs, lags) at the shift where it is greatest for each pair."""
    profiles = profiles / (np.linalg.norm(profiles, axis=2, keepdims=True) + np.float32(1e-20))
    shifted = (np.roll(profiles, shift, axis=2) for shift in range(most + 1))
    best = np.max([np.einsum("jpl,kpl->jkp", profiles, other) for other in shifted], axis=0)
    return np.asarray(np.maximum(best, best.swapaxes(0, 1)).mean(axis=2), np.float64)


def _repeatability(sums: Floats) -> NDArray[np.float64]:
    """How far each class's cross-spectra repeat from one set of frames to the other, in standard deviations."""
    cross, cells = cross_terms(sums)
    even, odd = cross / np.sqrt(cells + 1)
    products = (even * odd.conj()).reshape(len(even), -1)
    spread = np.sqrt(np.sum(np.abs(products) ** 2, axis=1, dtype=np.float64) / 2)
    return np.asarray(products.real.sum(axis=1, dtype=np.float64) / (spread + 1e-9))


def _coherence(cross: NDArray[np.complex64], cells: Floats) -> Matrix:
    """For each two classes, the correlation of their cross-spectra in the bins that they share, at the best shift."""
    from scipy.fft import ifft

    means, weights, bins = cross / (cells + 1), cells / (cells + 1), cross.shape[-1]
    powers = np.einsum("jpf,kpf->jkp", np.abs(means) ** 2, weights**2)
    one, other = np.triu_indices(len(cross), 1)
    pooled = np.einsum(
        "...j->...", (means[one] * means[other].conj()).reshape(len(one), cross.shape[1], bins // 16, 16)
    )
    shifts = ifft(pooled, bins // 8, norm="forward")[..., np.arange(-24, 24)]  # In half lags.
    coherence = np.zeros((len(cross), len(cross)))
    sizes = np.sqrt(powers[one, other] * powers[other, one]) + 1e-9
    coherence[one, other] = coherence[other, one] = np.mean(np.abs(shifts).max(axis=-1) / sizes, axis=1)
    return coherence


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
