"""The default method on one block: start with too many classes, and prune them to the singers."""

from dataclasses import replace

import numpy as np

from timesep import _core
from timesep._control import Progress, stage
from timesep.song._block import Block
from timesep.song._classes import Classes
from timesep.song._evidence import lag_power, lag_spread, likeness, repeatability, signatures
from timesep.song._filter import Presence
from timesep.song._method import Found
from timesep.song._start import guess_activity, guess_drift

MOST_AT_ONCE = 8
_FRAME = 1.024  # Seconds: several times the lags between hydrophones some 300 m apart, in a shallow sea.
_LONG_LAGS, _SHORT_LAGS = 0.28, 0.075  # Seconds of `lag_spread` past which frames are doubled, or halved.

# What a class needs to be a singer. Each lies between the values seen for singers and for other classes in simulations.
_LEAST_SIZE = 0.125  # Of the other classes' mean.
_LEAST_REPEATABILITY = 5.0
_MOST_LIKENESS = ((_LEAST_SIZE, 0.3), (0.3, 0.45))  # At two sizes: cells that two singers share make a small class.
_HEIR_LIKENESS = 0.35  # A class that goes leaves its cells to one that it is this much like.


def frame_for(block: Block) -> float | None:
    """Seconds in the frames of the search, or None if there is no song.

    Song rises far above the steady noise, and reaches the hydrophones at lags that hold for some seconds at least.
    """
    probe = block.spectrogram(4 * _FRAME, 2)
    pairs = range(1, probe.channels)
    spread = lag_spread(np.array([probe.cross_spectra(channel, 0).sum(axis=0) for channel in pairs])) * 4 * _FRAME
    seconds = 2 * _FRAME if spread > _LONG_LAGS else _FRAME
    spectrogram = block.spectrogram(seconds)
    if np.mean(spectrogram.weights()[2:-3] > 0.9) < 2e-4:  # Frames that hang over an end smear steady tones.
        return None
    for channel in pairs:
        cross = spectrogram.cross_spectra(channel, 0)
        stretches = np.array([part.sum(axis=0) for part in np.array_split(cross, -(-len(cross) // 24))])
        if lag_power(np.vstack([stretches, stretches.sum(axis=0)])).max() > 100:
            return seconds
    return None


def search(block: Block, least: int, most: int, progress: Progress) -> Found | None:
    """From `least` to `most` singers, or None if there is no song."""
    block.remove_snaps()
    if (seconds := frame_for(block)) is None:
        return None
    classes = _settle(block, seconds, max(least + 1, 4), least, most, stage(progress, 0.05, 0.9))
    if not least and 5 <= len(classes) < most:  # There were few guesses to spare, so there may be more singers.
        classes = _settle(block, seconds, MOST_AT_ONCE, least, most, stage(progress, 0.9, 1))
    for band_hz in (500, 250, 125):
        classes = classes.realigned(band_hz)

    assert classes.sums is not None
    marks = signatures(classes.sums)
    final = seconds / 2 if lag_spread(marks).max() * classes.seconds < _SHORT_LAGS else seconds
    with_first = np.tril_indices(len(block.sound), -1)[1] == 0
    return Found(Presence.of(classes, final), marks[:, with_first], block.rate / 2, classes.drift)


def _settle(block: Block, seconds: float, expected: int, least: int, most: int, progress: Progress | None) -> Classes:
    classes = _start(block, seconds, expected, stage(progress, 0, 0.35))
    classes = _prune(block, classes, least, most + 2, 0.6, stage(progress, 0.35, 0.6))
    # On longer frames a singer's cross-spectra are steadier, and classes that split a singer show it.
    classes = classes.reframed(block, 2 * seconds).fit(block, 6, stage(progress, 0.6, 0.85))
    return _prune(block, classes, least, most, 1.0, stage(progress, 0.85, 1))


def _start(block: Block, seconds: float, singers: int, progress: Progress | None) -> Classes:
    """Twice as many classes as `singers`, fitted for long enough that they have come apart."""
    spectrogram = block.spectrogram(seconds)
    activity = guess_activity(spectrogram, min(singers, MOST_AT_ONCE), block.threads)
    presence = activity[:, None].repeat(spectrogram.bins // _core.SONG_TILE, axis=1)
    classes = Classes(seconds, presence, np.zeros((len(activity), spectrogram.channels)))
    classes = classes.fit(block, 3, stage(progress, 0, 0.4))
    drift = guess_drift(spectrogram, classes.presence)
    classes = replace(classes, drift=drift, spatial=None if np.abs(drift).max() > 2e-5 else classes.spatial)
    return classes.fit(block, 5, stage(progress, 0.4, 1))


def _prune(block: Block, classes: Classes, least: int, most: int, bar: float, progress: Progress | None) -> Classes:
    """Remove the weakest class and refit, until every claim reaches `bar`."""
    first = len(classes)
    while len(classes) > max(least, 1):
        claim, weakest, heir = _weakest(classes)
        if claim >= bar and len(classes) <= most:
            break
        report = stage(progress, 1 - len(classes) / first, 1 - (len(classes) - 1) / first)
        classes = classes.without(weakest, heir).fit(block, 2 if claim < 0.4 else 4, report)
    return classes


def _weakest(classes: Classes) -> tuple[float, int, int | None]:
    """The least claim of a class to be a singer, where 1 is just enough; that class; and its heir, if it has one."""
    assert classes.sums is not None
    cells, amplitudes = np.einsum("akiif->k", classes.sums) + 1e-9, classes.presence.sum(axis=(1, 2)).clip(1e-9)
    sizes = 0.75 * cells / cells.sum() + 0.25 * amplitudes / amplitudes.sum()
    relative = sizes * (len(sizes) - 1) / (1 - sizes + 1e-6)
    like_larger = likeness(classes.sums) * (sizes[:, None] < sizes)
    claims = np.min(
        [
            relative / _LEAST_SIZE,
            repeatability(classes.sums) / _LEAST_REPEATABILITY,
            np.interp(relative, *_MOST_LIKENESS) / like_larger.max(axis=1).clip(0.01),
        ],
        axis=0,
    )
    weakest = int(claims.argmin())
    heir = int(like_larger[weakest].argmax()) if like_larger[weakest].max() > _HEIR_LIKENESS else None
    return float(claims[weakest]), weakest, heir
