"""Errors of a labelling against the truth. A negative label means no source."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep._clock import read_clock

__all__ = ["error", "link_error", "right_links"]


def error(truth: ArrayLike, labels: ArrayLike) -> float:
    """The share of events that are labelled wrongly, under the best one-to-one matching of labels.

    This is P_e of Young, *Timing based source separation*, with clutter as one more label that matches only itself.

    Examples
    --------
    >>> error([0, 0, 1, 1], [5, 5, 5, 2])
    0.25
    """
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    true, found = _as_labels(truth, labels)
    right = int(np.sum((true < 0) & (found < 0)))
    both = (true >= 0) & (found >= 0)
    if both.any():
        rows, columns = (np.unique(side[both], return_inverse=True)[1] for side in (true, found))
        shared = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        shared.data += 1  # Every true source may also go unmatched, for a weight of 1.
        weights = sparse.hstack([shared, sparse.eye_array(shared.shape[0])], format="csr")
        weights.indices, weights.indptr = weights.indices.astype(np.int32), weights.indptr.astype(np.int32)
        right += round(weights[min_weight_full_bipartite_matching(weights, maximize=True)].sum()) - shared.shape[0]
    return 1 - right / len(true) if len(true) else 0.0


def link_error(truth: ArrayLike, labels: ArrayLike, *, times: ArrayLike | None = None, pause: float = np.inf) -> float:
    """One minus the F1 score of the links between consecutive events of a source. A swap costs its own links only.

    Events are taken to be in time order unless `times` are given. Events more than `pause` apart are not linked.

    Examples
    --------
    >>> link_error([0, 0, 0, 0], [0, 0, 1, 1])
    0.2
    """
    true, found = _previous_events(truth, labels, times, pause)
    links = int(np.sum(true >= 0) + np.sum(found >= 0))
    return (links - 2 * int(np.sum((true == found) & (true >= 0)))) / links if links else 0.0


def right_links(
    truth: ArrayLike, labels: ArrayLike, *, times: ArrayLike | None = None, pause: float = np.inf
) -> NDArray[np.bool_]:
    """Whether each event follows the right event, or rightly follows none: what `confidence` is the probability of."""
    true, found = _previous_events(truth, labels, times, pause)
    return np.asarray(true == found)


def _as_labels(truth: ArrayLike, labels: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    true, found = (np.asarray(side, np.float64) for side in (truth, labels))
    if true.ndim != 1 or true.shape != found.shape:
        raise ValueError(f"truth has shape {true.shape} and labels {found.shape}; give one of each for every event")
    return np.nan_to_num(true, nan=-1).astype(np.int64), np.nan_to_num(found, nan=-1).astype(np.int64)


def _previous_events(
    truth: ArrayLike, labels: ArrayLike, times: ArrayLike | None, pause: float
) -> list[NDArray[np.int64]]:
    sides = _as_labels(truth, labels)
    if times is None and pause < np.inf:
        raise ValueError(f"pause is {pause}, but there are no times; give times as well")
    clock = read_clock(np.arange(len(sides[0])) if times is None else times)
    if len(clock.offsets) != len(sides[0]):
        raise ValueError(f"there are {len(clock.offsets)} times and {len(sides[0])} labels; give one for every event")
    previous = []
    for side in map(clock.sort, sides):
        order = np.argsort(side, kind="stable")
        linked = (np.diff(side[order]) == 0) & (side[order[1:]] >= 0) & (np.diff(clock.offsets[order]) <= pause)
        before = np.full(len(side), -1)
        before[order[1:][linked]] = order[:-1][linked]
        previous.append(clock.unsort(before))
    return previous
