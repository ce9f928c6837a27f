"""Events in time order, as the core takes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing._starts import duty_cycle

Floats = NDArray[np.float64]
_LONGEST_SILENCE = 200  # Usual gaps, of which nine in ten are shorter, beyond which a silence says nothing of a rate.
_LONGEST_DEAD_TIME = 0.4  # Of the mean gap. Gaps that are more even than that are a rhythm. Both are guesses.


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

    @cached_property
    def span(self) -> float:
        """The time from first to last, with long silences cut short."""
        gaps = self.times[1:] - self.times[:-1]
        gaps = gaps[gaps > 0]
        usual = np.partition(gaps, rank := len(gaps) * 9 // 10)[rank] if len(gaps) else 0.0
        return float(np.minimum(gaps, _LONGEST_SILENCE * usual).sum())

    @property
    def gap(self) -> float:
        """The mean gap between events, or 1 if there is none."""
        return self.span / (len(self) - 1) if self.span else 1.0

    def clutter(self, share: float) -> _core.Clutter:
        """Even clutter that makes this share of the events."""
        dead_time = min(np.diff(self.times).min(initial=math.inf), _LONGEST_DEAD_TIME * self.gap)
        noise = 0.5 / self.gap if len(self.log_odds) else 0.0
        off, on = duty_cycle(self.times)
        rate = share / (self.gap - dead_time) * (1 + off / on if on else 1)
        return _core.Clutter(rate=rate, noise=noise, gap=self.gap, dead_time=dead_time, off_time=off, on_time=on)

    def parameters(self, model: _core.Steady | _core.Drifting, clutter: _core.Clutter) -> _core.Parameters:
        """A start for `fit`."""
        return _core.Parameters(model=model, clutter=clutter, features=self.described, step=self.step)

    def fit(
        self,
        starts: Sequence[_core.Parameters],
        iterations: int,
        tolerance: float,
        pruning: _core.Pruning,
        rival: float = -math.inf,
    ) -> list[_core.Fit]:
        threads = self.threads if len(starts) * len(self) * (iterations + 1) > 3000 else 1
        options: dict[str, Any] = {"iterations": iterations, "tolerance": tolerance, "hard": self.hard, "rival": rival}
        return _core.fit(*self.arrays, starts, pruning, threads=threads, **options)
