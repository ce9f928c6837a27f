"""The range of intervals and the jitter, which the published methods take as known, guessed from the data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep._clock import Clock
from timesep.rhythm._checks import optional
from timesep.rhythm._grid import checked_range, survey, too_few

_SAMPLE = 20_000


@dataclass(frozen=True, slots=True)
class Scales:
    """Intervals lie between `shortest` and `longest`, and typically deviate from their mean by `jitter`."""

    shortest: float
    longest: float
    jitter: float


def choose_scales(clock: Clock, shortest: float | None, longest: float | None, jitter: float | None) -> Scales | None:
    """The scales given, with whatever is None taken from the data. None if the data show no rhythm to take it from."""
    (shortest, longest), jitter = checked_range(shortest, longest), optional(jitter, "jitter")
    if too_few(clock):
        return None
    if longest and jitter:
        return Scales(shortest or min(jitter, longest / 2), longest, jitter)
    found = survey(clock, shortest, longest)
    if jitter is None:
        if found.clearest is None:
            return None
        # The tolerance matters: too wide and strays pass for the train, too narrow and the train is cut short.
        times, tolerance = clock.offsets[:_SAMPLE], found.relative_width * found.clearest
        trains = (times[_core.find_sequence(times, found.clearest, share * tolerance)] for share in (0.5, 1, 2))
        train = max(trains, key=len)
        jitter = fit_train(train, found.clearest)[1] if len(train) else tolerance / 3
        jitter = max(jitter, clock.step / 2, found.longest / 20_000)
    return Scales(found.shortest, found.longest, jitter)


def fit_train(times: NDArray[np.float64], interval: float) -> tuple[float, float, float]:
    """The mean, deviation and share missed of a train with about this interval, which may pause."""
    gaps = np.diff(times) / interval
    periods = np.maximum(np.rint(gaps), 1)
    gaps, periods = gaps[periods <= 4], periods[periods <= 4]
    mean = float(gaps.sum() / periods.sum())
    errors = (gaps - periods * mean) / np.sqrt(periods)
    # The gap between two runs, or a stray event, must not count.
    usual = np.abs(errors) <= 6 * np.quantile(np.abs(errors), 0.75)
    mean = float(gaps[usual].sum() / periods[usual].sum())
    std = float(np.sqrt(np.mean((gaps - periods * mean)[usual] ** 2 / periods[usual])))
    return mean * interval, std * interval, float(1 - len(periods) / periods.sum())
