"""What a block's sound says before any singer is sought: whether there is song, and what kind of array heard it."""

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.song._block import Block
from timesep.song._clocks import lopsided
from timesep.song._evidence import lag_power

FRAME = 1.024
"""Seconds: several times the lags between hydrophones some 300 m apart, in a shallow sea."""
MOST_BINS = 8192
"""In the search. The longest frames so stop at 2 kHz, which saves a third of the time and costs about 0.5 dB."""

# All are fitted to simulated seas.
_LONGEST_LAG = 0.4  # Of a frame. Frames are doubled, up to twice, until they hold the lags so well.
_LOUD, _LEAST_LOUD = 20.0, 2e-4  # Song has cells this many times their background, and this share of all.
_LEAST_LAG_POWER = 100.0
_STRETCH = 6  # Lengths of a frame for which a moving singer's lags hold.
_NEAR_HZ, _FAR_HZ = 4, (41, 59, 83)
COMPACT = 0.42
"""The compactness of a 1 m frame or a vector sensor is over this."""
_PERHAPS_COMPACT = 0.2  # So is this for a frame of 3 m, or a smaller one among echoes. Wide arrays gave up to 0.16.


def sings(block: Block) -> bool:
    """Song rises far above the steady noise, and unlike a gust or a snap it does so in a few bins at a time."""
    weights = block.spectrogram(FRAME, overlap_for(FRAME)).weights()[
        1:-2
    ]  # Frames that hang over an end smear steady tones.
    quiet = 1 - weights
    usual = np.median(quiet[:, :: max(quiet.shape[1] // 256, 1)], axis=1, keepdims=True)
    return bool(np.mean(quiet * np.float32(_LOUD / 2) < usual) >= _LEAST_LOUD)


def frame_for(longest_lag: float) -> float:
    """Seconds in the frames of the search on a wide array."""
    return FRAME * 2.0 ** int(np.ceil(np.log2(np.clip(longest_lag / _LONGEST_LAG / FRAME, 1, 4))))


def overlap_for(seconds: float) -> int:
    """Frames over each sample in the search. Two are enough, unless frames are so long that a block has few."""
    return 2 if seconds <= FRAME else 3


def survey(block: Block, seconds: float) -> tuple[list[int], float]:
    """The channels that hear the same sound as another, at lags that hold for some seconds; and the array's
    compactness, which nears 1 as bins far apart in a frame have the same cross-spectrum."""
    overlap, agreeing = overlap_for(seconds), set[int]()
    spectrogram = block.spectrogram(seconds, overlap, MOST_BINS)
    near = far = 0.0
    for pair in _core.song_pairs(spectrogram.channels):
        cross = spectrogram.cross_spectra(*pair)
        stretches = np.array(
            [part.sum(axis=0) for part in np.array_split(cross, -(-len(cross) // (_STRETCH * overlap)))]
        )
        if lag_power(np.vstack([stretches, stretches.sum(axis=0)])).max() > _LEAST_LAG_POWER:
            agreeing.update(pair)
            coherence = np.abs(_correlations(cross[::overlap], round(_NEAR_HZ * seconds))).sum()
            near += coherence**2
            far += coherence * np.mean(
                [_correlations(cross[::overlap], round(hz * seconds)).real.sum() for hz in _FAR_HZ]
            )
    return sorted(agreeing), float(far / near) if near else 0.0


def is_compact(block: Block, agreeing: list[int], compactness: float) -> bool:
    """Whether singers are better told apart by their directions than by their lags.

    A pair measures one angle, and gains from that only if it is very short.
    """
    if len(agreeing) == 2:
        return compactness > COMPACT and not lopsided(block, *agreeing)
    return compactness > COMPACT or (compactness > _PERHAPS_COMPACT and not lopsided(block, *agreeing[:2]))


def _correlations(cross: NDArray[np.complex64], bins: int) -> NDArray[np.complex64]:
    """In each frame, between cells that many bins apart, as a share of the most that all frames could give."""
    products = cross[:, bins:] * cross[:, :-bins].conj()
    return np.asarray(products.sum(axis=1) / (np.abs(products).sum() + 1e-9))
