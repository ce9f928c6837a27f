"""Sources over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep._clock import as_number, since
from timesep.timing._sample import Floats

Indices = NDArray[np.int64]
_MOST_BINS = 50_000_000
_SOLID = 8  # Events that make a train count towards the minimum.


@dataclass(frozen=True, slots=True, eq=False)
class Counts:
    """The number of sources heard in each bin of time."""

    edges: Floats
    """One more than there are bins, in the unit of the times; dates are in seconds since 1970."""
    minimum: Indices
    """Sources heard at the same moment, in trains too long to be chance, or told apart by their features."""
    best: Indices
    """Sources with a train in the bin."""
    maximum: Indices
    """As `best`, but allowing for trains that may be other animals, and for one among the unassigned events."""


def count_sources(
    times: NDArray[Any],
    labels: Indices,
    echo_of: Indices,
    trains: NDArray[np.void],
    spans: Floats,
    identified: NDArray[np.bool_],
    bins: ArrayLike,
) -> Counts:
    numbers = as_number(times.min()) + since(times, times.min()) if len(times) else np.empty(0)
    edges = _edges(numbers, bins)
    n_bins = len(edges) - 1
    sources = trains["source"]
    claimed = sources >= 0
    best = _distinct(spans[claimed], sources[claimed], edges)

    solid = claimed & (trains["count"] >= _SOLID)
    period = np.nan_to_num(trains["mean"])[:, None]
    cores = (spans + period * [1.5, -1.5])[solid]
    minimum = _most_at_once(cores[cores[:, 0] < cores[:, 1]], edges)
    sure = np.isin(sources, sources[~identified], invert=True)
    minimum = np.maximum(minimum, _distinct(spans[solid & sure], sources[solid & sure], edges))

    # Each train that is not surely its source's starts another animal.
    order = np.argsort(sources, kind="stable")
    animals = np.empty(len(sources), np.int64)
    animals[order] = np.cumsum(~identified[order] | (np.diff(sources[order], prepend=-2) != 0))
    strays = np.histogram(numbers[(labels < 0) & (echo_of < 0)], edges)[0] if n_bins else np.empty(0, np.int64)
    doubt = _distinct(spans, animals, edges) - best + (strays > 0) * bool(len(sources))
    return Counts(edges, np.minimum(minimum, best), best, best + np.minimum(doubt, 1 + best // 5))


def _edges(numbers: Floats, bins: ArrayLike) -> Floats:
    given = np.asarray(bins)
    if given.ndim == 1 and len(given) > 1 and given.dtype.kind in "fiumM":
        edges = np.array([as_number(edge) for edge in given]) if given.dtype.kind in "mM" else given.astype(np.float64)
        if np.isfinite(edges).all() and (np.diff(edges) > 0).all():
            return edges
    elif given.ndim == 0 and (given.dtype.kind in "fium" or hasattr(bins, "total_seconds")):
        width = bins.total_seconds() if hasattr(bins, "total_seconds") else as_number(given[()])
        if 0 < width < np.inf:
            start, end = (numbers.min(), numbers.max()) if len(numbers) else (0.0, -width)
            n_bins = (end - start) // width + 1
            if n_bins > _MOST_BINS:
                raise ValueError(
                    f"bin_width {width:g} gives {n_bins:.3g} bins; use {(end - start) / _MOST_BINS:.3g} or more"
                )
            return np.asarray(start + width * np.arange(n_bins + 1))
    raise ValueError(f"bin_width is {bins!r:.60}; give a positive width, or ascending edges")


def _bins_of(spans: Floats, edges: Floats) -> tuple[Indices, Indices]:
    """The first bin that each span touches, and one past its last."""
    first, last = (np.searchsorted(edges, spans, "right") - 1).T
    return first.clip(0, len(edges) - 1), (last + 1).clip(0, len(edges) - 1)


def _distinct(spans: Floats, owners: NDArray[Any], edges: Floats) -> Indices:
    """For each bin, the number of owners with a span in it. Spans are in order of their starts."""
    order = np.argsort(owners, kind="stable")
    base = owners[order].astype(np.int64) * len(edges)
    first, past = (bins[order] + base for bins in _bins_of(spans, edges))
    reached = np.maximum.accumulate(np.r_[0, past])[:-1]
    first, past = np.maximum(first, reached) - base, np.maximum(past, reached) - base
    changes = np.bincount(first, minlength=len(edges)) - np.bincount(past, minlength=len(edges))
    return np.cumsum(changes)[:-1]


def _most_at_once(spans: Floats, edges: Floats) -> Indices:
    """For each bin, the most spans that hold one moment of it."""
    starts, ends = np.sort(spans[:, 0]), np.sort(spans[:, 1])
    moments = np.r_[edges[:-1], starts[(starts >= edges[0]) & (starts < edges[-1])]]
    most = np.zeros(len(edges) - 1, np.int64)
    active = np.searchsorted(starts, moments, "right") - np.searchsorted(ends, moments)
    np.maximum.at(most, np.searchsorted(edges, moments, "right") - 1, active)
    return most
