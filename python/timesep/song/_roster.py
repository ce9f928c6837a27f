"""The singers of a whole recording, to whom the classes of each block are matched by their cross-spectra."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timesep.song._evidence import lag_power
from timesep.song._method import Found

_BINS = 16384  # Signatures are compared on this grid, whatever frames they came from.
_SAME, _TWIN = 0.3, 0.35  # Least likeness to be the same singer, and to be a second class of a singer.
_MEMORY = 0.6  # The weight of a singer's earlier blocks beside its latest.


@dataclass(slots=True, eq=False)
class _Singer:
    signature: NDArray[np.complex64]
    drift: NDArray[np.float64]
    time: float
    delays: NDArray[np.float64]
    blocks: int = 1


class Roster:
    """No more than `most` singers are kept; further classes go to the singer that they are most like."""

    def __init__(self, most: int) -> None:
        self._most, self._band = most, 0.0
        self._singers: list[_Singer] = []

    def add(self, found: Found, time: float) -> list[int]:
        """The singer of each class of the block centred at `time`."""
        from scipy.optimize import linear_sum_assignment

        self._band = found.band
        signatures = _on_grid(found.signatures)
        compared = [[self._compare(singer, new, time) for singer in self._singers] for new in signatures]
        likeness = np.array([[score for score, _ in row] for row in compared]).reshape(len(compared), -1)
        pairs = dict(zip(*linear_sum_assignment(likeness + (likeness > _SAME), maximize=True), strict=True))
        numbers = []
        for k, scores in enumerate(likeness):
            paired, room = k in pairs, len(self._singers) < self._most
            alike = paired and scores[pairs[k]] > _SAME
            twin = scores.max(initial=0) > _TWIN
            if alike or (paired and not twin and not room):
                number = int(pairs[k])
                singer = self._singers[number]
                singer.signature = signatures[k] + (_MEMORY if alike else 0) * compared[k][number][1]
                singer.drift, singer.time, singer.blocks = found.drift[k], time, singer.blocks + 1
            elif room and not twin:
                number = len(self._singers)
                self._singers.append(_Singer(signatures[k], found.drift[k], time, self._delays(found.signatures[k])))
            else:
                number = int(scores.argmax())
            numbers.append(number)
        return numbers

    def close(self, merge: bool) -> tuple[list[int], NDArray[np.float64]]:
        """The output of each singer, and the outputs' delays of each later channel behind the first.

        With `merge`, a singer that was heard in one block of many joins a lasting one that it resembles at all.
        """
        homes = list(range(len(self._singers)))
        lasting = [number for number, singer in enumerate(self._singers) if singer.blocks > 2]
        for number, singer in enumerate(self._singers):
            if merge and lasting and singer.blocks == 1:
                scores = [self._compare(self._singers[other], singer.signature, singer.time)[0] for other in lasting]
                homes[number] = lasting[int(np.argmax(scores))] if max(scores) > _SAME / 2 else number
        kept = sorted(set(homes))
        return [kept.index(home) for home in homes], np.array([self._singers[number].delays for number in kept])

    def _compare(
        self, singer: _Singer, signature: NDArray[np.complex64], time: float
    ) -> tuple[float, NDArray[np.complex64]]:
        """How alike they are, and the singer's signature moved to the delays of `signature`.

        The fine pattern of lags decides, allowing for a shift. It fades as a singer moves, and then the outline does.
        """
        from scipy.fft import ifft

        lags, frequencies = np.fft.fftfreq(_BINS, self._band / _BINS), np.arange(_BINS) * self._band / _BINS
        elapsed = time - singer.time
        expected = singer.drift[1:, None] * np.clip(elapsed, -60, 60)
        slack = 1e-3 * (1 + abs(elapsed) / 30)
        match = np.abs(ifft(signature * singer.signature.conj(), norm="forward"))
        match *= np.exp(-np.abs(lags - expected) / (4 * slack)).astype(np.float32)
        sizes = np.linalg.norm(signature, axis=1) * np.linalg.norm(singer.signature, axis=1) + 1e-20
        shifts = lags[match.argmax(axis=1)]
        moved = singer.signature * np.exp(-2j * np.pi * shifts[:, None] * frequencies).astype(np.complex64)
        turn = np.angle(np.sum(signature * moved.conj(), axis=1, keepdims=True))  # What the grid of lags misses.
        old, new = (self._outline(one).ravel() for one in (singer.signature, signature))
        outline = np.sum(old * new) / (np.sqrt(np.sum(old**2)) * np.sqrt(np.sum(new**2)) + 1e-20)
        score = np.mean(match.max(axis=1) / sizes) + _SAME * outline**2
        return float(score), moved * np.exp(1j * turn).astype(np.complex64)

    def _outline(self, signature: NDArray[np.complex64]) -> NDArray[np.float32]:
        from scipy.fft import ifft
        from scipy.ndimage import uniform_filter1d

        return np.asarray(uniform_filter1d(np.abs(ifft(signature)) ** 2, round(0.02 * self._band), mode="wrap"))

    def _delays(self, signature: NDArray[np.complex64]) -> NDArray[np.float64]:
        """The median of the lags that stand out, weighted by their power."""
        power = lag_power(signature)
        below = np.cumsum((power - 0.1 * power.max(axis=1, keepdims=True)).clip(0), axis=1)
        return np.asarray(((below < below[:, -1:] / 2).sum(axis=1) - power.shape[1] // 2) / self._band)


def _on_grid(signatures: NDArray[np.complex64]) -> NDArray[np.complex64]:
    from scipy.fft import fft, ifft

    lags, half = ifft(signatures), min(signatures.shape[-1], _BINS) // 2
    padded = np.zeros((*signatures.shape[:-1], _BINS), np.complex64)
    padded[..., :half], padded[..., -half:] = lags[..., :half], lags[..., -half:]
    return np.asarray(fft(padded))
