"""Which classes are parts of one singer, and which has the least claim to be a singer of its own."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.song._array import FRAME
from timesep.song._block import Block, Floats
from timesep.song._classes import Classes
from timesep.song._evidence import cross_terms
from timesep.song._nearby import nearby_agreement

Matrix: TypeAlias = NDArray[np.float64]

# The log odds that two classes are parts of one singer are a weighted sum of the terms of `_terms`. The weights are
# logistic regressions on the steps of the search in 600 simulated scenes, which had mirrored, faint, brief and
# low-pitched singers among them. They are for a wide array; for one so wide that each frame holds several units, whose
# onsets then say nothing; and for a compact array.
_WEIGHTS = {
    "constant": (2.88, 10.20, 1.80),
    "unlike": (-4.49, 2.83, -0.76),
    "same pattern": (2.38, 1.89, 1.85),
    "same balance": (2.71, 2.76, 0.00),
    "sharp": (1.90, 1.13, -0.40),
    "gain": (2.84, 2.03, 3.08),
    "loud gain": (-3.48, -1.25, -3.09),
    "repeatable": (-0.75, -1.13, -0.19),
    "same onsets": (3.71, -0.08, 7.90),
    "meanwhile": (-5.75, -5.42, -4.95),
    "same bands": (0.81, 0.50, -3.11),
    "same tiles": (5.74, 2.03, 13.72),
}
_LOUD_WEIGHTS = {"unlike": -15.24, "same pattern": 1.07, "same bands": 6.37}  # Of `_loud_terms`, in the second case.
# In the first case, odds this near to even are moved by so much for each unit by which `nearby_agreement` passes the
# neutral value. From a regression on such steps in 180 scenes.
_IN_DOUBT, _NEARBY, _NEUTRAL = 3.0, 10.0, 0.42
# A far singer's rays spread so widely that its parts hold different ones, and disagree. So disagreement counts half
# between classes whose lags are this many seconds apart, and less beyond. Fitted to simulated seas.
_SAME_RAYS = 0.02
# In the second case, classes whose lags are within so many seconds are joined, since `_mirror.py` can part them better.
# Their odds rise by the first figure while the fit is young, and by the second once it has settled.
_SAME_LAG, _SAME_LAG_ODDS = 0.12, (2.0, 10.0)
# And odds fall by the second figure between classes whose lags are further apart than one singer's rays can spread.
_OTHER_LAG, _OTHER_LAG_ODDS = 0.4, 2.5
# Log densities grow with the channels. They are scaled down to these, the most in the usual scene of those fits.
_FITTED_CHANNELS = {False: 3, True: 4}  # By whether the array is compact.
# The longer EM has fitted two parts of a singer, the less alike they look. Of 280 simulated scenes, those that ended
# with odds of -1 to 0 nearly all had a singer too many. So a settled fit adds at least this to the odds.
_SETTLED = 1.0
# A class that is still faint once the fit has settled is more often a fragment than a singer. Before that, it may grow.
_FRAGMENT = 1.3  # Log odds for each nat by which its energy is under half the loudest's. Fitted to those scenes.
_SURE = 5.0  # Merges with log odds over this need no fit between them. Guessed.
# A near singer's energy is so many times the background's, but need not pass the greater share of the loudest
# singer's, and must pass the lesser. Fitted to the same scenes.
_OVER_BACKGROUND, _SHARES = 9.0, (0.02, 0.08)
_LEAST_REPEATABILITY = 8.0  # Standard deviations. Under this, a class may be one chance sound, and needs that share.
_WANDER = 15  # Lags by which motion moves a ray.
_FULL_EXTENT = 110  # On an array whose lags are shorter than this, motion moves them less. Guessed.
_LEAST_GAIN = 0.05  # Nats for each cell: keeps the logarithm of a gain finite. Guessed.
_TILES = 5  # Over which a spectrum is smoothed, as no unit keeps quite its pitch. Guessed.
_TINY = np.float32(1e-20)


class Weakest(NamedTuple):
    doubt: float
    """Above 0 if it is no singer."""
    merges: list[tuple[int, int]]
    """It and the class that should take its cells, which may be the background; then any others beyond doubt."""
    odds: Matrix
    """The log odds that each two classes are one singer."""


def weakest(block: Block, classes: Classes, settled: bool) -> Weakest:
    """A part of another singer goes first, since a singer's parts may each be too faint to count."""
    assert classes.sums is not None
    presence = classes.presence.clip(0)
    *singers, background = np.einsum("kbt,kbt->k", presence, presence).astype(np.float64) + 1e-30
    energy, repeatability = np.array(singers), _repeatability(classes.sums)
    terms, sizes = _terms(classes, energy, repeatability)
    column = 2 if classes.compact else int(classes.seconds > FRAME)
    odds = np.sum([weights[column] * terms[name] for name, weights in _WEIGHTS.items()], axis=0)
    if column == 1:
        odds += sum(_LOUD_WEIGHTS[name] * term for name, term in _loud_terms(classes).items())
        gaps = classes.lag_gaps
        odds += _SAME_LAG_ODDS[settled] * (gaps < _SAME_LAG) - _OTHER_LAG_ODDS * (gaps > _OTHER_LAG)
    odds += settled * (_FRAGMENT * np.log(energy.max() / 2 / np.minimum.outer(energy, energy))).clip(_SETTLED)
    np.fill_diagonal(odds, -np.inf)
    if column == 0 and abs(odds.max()) < _IN_DOUBT:
        excess = nearby_agreement(classes.spectrogram(block), classes) - _NEUTRAL
        odds += _NEARBY * np.maximum(excess, excess / (1 + (classes.lag_gaps / _SAME_RAYS) ** 2))
    needed = np.where(repeatability < _LEAST_REPEATABILITY, np.inf, _OVER_BACKGROUND * background)
    faintness = np.log(needed.clip(*np.multiply(_SHARES, energy.max())) / energy)
    if odds.max() <= min(faintness.max(), 0):
        return Weakest(float(faintness.max()), [(int(faintness.argmax()), len(classes))], odds)
    merges: list[tuple[int, int]] = []
    left = odds.copy()
    while not merges or left.max() > _SURE:
        part, whole = sorted(map(int, np.unravel_index(left.argmax(), left.shape)), key=lambda k: sizes[k])
        merges.append((part, whole))
        left[part] = left[:, part] = -np.inf
    return Weakest(float(odds.max()), merges, odds)


