"""How high a cell of the map gets by chance."""

from functools import cache
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep.rhythm._checks import share

Phase = Literal["fixed", "restarted"]

_RAYLEIGH_PAIRS = 100.0
"""Above this many pairs, their sum is normal to within 1% of the floor."""
_LEAST_FALSE_ALARM = 1e-5
"""Smaller probabilities are lost in the error of the quadrature."""


def strength(values: NDArray[np.complex64], phase: Phase) -> NDArray[np.float32]:
    """The magnitude or, where a restarted phase has put every train on the real axis, the positive real part."""
    return np.asarray(np.abs(values) if phase == "fixed" else np.maximum(values.real, 0))


def noise_floor(expected_pairs: ArrayLike, false_alarm: float = 0.05) -> NDArray[np.float64]:
    """The threshold Γ of section 3.3.1: what a sum of unit phasors with independent phases exceeds by chance.

    Pairs that share an event share a phase, so on Poisson events this holds only where an event has far less than one
    chance partner in a bin. The `floor` of a `PriMap` or a `Histogram` allows for that.

    Parameters
    ----------
    expected_pairs : array_like
        λ, the mean of the Poisson number of phasors: rate² × bin width × window.
    false_alarm : float
        Probability of exceeding the floor (equation 3.3.4), from 1e-5 up.

    Returns
    -------
    ndarray
        The floor, which is never below 1: a single pair is no rhythm.

    Examples
    --------
    >>> noise_floor([2.0, 20.0], 0.05).round(1).tolist()
    [2.6, 7.8]
    """
    false_alarm = _checked(false_alarm)
    pairs = np.asarray(expected_pairs, np.float64)
    if not (pairs >= 0).all():
        raise ValueError(f"expected_pairs holds {pairs.min()}; give numbers from 0 up")
    means, floors, tails = _tail_table()
    table = [np.interp(-np.log(false_alarm), -np.log(tail), floors) for tail in tails]
    rayleigh = np.sqrt(-np.log(false_alarm) * pairs)
    interpolated: NDArray[np.float64] = np.interp(np.sqrt(pairs), np.sqrt(means), table)
    return np.asarray(np.where(pairs > _RAYLEIGH_PAIRS, rayleigh, interpolated))


def cell_floor(
    phase: Phase,
    events: ArrayLike,
    strays: ArrayLike,
    periods: ArrayLike,
    relative_width: ArrayLike,
    false_alarm: float,
) -> NDArray[np.float64]:
    """The strength that Poisson events exceed with probability `false_alarm`.

    The cell's window holds `events` and is `periods` intervals long; its bin is `relative_width` intervals wide.
    Events that come in bursts pair more often than their number suggests, which shows in the `strays`: the cell's
    pairs that are out of step.
    """
    periods, width = np.asarray(periods, np.float64), np.asarray(relative_width, np.float64)
    pairs = np.maximum(np.square(events, dtype=np.float64) * width / periods, strays)
    partners = pairs / np.maximum(events, 1)
    per_period = partners / width
    if phase == "fixed":
        # Each event of a pair is shared with twice `partners` other pairs, on average, and those have its phase.
        clump = 1 + 4 * partners
        return np.asarray(clump * noise_floor(pairs / clump, false_alarm))
    # Mean, variance and skew, fitted to the quantiles of simulated Poisson events for widths of 1% to 20%, 0.5 to 32
    # events a period and 6 to 50 periods. In longer windows any error of the mean would show, hence the last term.
    z = -NormalDist().inv_cdf(_checked(false_alarm))
    alone = 1 / (1 + (per_period / 1.32) ** 2)
    mean = pairs * (0.71 * alone - 0.14 * width) + 0.83 * periods * width * (1 - alone)
    floor = mean + z * np.sqrt(pairs * (0.44 + 1.94 * partners)) + 0.1 * (z * z - 1)
    return np.asarray(np.maximum(1.0, floor + width * (1 - alone) ** 3 * np.maximum(periods - 25, 0)))


def _checked(false_alarm: float) -> float:
    if share(false_alarm, "false_alarm") < _LEAST_FALSE_ALARM:
        raise ValueError(f"false_alarm is {false_alarm}; give {_LEAST_FALSE_ALARM} or more")
    return float(false_alarm)


@cache
def _tail_table() -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Values of λ and of Γ, and equation 3.3.4 for each λ and Γ."""
    from scipy.special import j0, j1

    means = np.r_[0.0, np.geomspace(1e-3, _RAYLEIGH_PAIRS, 80)][:, None]
    floors = np.geomspace(1.0, 40.0, 120)
    s = np.arange(0.01, 60, 0.02)
    bessel = j0(s)
    # Sums of up to two phasors make the integral converge slowly, and have a closed form.
    rest = np.exp(means * (bessel - 1)) - np.exp(-means) * (1 + means * bessel + (means * bessel) ** 2 / 2)
    # So has a Gaussian. Taking one out that matches at s = 0 leaves the midpoint rule almost no error.
    height, decay = 1 - np.exp(-means) * (1 + means + means**2 / 2), (means + 3) / 4
    below = 0.02 * floors * ((rest - height * np.exp(-decay * s**2)) @ j1(np.outer(s, floors)))
    below -= height * np.expm1(-(floors**2) / (4 * decay))
    below += np.exp(-means) * (1 + means + means**2 / np.pi * np.arcsin(np.minimum(floors / 2, 1)))
    return means[:, 0], floors, np.minimum.accumulate(np.maximum(1 - below, 1e-12), axis=1)
