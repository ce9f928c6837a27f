"""Events in time order, as the core takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timesep import _core

Floats = NDArray[np.float64]
_BEAM = _core.Pruning()


def dither(count: int) -> Floats:
    """Values spread evenly over -1/2 to 1/2, in no order, to undo rounding."""
    return np.arange(count) * 0.6180339887 % 1 - 0.5


@dataclass(frozen=True, eq=False)
class Sample:
    """Ascending times, with a row of features each, and log odds unless those are empty."""

    times: Floats
    features: Floats
    log_odds: Floats
    step: float
    threads: int = 0
    hard: bool = False
    """Whether fits alternate maximisation instead of running EM."""
    described: tuple[_core.Feature, ...] = ()
    """Starting values for each feature."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: slice | NDArray[Any]) -> "Sample":
        log_odds = self.log_odds[index] if len(self.log_odds) else self.log_odds
        return replace(self, times=self.times[index], features=self.features[index], log_odds=log_odds)

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.times, self.features, self.log_odds

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0]) if len(self) else 0.0

    @cached_property
    def gap(self) -> float:
        """The mean gap between events, or 1 if there is none."""
        return self.span / (len(self) - 1) if self.span else 1.0

    def timing_only(self) -> "Sample":
        return replace(self, features=self.features[:, :0], described=())

    def excerpt(self, stretches: Sequence[slice]) -> "Sample":
        """These stretches end to end, with long silences cut short, since they say nothing of any rate."""
        indices = np.concatenate([np.arange(*stretch.indices(len(self))) for stretch in stretches])
        sample = self[indices]
        gaps = np.diff(sample.times)
        if not gaps.any():
            return sample
        positive = gaps[gaps > 0]
        usual = np.partition(positive, rank := int(0.9 * (len(positive) - 1)))[rank]
        cut = np.where(np.diff(indices) == 1, np.minimum(gaps, 200 * usual), usual)
        return sample if np.array_equal(cut, gaps) else replace(sample, times=np.r_[0.0, np.cumsum(cut)])

    def parameters(self, model: _core.Steady | _core.Drifting, clutter: _core.Clutter) -> _core.Parameters:
        """A start for `fit`."""
        if len(self.log_odds) and not clutter.noise:
            clutter = clutter.replace(noise=0.5 / self.gap)
        return _core.Parameters(model=model, clutter=clutter, features=self.described, step=self.step)

    def fit(
        self,
        starts: Sequence[_core.Parameters],
        iterations: int = 20,
        tolerance: float = 0.1,
        pruning: _core.Pruning = _BEAM,
    ) -> list[_core.Fit]:
        threads = self.threads if len(starts) * len(self) * (iterations + 1) > 3000 else 1
        return _core.fit(
            *self.arrays, starts, pruning, iterations=iterations, tolerance=tolerance, hard=self.hard, threads=threads
        )
