"""How well timing can tell sources apart, and the thesis's simplest estimators.

All are from chapter 2 of Young, *Timing based source separation*.
"""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import metrics, simulate
from timesep._clock import Clock, read_clock
from timesep._control import Progress, core_threads, whole_number
from timesep._source import Source
from timesep.timing import Search, Separation, separate

__all__ = ["Separability", "best_guess", "cluster_count", "error_bound", "separability", "swap_error"]

_FIXED_WIDTH = Search("fixed-width", published=True)
_MOST_JITTER = 1 / 3
"""As a share of the mean. Beyond it the error levels off, and the bound can exceed it (section 2.2.4)."""


@dataclass(frozen=True, slots=True)
class Separability:
    """The share of events that would be given to the wrong source, were the sources known."""

    bound: float
    """No method that goes by timing does better. From `error_bound`; 0 where that does not hold."""
    swaps: float
    """What swaps of close events alone cost, from `swap_error`."""
    simulated: float
    """What `separate` makes of simulated events. Far above `swaps`, it is losing track of which source is which."""
    standard_error: float
    """Of `simulated`."""


def error_bound(source: Source, other: Source) -> float:
    """Theorem 2.1: the least share of `source`'s events that any method must give to `other`.

    A genie labels all events but two neighbours, which may still be swapped. For small, equal deviations σ the bound
    tends to 0.165 σ / `other.mean`, which is a fifth of `swap_error`. Each deviation must be above 0, and at most a
    third of its mean.

    Examples
    --------
    >>> round(error_bound(Source(1.0, 0.01), Source(2.0, 0.01)) / (0.01 / 2.0), 3)
    0.165
    """
    from scipy.special import ndtr

    for each in _checked([source, other]):
        if not _bounded(each):
            raise ValueError(f"a source has mean {each.mean} and std {each.std}; the bound needs 0 < std <= mean / 3")
    gaps, weights = _nodes(0.0, 10 * min(source.std, other.std))
    density = ndtr((other.mean - gaps) / other.std) / other.mean
    return float(weights @ (_misleads(source, gaps) * _misleads(other, gaps) * density))


def swap_error(source: Source, other: Source) -> float:
    """The share of `source`'s events that the best method gives to `other`, in the limit of small deviations.

    It is 2s / (√π `other.mean`), where 1/s² is the sum of the two 1/σ²: for equal deviations, 0.80 σ / `other.mean`.
    It holds if the means differ by several deviations; closer sources also trade places for long runs.
    """
    _checked([source, other])
    joint = source.std * other.std and source.std * other.std / math.hypot(source.std, other.std)
    return 2 * joint / (math.sqrt(math.pi) * other.mean)


