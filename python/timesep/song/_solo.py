"""Who sings while only one channel is live, as at the ends of recorders that started apart."""

import numpy as np

from timesep import _core
from timesep.song._block import OVERLAP, Block, Floats, transform

# Both are fitted to simulated seas.
_ITERATIONS = 3  # With more, the sum takes on spectra that merely fill gaps.
_CONTINUITY = 2  # The power of a class's share of the frame by which its spectra are favoured.
_TINY = np.float32(1e-9)


def guess_solo(block: Block, seconds: float, masks: Floats) -> None:
    """Mends `masks` in those frames. Each is explained as a sum of the spectra that the classes have elsewhere.

    Singers of one song have the same spectra. So the sum starts from the shares that EM carried on from nearby frames.
    """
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
        carried = np.einsum("ktf,tf->kt", masks[:, solo], amplitude[solo]) + _TINY
        favour = (carried / carried.sum(axis=0)) ** _CONTINUITY * heard.sum(axis=1)
        gains = (sizes[..., 0] / (sizes.sum() + _TINY))[:, None] * favour[..., None]
        for _ in range(_ITERATIONS):
            gains *= (heard / ((gains @ atoms).sum(axis=0) + _TINY)) @ atoms.swapaxes(1, 2)
        parts = gains @ atoms + _TINY
        masks[:, solo] = weights * (parts / parts.sum(axis=0)).repeat(_core.SONG_TILE, axis=2)


def _pooled(cells: Floats) -> Floats:
    """By tiles, and blurred, since no unit is sung twice at quite the same pitch."""
    from scipy.ndimage import uniform_filter1d

    tiles = np.einsum("...j->...", cells.reshape(*cells.shape[:-1], -1, _core.SONG_TILE))
    return np.asarray(uniform_filter1d(tiles, 3).clip(0))
