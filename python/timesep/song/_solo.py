"""Who sings while only one channel is live, as at the ends of recorders that started apart."""

import numpy as np

from timesep import _core
from timesep.song._block import OVERLAP, Block, Floats, transform

_ITERATIONS = 10  # Fitted to simulated seas: with more, the sum takes on spectra that merely fill gaps.
_TINY = np.float32(1e-9)


def guess_solo(block: Block, seconds: float, masks: Floats) -> None:
    """Mends `masks` in those frames. Each is explained as a sum of the spectra that the classes have elsewhere."""
    frame, frames = block.frame(seconds), masks.shape[1]
    live = block.live_at(np.arange(frames) * (frame // OVERLAP))
    shared = np.flatnonzero(live.sum(axis=0) > 1)
    for channel in range(len(live)):
        solo = np.flatnonzero(live[channel] & (live.sum(axis=0) == 1))
        if not len(solo) or not len(shared):
            continue
        amplitude = np.sqrt(transform(block.sound[channel, None], frame, OVERLAP, block.threads).power())
        weights = masks[:, solo].sum(axis=0)
        atoms = _pooled(masks[:, shared[::2]] * amplitude[shared[::2]])
        sizes = atoms.sum(axis=2, keepdims=True)
        atoms /= sizes + _TINY
        heard = _pooled(weights * amplitude[solo])
        gains = (sizes[..., 0] / (sizes.sum() + _TINY))[:, None] * heard.sum(axis=1, keepdims=True)
        for _ in range(_ITERATIONS):
            gains *= (heard / ((gains @ atoms).sum(axis=0) + _TINY)) @ atoms.swapaxes(1, 2)
        parts = gains @ atoms + _TINY
        masks[:, solo] = weights * (parts / parts.sum(axis=0)).repeat(_core.SONG_TILE, axis=2)


def _pooled(cells: Floats) -> Floats:
    """By tiles, and blurred, since no unit is sung twice at quite the same pitch."""
    from scipy.ndimage import uniform_filter1d

    tiles = np.einsum("...j->...", cells.reshape(*cells.shape[:-1], -1, _core.SONG_TILE))
    return np.asarray(uniform_filter1d(tiles, 3).clip(0))
