"""The default method on one block: prune too many classes to the singers; then split each, and prune again."""

from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._control import Progress, stage
from timesep.song._array import FRAME, MOST_BINS, overlap_for
from timesep.song._block import Block, Floats
from timesep.song._classes import Classes
from timesep.song._count import Matrix, weakest
from timesep.song._evidence import signatures
from timesep.song._filter import Presence
from timesep.song._method import Found
from timesep.song._mirror import close_up, shares_in_long_frames
from timesep.song._start import guess_activity, guess_drift, split_by_band, split_by_frame, split_by_lag

MOST_AT_ONCE = 8
# These are fitted to simulated seas.
_GUESSES = 4  # Of each of two kinds.
_BEFORE_DRIFT, _AFTER_DRIFT, _AFTER_MERGING, _TO_SETTLE = 3, 5, 2, 3  # Iterations.
_MIRRORED = -2.0  # The log odds under which the halves of a class on a very wide array are two singers.
_LEAKED = 0.2  # Seconds. The half of a class whose lags are further off than this has leaked from another.
_SAME_DRIFT = 2e-5  # A pattern that was learnt at a rate of drift further off than this is learnt afresh.


def search(block: Block, seconds: float, compact: bool, least: int, most: int, progress: Progress) -> Found:
    """From `least` to `most` singers. They are counted first, so giving a count that is found changes nothing."""
    classes = _start(block, seconds, compact, stage(progress, 0, 0.25))
    classes = _prune(block, classes, 1, MOST_AT_ONCE, stage(progress, 0.25, 0.4))
    if seconds > FRAME:
        halves = _split(block, classes, split_by_lag(block, classes), stage(progress, 0.4, 0.7))
        classes, odds = _part_mirrored(block, _settle(block, halves, 1, MOST_AT_ONCE, stage(progress, 0.7, 0.85)))
        halves = classes
    else:
        classes = classes if compact or classes.still else _free_lags(block, classes, stage(progress, 0.4, 0.65))
        halves = _split(block, classes, split_by_frame(block, classes), stage(progress, 0.65, 0.85))
        classes = _free_bands(block, _settle(block, halves, 1, MOST_AT_ONCE, stage(progress, 0.85, 0.95)), 1)
        odds = weakest(block, classes, settled=True).odds
    if not least <= len(classes) <= most:
        halves = halves if len(classes) < least else classes
        while len(halves) < least:
            halves = _split(block, halves, split_by_frame(block, halves), None)
        classes = _free_bands(block, _settle(block, halves, least, most, None), least)
        odds = weakest(block, classes, settled=True).odds
    assert classes.sums is not None
    searched = signatures(classes.sums)
    whole = np.pad(searched, ((0, 0), (0, 0), (0, block.frame(seconds) // 2 - searched.shape[2])))
    return Found(Presence.of(classes, odds), whole, block.rate / 2, classes.drift)


def _part_mirrored(block: Block, classes: Classes) -> tuple[Classes, Matrix]:
    """On a very wide array, split each class that proves to be two in short frames. Gives the odds of `weakest` too."""
    classes = classes.fit(block, 1, masks=True)
    odds = weakest(block, classes, settled=True).odds
    shares: list[Floats] = []
    for k in range(len(classes)):
        near, whole = close_up(block, classes, k)
        whole = whole.fit(near, _BEFORE_DRIFT)
        halves = _split(near, whole, split_by_frame(near, whole), None).fit(near, _AFTER_MERGING)
        odds[k, k] = weakest(near, halves, settled=True).doubt
        room = len(classes) + sum(len(share) - 1 for share in shares) < MOST_AT_ONCE
        two = room and odds[k, k] < _MIRRORED and halves.lag_gaps.max() < _LEAKED
        shares.append(shares_in_long_frames(halves, classes, k) if two else np.ones((1, 1, 1), np.float32))
    parents = np.repeat(np.arange(len(classes)), [len(share) for share in shares])
    if len(parents) > len(classes):
        classes = classes.divided(shares).fit(block, _AFTER_MERGING)
    return classes, odds[np.ix_(parents, parents)]


def _free_lags(block: Block, classes: Classes, progress: Progress | None) -> Classes:
    """Split by local lags, if that gives a singer more. In a still sea, the phases of whole frames tell more."""
    halves = _split(block, classes, split_by_lag(block, classes), stage(progress, 0, 0.8))
    trial = _prune(block, halves, 1, MOST_AT_ONCE, stage(progress, 0.8, 1))
    return trial if len(trial) > len(classes) else classes


def _free_bands(block: Block, classes: Classes, least: int) -> Classes:
    """On a compact array, split the classes into low and high bands, and merge them into no more than before."""
    if not classes.compact:
        return classes
    return _settle(block, _split(block, classes, split_by_band(classes), None), least, len(classes), None)


def _settle(block: Block, classes: Classes, least: int, most: int, progress: Progress | None) -> Classes:
    """Prune, until no class is in doubt in a fit that has had time to settle."""
    classes = _prune(block, classes, least, most, progress)
    while True:
        settled = classes.fit(block, _TO_SETTLE)
        if (classes := _prune(block, settled, least, most, None, settled=True)) is settled:
            return classes


def _prune(
    block: Block, classes: Classes, least: int, most: int, progress: Progress | None, *, settled: bool = False
) -> Classes:
    """Remove the weakest class and refit, for as long as it is in doubt. Only the first fit can be `settled`."""
    first = len(classes)
    while len(classes) > max(least, 1):
        doubt, merges, _ = weakest(block, classes, settled)
        if doubt <= 0 and len(classes) <= most:
            break
        fewer, settled = classes.merged(merges[: len(classes) - least]), False
        classes = fewer.fit(block, _AFTER_MERGING, stage(progress, 1 - len(classes) / first, 1 - len(fewer) / first))
    return classes


def _start(block: Block, seconds: float, compact: bool, progress: Progress | None) -> Classes:
    overlap = overlap_for(seconds)
    spectrogram = block.spectrogram(seconds, overlap, MOST_BINS)
    activity = guess_activity(spectrogram, overlap, _GUESSES, compact, block.threads)
    drift = np.zeros((len(activity), spectrogram.channels))
    presence = np.vstack([activity, activity.mean(axis=0)])[:, None].repeat(spectrogram.bins // _core.SONG_TILE, axis=1)
    return _part(block, Classes(seconds, overlap, compact, presence, drift), progress)


def _split(block: Block, classes: Classes, shares: Floats, progress: Progress | None) -> Classes:
    """Each class as two. That parts singers who were taken for one, and frees units that went to the wrong singer."""
    return _part(block, classes.divided(list(shares)), progress)


def _part(block: Block, classes: Classes, progress: Progress | None) -> Classes:
    """Guesses, fitted for long enough that they have come apart."""
    classes = classes.fit(block, _BEFORE_DRIFT, stage(progress, 0, 0.4), rivals=True)
    if not classes.compact:
        drift = guess_drift(classes.spectrogram(block), classes, block.threads)
        moved = np.abs(drift - classes.drift).max() > _SAME_DRIFT
        classes = replace(classes, drift=drift, patterns=None if moved else classes.patterns)
    return classes.fit(block, _AFTER_DRIFT, stage(progress, 0.4, 1), rivals=True)