def _terms(classes: Classes, energy: Matrix, repeatability: Matrix) -> tuple[dict[str, Matrix], Matrix]:
    """For each two classes, the signs that they are one singer; and the size of each.

    A singer that moves splits into classes that take turns, and one that is cut into bands, into classes whose units
    start and end together. Either way, each part's pattern foretells the other's cells, and what a model of its own
    gains comes from faint cells as much as from loud ones. Two singers that are mirrored about a pair have nearly the
    same lags too, but do none of this.
    """
    from scipy.ndimage import gaussian_filter1d, uniform_filter1d

    assert classes.sums is not None
    assert classes.scores is not None
    assert classes.patterns is not None
    sums = classes.sums.sum(axis=0)
    heard = sums[..., 3, :].sum(axis=2, dtype=np.float64) + 1e-9
    live = heard.sum(axis=0) >= heard.sum(axis=0).max() / 10  # A channel that has stopped says little or nothing.
    sums, patterns, cells = sums[:, live], classes.patterns[:, live], heard[:, live].mean(axis=1)
    channels = (int(live.sum()) + 3) / 2  # The core compares 2 n - 3 pairs of n channels.
    by_tile = classes.scores * min((_FITTED_CHANNELS[classes.compact] - 1) / (channels - 1), 1)
    sizes, counts = energy * cells, sums[:, :, 3]

    def of_lesser(values: Matrix) -> Matrix:
        return np.where(sizes[:, None] < sizes, values, values.T)

    def gain(scores: Matrix) -> Matrix:
        own = np.diag(scores)
        return np.asarray(np.log((own[:, None] + own - scores - scores.T).clip(0) + _LEAST_GAIN))

    presence = classes.presence[:-1].clip(0)
    spectra, envelopes = np.einsum("kbt->kb", presence), np.einsum("kbt->kt", presence)
    # In row j and column k: the mean log density of j's cells under k's model, where each cell counts once, and where
    # it counts by its amplitude.
    scores = by_tile.sum(axis=0, dtype=np.float64) / cells[:, None]
    in_tiles = np.einsum("kbj->kb", counts.mean(axis=1).reshape(*spectra.shape, -1))
    loud = np.einsum("bjk,jb->jk", by_tile, spectra / (spectra.sum(axis=1)[:, None] + 1e-9) / (in_tiles + 1))
    unlike = np.log(_merging_cost(sums).clip(1e-3)) if classes.compact else np.sqrt((1 - _lag_likeness(sums)).clip(0))
    return {
        "constant": np.ones_like(unlike),
        "unlike": unlike,
        "same pattern": of_lesser(_slopes(sums, patterns, 1)),
        "same balance": _cosines(patterns[:, :, 2]),
        "sharp": of_lesser(np.diag(scores)[:, None]),
        "gain": gain(scores),
        "loud gain": gain(loud),
        "repeatable": of_lesser(np.log(repeatability.clip(1))[:, None]),
        "same onsets": _cosines(np.diff(np.sqrt(envelopes))),
        "meanwhile": _cosines(gaussian_filter1d(envelopes, envelopes.shape[1] / 15)),
        "same bands": _cosines(uniform_filter1d(spectra, _TILES)),
        "same tiles": _cosines(presence),
    }, sizes


