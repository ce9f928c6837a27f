"""What the summed cross-spectra of classes say: whether each is a singer of its own, and where it is."""

import numpy as np
from numpy.typing import NDArray

from timesep.song._block import Floats


def cross_terms(sums: Floats) -> tuple[NDArray[np.complex64], Floats]:
    """From (..., channels, channels, bins), the cross-spectra (..., pairs, bins) and the cells (..., 1, bins)."""
    rows, columns = np.tril_indices(sums.shape[-2], -1)
    cross = sums[..., rows, columns, :] + np.complex64(1j) * sums[..., columns, rows, :]
    return cross, np.einsum("...iif->...f", sums)[..., None, :]


def repeatability(sums: Floats) -> NDArray[np.float64]:
    """How far each class's cross-spectra repeat from one set of frames to the other, in standard deviations."""
    cross, cells = cross_terms(sums)
    even, odd = cross / np.sqrt(cells + 1)
    products = (even * odd.conj()).reshape(len(even), -1)
    spread = np.sqrt(np.sum(np.abs(products) ** 2, axis=1, dtype=np.float64) / 2)
    return np.asarray(products.real.sum(axis=1, dtype=np.float64) / (spread + 1e-9))


def likeness(sums: Floats) -> Floats:
    """For each two classes, from about 0 to 1: near 0.2 for two singers, and near 0.7 for two parts of one.

    It is the mean of two correlations: of the cross-spectra where both classes have cells, and of the power at each
    lag, which also links parts that lie in different bands.
    """
    from scipy.fft import ifft
    from scipy.ndimage import uniform_filter1d

    cross, cells = cross_terms(sums.sum(axis=0))
    means, around = cross / (cells + np.float32(0.3)), uniform_filter1d(cells[:, 0], 17).clip(1e-9)
    shared = around[:, None] * around / (around[:, None] + around)
    shared *= shared / (shared + 1)
    products = np.einsum("jkf,jpf,kpf->jk", shared, means.real, means.real)
    products += np.einsum("jkf,jpf,kpf->jk", shared, means.imag, means.imag)
    powers = np.einsum("jkf,jf->jk", shared, np.sum(np.abs(means) ** 2, axis=1))
    lags = uniform_filter1d(np.abs(ifft(cross / np.sqrt(cells + 2))) ** 2, 5, mode="wrap").reshape(len(cross), -1)
    lags /= np.linalg.norm(lags, axis=1, keepdims=True) + np.float32(1e-20)
    return np.asarray(
        (products / np.sqrt(powers * powers.T + np.float32(1e-9)) + np.einsum("jl,kl->jk", lags, lags)) / 2
    )


def band_orders(sums: Floats, width: int) -> NDArray[np.intp]:
    """(classes, bins): whose bins each class should take, so that its lags lie alike in every band of `width` bins.

    EM can settle with two singers exchanged over a whole band. Classes whose lags lie alike are never exchanged.
    """
    from scipy.fft import ifft
    from scipy.optimize import linear_sum_assignment

    marks = signatures(sums)
    count, pairs, _ = marks.shape
    taper = np.sqrt(np.hanning(width + 2)[1:-1], dtype=np.float32)
    power = np.abs(ifft(marks.reshape(count, pairs, -1, width) * taper, 2 * width)).transpose(2, 0, 1, 3) ** 2
    totals = power.sum(axis=3, keepdims=True) + np.float32(1e-12)
    profiles = power / np.maximum(totals, np.quantile(totals, 0.7, axis=0))
    whole = profiles.sum(axis=0)
    elsewhere = (whole - profiles).clip(1e-20)
    logs = np.log(elsewhere / elsewhere.sum(axis=3, keepdims=True) + 0.05 / width)
    scores = np.einsum("bjpl,bkpl->bjk", logs, profiles) / pairs
    flat = whole.reshape(count, -1) / (np.linalg.norm(whole, axis=(1, 2))[:, None] + 1e-20)
    scores -= np.where(flat @ flat.T > 0.5, 1e3, 0.05) * (1 - np.eye(count))
    return np.array([linear_sum_assignment(band, maximize=True)[1] for band in scores]).T.repeat(width, axis=1)


def signatures(sums: Floats) -> NDArray[np.complex64]:
    """(classes, pairs, bins): the mean cross-spectra, faded where a bin has few cells."""
    cross, cells = cross_terms(sums.sum(axis=0))
    return np.asarray(cross / (cells + 1))


def lag_power(signature: NDArray[np.complex64]) -> Floats:
    """The power at each lag, from minus to plus half a frame, in units of that at lags too long for any ray."""
    from scipy.fft import ifft

    power = np.abs(ifft(signature)) ** 2
    bins = power.shape[-1]
    noise = np.median(power[..., bins // 4 : 3 * bins // 4 : 3], axis=-1, keepdims=True) / np.float32(np.log(2))
    return np.asarray(np.fft.fftshift(power / (noise + np.float32(1e-20)), axes=-1))


def lag_spread(signature: NDArray[np.complex64]) -> NDArray[np.float64]:
    """The root mean square of the lags that stand out, in frames, for the pair of channels where it is greatest."""
    power = (lag_power(signature) - 20).clip(0)
    lags = np.linspace(-0.5, 0.5, power.shape[-1], endpoint=False)
    return np.asarray(np.sqrt(np.sum(power * lags**2, axis=-1) / (power.sum(axis=-1) + 100)).max(axis=-1))
