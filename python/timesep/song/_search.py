"""The default method on one block: start with too many classes, and prune them to the singers."""

from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._control import Progress, stage
from timesep.song._block import Block
from timesep.song._classes import Classes
from timesep.song._count import weakest
from timesep.song._evidence import signatures
from timesep.song._filter import Presence
from timesep.song._method import Found
from timesep.song._start import guess_activity, guess_drift

MOST_AT_ONCE = 8
_BEFORE_DRIFT, _AFTER_DRIFT, _AFTER_MERGING, _TO_SETTLE = 3, 7, 2, 5  # Iterations, fitted to simulated seas.


def search(block: Block, seconds: float, compact: bool, least: int, most: int, progress: Progress) -> Found:
    """From `least` to `most` singers. Where the count would have been right, giving it changes nothing."""
    classes = _settle(block, seconds, compact, 4, least, most, stage(progress, 0, 0.9)) if least < 5 else None
    if classes is None or len(classes) >= 5:  # There are few guesses to spare, so there may be more singers.
        classes = _settle(block, seconds, compact, MOST_AT_ONCE, least, most, stage(progress, 0.9 * (least < 5), 1))
    assert classes.sums is not None
    return Found(Presence.of(classes, weakest(classes).odds), signatures(classes.sums), block.rate / 2, classes.drift)


def _settle(
    block: Block, seconds: float, compact: bool, expected: int, least: int, most: int, progress: Progress | None
) -> Classes:
    """Remove the weakest class and refit, until none is in doubt in a fit that has had time to settle."""
    classes = _start(block, seconds, compact, expected, stage(progress, 0, 0.5))
    first, settled = len(classes), False
    while True:
        doubt, place, heir, _ = weakest(classes)
        report = stage(progress, 1 - len(classes) / first / 2, 1 - (len(classes) - 1) / first / 2)
        if len(classes) > most or (doubt > 0 and len(classes) > max(least, 1)):
            classes, settled = classes.without(place, heir).fit(block, _AFTER_MERGING, report), False
        elif settled:
            return classes
        else:
            classes, settled = classes.fit(block, _TO_SETTLE), True


def _start(block: Block, seconds: float, compact: bool, singers: int, progress: Progress | None) -> Classes:
    """Twice as many classes as `singers`, fitted for long enough that they have come apart."""
    spectrogram = block.spectrogram(seconds)
    activity = guess_activity(spectrogram, singers, compact, block.threads)
    activity = np.vstack([activity, activity.mean(axis=0)])
    presence = activity[:, None].repeat(spectrogram.bins // _core.SONG_TILE, axis=1)
    classes = Classes(seconds, compact, presence, np.zeros((len(activity) - 1, spectrogram.channels)))
    classes = classes.fit(block, _BEFORE_DRIFT, stage(progress, 0, 0.4))
    if not compact:
        drift = guess_drift(spectrogram, classes.presence)[:-1]
        classes = replace(classes, drift=drift, patterns=None if np.abs(drift).max() > 2e-5 else classes.patterns)
    return classes.fit(block, _AFTER_DRIFT, stage(progress, 0.4, 1))