def separability(
    sources: Sequence[Source],
    *,
    n_events: int = 1000,
    clutter: float = 0.0,
    trials: int = 20,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Separability:
    """Ask, before a study, how well steady sources could be told apart by their timing alone.

    Parameters
    ----------
    sources : sequence of Source
        Their `miss` and `stagger` enter the simulation only.
    n_events : int
        The length of a record. Similar sources are harder to keep apart for long.
    clutter : float
        The share of the simulated events that are of no source.
    trials, seed : int
        The number of records to simulate, and the seed for them.
    threads, progress : optional
        The most threads to use, and a function that is given the share of the work done.

    Examples
    --------
    >>> answer = separability([Source(0.8, 0.02), Source(1.1, 0.02)])
    >>> round(answer.bound, 4), round(answer.swaps, 3)
    (0.0035, 0.017)
    """
    sources, rng = _checked(sources), np.random.default_rng(seed)
    n_events, trials = whole_number(n_events, "n_events", 2, 10**8), whole_number(trials, "trials", 2, 10**6)
    errors = []
    for trial in range(trials):
        if progress:
            progress(trial / trials)
        mixture = simulate.steady(sources, n_events, clutter=clutter, seed=rng)
        errors.append(metrics.error(mixture.truth, separate(mixture.times, sources=sources, threads=threads).labels))

    bound = swaps = 0.0
    for index, source in enumerate(sources):
        others, weight = sources[:index] + sources[index + 1 :], 1 / source.mean / sum(1 / s.mean for s in sources)
        bound += weight * max((error_bound(source, s) for s in others if _bounded(s) and _bounded(source)), default=0)
        swaps += weight * min(sum(swap_error(source, other) for other in others), 1 - weight)
    return Separability(bound, swaps, float(np.mean(errors)), float(np.std(errors, ddof=1) / math.sqrt(trials)))


def best_guess(
    times: ArrayLike,
    starts: Sequence[Sequence[Source]],
    *,
    search: str | Search = _FIXED_WIDTH,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Separation:
    """Label the events once with each set of sources, and keep the likeliest labelling (Algorithm 2.8, step 2a).

    Each is judged by equation 2.2.1, at the means and deviations that it gives.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers or dates, in any order.
    starts : sequence of sequences of Source
        As the functions of `timesep.rhythm` return them.
    search : str or Search
        By default Algorithm 2.3 as published.
    threads, progress : optional
        The most threads to use, and a function that is given the share of the work done.
    """
    clock, sets = read_clock(times), list(dict.fromkeys(_rhythms(each) for each in _sets(starts)))

    def attempt(rhythms: tuple[tuple[float, float], ...]) -> tuple[float, Separation]:
        result = separate(clock.given, sources=[Source(*rhythm) for rhythm in rhythms], search=search, threads=1)
        return _log_likelihood(clock, clock.sort(result.labels)), result

    pool = ThreadPoolExecutor(core_threads(threads) or os.cpu_count())
    try:
        attempts = pool.map(attempt, sets)
        best = next(attempts)
        for done, found in enumerate(attempts, 2):
            best = max(best, found, key=lambda each: each[0])
            if progress:
                progress(done / len(sets))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return best[1]


def cluster_count(
    times: ArrayLike,
    starts: Sequence[Sequence[Source]],
    *,
    fit: str = "am",
    search: str | Search = _FIXED_WIDTH,
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """The "cluster number" of section 2.4: fit more sources than there can be, and count those that get any events.

    The thesis finds it wrong more often than right. `separate` counts by description length instead.
    The arguments are those of `best_guess`, and `fit` is "am" or "em".
    """
    return separate(times, start=_sets(starts), fit=fit, search=search, threads=threads, progress=progress).n_sources


def _checked(sources: Sequence[Source]) -> list[Source]:
    if not isinstance(sources, Sequence) or not sources or not all(isinstance(each, Source) for each in sources):
        raise ValueError(f"the sources are {sources!r:.80}; give a list such as [Source(mean=0.8, std=0.02)]")
    for each in sources:
        if not (0 < each.mean < math.inf and 0 <= each.std < math.inf):
            raise ValueError(f"a source has mean {each.mean} and std {each.std}; give an interval and its deviation")
    return list(sources)


def _sets(starts: Sequence[Sequence[Source]]) -> list[list[Source]]:
    if not len(starts):
        raise ValueError("starts is empty; give at least one set of sources")
    return [_checked(each) for each in starts]


def _rhythms(sources: list[Source]) -> tuple[tuple[float, float], ...]:
    return tuple(sorted((source.mean, source.std) for source in sources))


def _bounded(source: Source) -> bool:
    return 0 < source.std <= _MOST_JITTER * source.mean


def _nodes(low: ArrayLike, high: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points and weights for an integral from `low` to `high`, along a new last axis."""
    points, weights = np.polynomial.legendre.leggauss(64)
    start, half = np.asarray(low)[..., None], np.subtract(high, low)[..., None] / 2
    return start + half * (points + 1), half * weights


def _misleads(source: Source, gaps: NDArray[np.float64]) -> NDArray[np.float64]:
    """A factor of (2.2.5): the probability that the interval after an event exceeds the one before by the gap.

    They are known to be longer than twice the gap, and than the gap. The theorem's closed form, g, is the density of
    their sum and not of their difference. That is the same while the deviation is small, and too large otherwise.
    """
    from scipy.special import ndtr

    x, zero = gaps / source.std, -source.mean / source.std
    least = np.maximum(zero + x, -8)
    before, weights = _nodes(least, np.maximum(least, 0) + 8)
    joint = np.sum(weights * np.exp(-(before**2) / 2) * ndtr(-before - x[:, None]), axis=1) / math.sqrt(2 * math.pi)
    return np.asarray(joint / (ndtr(-zero - x) * ndtr(-zero - 2 * x)))


def _log_likelihood(clock: Clock, labels: NDArray[np.int64]) -> float:
    """Equation 2.2.1 with the estimates of 2.3.3. A lone interval has no deviation, and may lie anywhere."""
    total = 0.0
    for label in range(labels.max(initial=-1) + 1):
        gaps = np.diff(clock.offsets[labels == label])
        std = max(gaps.std(), clock.step / math.sqrt(12)) if len(gaps) > 1 else clock.offsets[-1]
        total -= len(gaps) * (math.log(max(std, 1e-300) * math.sqrt(2 * math.pi)) + 0.5)
    return total
