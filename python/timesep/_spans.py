"""Stretches of time, as rows of (start, end)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def merge_spans(spans: NDArray[Any]) -> NDArray[Any]:
    """The union of `spans`, as rows that ascend and do not touch."""
    if not len(spans):
        return spans.reshape(0, 2)
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    gaps = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([starts[np.r_[0, gaps + 1]], ends[np.r_[gaps, -1]]])


def time_within(spans: NDArray[np.float64], times: NDArray[np.float64]) -> NDArray[np.float64]:
    """How much of the merged `spans` lies before each of `times`."""
    return np.interp(times, spans.reshape(-1), np.cumsum(np.diff(spans, prepend=spans[:, :1])))
