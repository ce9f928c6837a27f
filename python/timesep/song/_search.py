"""The default method on one block: prune too many classes to the singers; then split each, and prune again."""

from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._control import Progress, stage
from timesep.song._array import overlap_for
from timesep.song._block import Block
from timesep.song._classes import Classes
from timesep.song._count import weakest
from timesep.song._evidence import signatures
from timesep.song._filter import Presence
from timesep.song._method import Found
from timesep.song._start import guess_activity, guess_drift, split_by_band, split_by_frame

MOST_AT_ONCE = 8
# These are fitted to simulated seas.
_GUESSES = 4  # Of each of two kinds.
_BEFORE_DRIFT, _AFTER_DRIFT, _AFTER_MERGING, _TO_SETTLE = 3, 5, 2, 3  # Iterations.
_SAME_DRIFT = 2e-5  # A pattern that was learnt at a rate of drift further off than this is learnt afresh.


def search(block: Block, seconds: float, compact: bool, least: int, most: int, progress: Progress) -> Found:
    """From `least` to `most` singers. They are counted first, so giving a count that is found changes nothing."""
    classes = _start(block, seconds, compact, stage(progress, 0, 0.3))
    classes = _prune(block, classes, 1, MOST_AT_ONCE, stage(progress, 0.3, 0.5))
    halves = _split(block, classes, stage(progress, 0.5, 0.75))
    classes = _settle(block, halves, 1, MOST_AT_ONCE, stage(progress, 0.75, 0.95))
    if len(classes) < least:
        while len(halves) < least:
            halves = _split(block, halves, None)
        classes = _settle(block, halves, least, most, None)
    elif len(classes) > most:
        classes = _settle(block, classes, least, most, None)
    if compact:
        bands = _part(block, classes.halved(split_by_band(classes)), None)
        classes = _settle(block, bands, len(classes), len(classes), None)
    assert classes.sums is not None
    return Found(Presence.of(classes, weakest(classes).odds), signatures(classes.sums), block.rate / 2, classes.drift)


def _settle(block: Block, classes: Classes, least: int, most: int, progress: Progress | None) -> Classes:
    """Prune, until no class is in doubt in a fit that has had time to settle."""
    classes = _prune(block, classes, least, most, progress)
    while True:
        settled = classes.fit(block, _TO_SETTLE)
        if (classes := _prune(block, settled, least, most, None)) is settled:
            return classes


def _prune(block: Block, classes: Classes, least: int, most: int, progress: Progress | None) -> Classes:
    """Remove the weakest class and refit, for as long as it is in doubt."""
    first = len(classes)
    while len(classes) > max(least, 1):
        doubt, place, heir, _ = weakest(classes)
        if doubt <= 0 and len(classes) <= most:
            break
        report = stage(progress, 1 - len(classes) / first, 1 - (len(classes) - 1) / first)
        classes = classes.without(place, heir).fit(block, _AFTER_MERGING, report)
    return classes


def _start(block: Block, seconds: float, compact: bool, progress: Progress | None) -> Classes:
    overlap = overlap_for(seconds)
    spectrogram = block.spectrogram(seconds, overlap)
    activity = guess_activity(spectrogram, overlap, _GUESSES, compact, block.threads)
    drift = np.zeros((len(activity), spectrogram.channels))
    presence = np.vstack([activity, activity.mean(axis=0)])[:, None].repeat(spectrogram.bins // _core.SONG_TILE, axis=1)
    return _part(block, Classes(seconds, overlap, compact, presence, drift), progress)


def _split(block: Block, classes: Classes, progress: Progress | None) -> Classes:
    """Each class as two. That parts singers who were taken for one, and frees units that went to the wrong singer."""
    shares = split_by_frame(classes.spectrogram(block), classes, block.threads)
    return _part(block, classes.halved(shares), progress)


def _part(block: Block, classes: Classes, progress: Progress | None) -> Classes:
    """Guesses, fitted for long enough that they have come apart."""
    classes = classes.fit(block, _BEFORE_DRIFT, stage(progress, 0, 0.4), rivals=True)
    if not classes.compact:
        drift = guess_drift(classes.spectrogram(block), classes, block.threads)
        moved = np.abs(drift - classes.drift).max() > _SAME_DRIFT
        classes = replace(classes, drift=drift, patterns=None if moved else classes.patterns)
    return classes.fit(block, _AFTER_DRIFT, stage(progress, 0.4, 1), rivals=True)
