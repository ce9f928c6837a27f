"""Description lengths, in nats, by which fits are compared. Shorter is better."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing._sample import Sample, dither

MARGIN = 3.0
"""Nats by which sources must beat no rhythm."""
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_PERIOD_RANGE = 5.0  # Of the log of a mean interval.
_JITTER_RANGE = 6.0  # Of the log of a jitter.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fit, with the length of the description that it gives of its sample."""

    fit: _core.Fit
    length: float

    @cached_property
    def parameters(self) -> _core.Parameters:
        return self.fit.parameters

    @cached_property
    def sources(self) -> list[_core.SteadySource]:
        """Its steady sources, if it has any."""
        model = self.parameters.model
        return model.sources if isinstance(model, _core.Steady) else []

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The events of each steady source."""
        return _counts(self.fit, len(self.sources))

    @cached_property
    def unassigned(self) -> NDArray[np.bool_]:
        return np.asarray(self.fit.labelling.sources < 0)

    @cached_property
    def confidence(self) -> float:
        return float(self.fit.labelling.confidence.mean())


def shortest(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.length)


def judge(fit: _core.Fit, sample: Sample) -> Candidate:
    """`fit`, charged for its parameters: each costs the log of its range over the precision that the events give."""
    parameters = fit.parameters
    model = parameters.model
    if isinstance(model, _core.Drifting):
        cost = 2.0 * math.log(len(sample)) if model.birth else 0.0
    elif model.plain:
        cost = len(model.sources) * math.log(len(sample))  # Equation 2.4.1 of the thesis.
    else:
        cost = _cost_of_sources(model.sources, _counts(fit, len(model.sources)).tolist())
    clutter = parameters.clutter
    cost += _cost_of_rate(clutter.rate * sample.span) + sum(_cost_of_rate(b * len(sample)) for b in clutter.bursts)
    cost += sum(1.5 * math.log(len(sample)) for feature in parameters.features if feature.telling)
    return Candidate(fit, cost - fit.history[-1])


def _counts(fit: _core.Fit, n_sources: int) -> NDArray[np.intp]:
    return np.bincount(fit.labelling.sources + 1, minlength=n_sources + 1)[1 : n_sources + 1]


def _cost_of_rate(count: float) -> float:
    """The cost of a rate that explains `count` events. A rate of zero is free."""
    return 0.5 * math.log1p(count) + min(count, 1.0)


def _cost_of_sources(sources: list[_core.SteadySource], counts: list[int]) -> float:
    cost, jitters = -math.lgamma(len(sources) + 1), []
    for source, count in zip(sources, counts, strict=True):
        links, intervals = max(count - 1, 1), max(len(source.stagger), 1)
        precision = _ROOT_TWO_PI * source.std / source.mean * math.sqrt(intervals / links)
        cost += intervals * math.log(_PERIOD_RANGE / precision) + _cost_of_rate(source.miss * links) + 1
        cost += 7 / links  # Few intervals flatter a jitter that was fitted to them.
        jitters.append((math.log(source.std), 2 * links))
    if not sources:
        return cost
    # The jitters are stated one by one or, if that is shorter, as small departures from a common one.
    apart = sum(math.log(_JITTER_RANGE * math.sqrt(weight) / _ROOT_TWO_PI) for _, weight in jitters)
    centre = sum(jitter for jitter, _ in jitters) / len(jitters)
    together = math.log(_JITTER_RANGE / 0.3) + sum(
        0.5 * math.log1p(0.02 * weight) + (jitter - centre) ** 2 / 0.04 for jitter, weight in jitters
    )
    return cost + min(apart, together + 1)


def no_rhythm(sample: Sample) -> Candidate:
    """The best description without sources: bursts, changes of rate, and any broad distribution of gaps."""
    clutter = _core.Clutter(rate=0.6 / sample.gap, bursts=(0.05, 0.05, 0.1, 0.2), gap=sample.gap)
    silent = [feature.replace(telling=False) for feature in sample.described]
    starts = [
        sample.parameters(_core.Steady(), start).replace(features=silent)
        for start in (clutter, _core.Clutter(rate=1 / sample.gap, gap=sample.gap))
    ]
    bursty, even = (judge(fit, sample) for fit in sample.fit(starts, iterations=4, tolerance=0.5))
    return shortest(bursty, Candidate(even.fit, even.length - _renewal_gain(sample)))


def _renewal_gain(sample: Sample) -> float:
    """Nats gained over Poisson events by a histogram of log gaps that is too blurred to show a rhythm.

    A detector's dead time and a coarse clock both make gaps more even than chance.
    """
    width = 0.15
    gaps = np.diff(sample.times)
    logs = np.log(np.maximum(np.abs(gaps + sample.step * dither(len(gaps))) / sample.gap, 1e-9))
    bins = ((logs - logs.min()) / width).astype(np.intp)
    poisson = np.exp(logs - np.exp(logs))
    gain = 0.0
    for blur in (0.3, 0.6):
        kernel = np.exp(-0.5 * (np.arange(-12, 13) * width / blur) ** 2) / (blur * _ROOT_TWO_PI)
        others = np.convolve(np.bincount(bins), kernel)[bins + 12] - kernel[12]
        density = (others + 3 * poisson) / (len(gaps) + 2)
        gain = max(gain, float(np.sum(np.log(density + 1e-300) - logs + np.exp(logs))) - math.log(len(sample)))
    return gain