def _loud_terms(classes: Classes) -> dict[str, Matrix]:
    """Like those of `_terms`, but each bin counts by the class's amplitude there.

    In long frames a class soaks up many faint cells of other singers, which outvote the few bins that hold its energy.
    """
    from scipy.ndimage import uniform_filter1d

    assert classes.sums is not None
    assert classes.patterns is not None
    sums, presence = classes.sums.sum(axis=0), classes.presence[:-1].clip(0)
    amplitudes = uniform_filter1d(np.sqrt(np.einsum("kbt,kbt->kb", presence, presence)), _TILES).clip(0)
    loudness = (amplitudes / (amplitudes.max(axis=1, keepdims=True) + _TINY)).repeat(_core.SONG_TILE, axis=1)[:, None]
    slopes = _slopes(sums * loudness[:, None] ** 2, classes.patterns, 1e-6)
    return {
        "unlike": np.sqrt((1 - _cosines(_lag_power(sums, loudness))).clip(0)),
        "same pattern": (slopes + slopes.T).clip(-1, 3) / 2,
        "same bands": _cosines(uniform_filter1d(amplitudes, 3 * _TILES)),
    }


def _slopes(sums: Floats, patterns: Floats, ridge: float) -> Matrix:
    """In row j and column k: the slope of j's cross terms against k's pattern."""
    crosses = patterns[:, :, :2]
    squares = np.einsum("jpf,kpf->jk", sums[:, :, 3], np.einsum("kpsf,kpsf->kpf", crosses, crosses))
    return np.asarray(np.einsum("jpsf,kpsf->jk", sums[:, :, :2], crosses) / (squares + ridge))


def _lag_power(sums: Floats, weights: Floats | float = 1.0) -> Floats:
    """(classes, pairs, lags): the power against lag of the bins under `weights`, less that of chance."""
    from scipy.fft import ifft

    cross, cells = cross_terms(sums)
    power = np.abs(ifft(cross * (weights / np.sqrt(cells + 8)))) ** 2
    return np.asarray(power - np.median(power[..., ::5], axis=2, keepdims=True) / np.float32(np.log(2)))


def _lag_likeness(sums: Floats) -> Matrix:
    """For each two classes, how alike their power is against lag, blurred as motion blurs it."""
    from scipy.ndimage import uniform_filter1d

    power = _lag_power(sums)
    wander = round(_WANDER * min(_extent(power) / _FULL_EXTENT, 1) ** 2)
    return _cosines(uniform_filter1d(power, max(wander, 1), mode="wrap"))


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
