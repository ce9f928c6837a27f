"""Description lengths, in nats, by which fits are compared. Shorter is better."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing._sample import Sample
from timesep.timing._starts import SMALL, lasts, likely_sources

Sources = list[_core.SteadySource]
Model = _core.Steady | _core.Drifting | _core.Mixed

# All are guesses.
_ANY_SOURCE = 3.0  # Nats for saying that there are sources at all.
_PERIOD_RANGE = 5.0  # Of the log of a mean interval.
_JITTER_RANGE = 6.0  # Of the log of a jitter.
_JITTER_SCATTER = 0.02  # Variance of the logs of jitters that are alike.
_DENSITY_ERROR = 0.35  # Nats for each event, that a source could gain where the features' densities are a little off.
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def model_of(sources: Sources, classes: list[_core.Drifting]) -> Model:
    """The simplest kind of model that holds these."""
    if not classes:
        return _core.Steady(sources=sources)
    return _core.Mixed(sources=sources, classes=classes) if sources or len(classes) > 1 else classes[0]


def parts_of(model: Model) -> tuple[Sources, list[_core.Drifting]]:
    """The steady sources and the classes of drifting train."""
    if isinstance(model, _core.Drifting):
        return [], [model]
    return model.sources, model.classes if isinstance(model, _core.Mixed) else []


class Candidate:
    """A fit, with the length of the description that it gives of its sample.

    Each parameter costs the log of its range over the precision that the events give.
    """

    def __init__(self, fit: _core.Fit, sample: Sample, parent: "Candidate | None" = None) -> None:
        self.parameters, self.labelling, self.converged = fit.parameters, fit.labelling, fit.converged
        self.sample = sample
        model = self.parameters.model
        self.sources, self.classes = parts_of(model)
        self.labels = self.labelling.sources
        self.counts = np.bincount(self.labels + 1, minlength=len(self.sources) + 1)[1 : len(self.sources) + 1]
        """The events of each steady source."""
        origins = self.labelling.echo_of
        for k, source in enumerate(self.sources):
            if source.echo_of >= 0:
                self.counts[k] = np.count_nonzero(self.labels[origins[origins >= 0]] == source.echo_of)
        self.echoes = self.parameters.echoes.arrivals if self.parameters.echo_jitter > 0 else 0
        """How many each event may have."""
        parameter = 0.5 * math.log(len(sample) + 1)
        if isinstance(model, _core.Steady) and model.plain:
            self.cost = 2 * len(self.sources) * parameter  # Equation 2.4.1 of the thesis.
        else:
            self.cost = _cost_of_sources(self.sources, self.counts.tolist()) + _ANY_SOURCE * bool(
                self.sources or self.classes
            )
        telling = sum(feature.telling for feature in self.parameters.features) if sample.described else 0
        self.cost += parameter * (4 * self.echoes + 3 * telling)
        claimed = int(np.count_nonzero(self.labels >= 0))
        self.rhythmic: int = min(parent.rhythmic if parent else 0, claimed) if telling else claimed
        """The events that timing alone has claimed, in this fit or one that it came from."""
        # Moves seek out where those densities are off, and the more so with more clutter in an interval to pick from.
        intervals = [one.mean for one in self.sources] + [one.period for one in self.classes] if parent else []
        rivals = self.parameters.clutter.rate * max(intervals, default=0.0) if claimed > self.rhythmic else 0.0
        self.cost += _DENSITY_ERROR * max(math.log1p(rivals), 1) * (claimed - self.rhythmic)
        in_trains = np.count_nonzero(self.labels == len(self.sources))
        self.cost += 2 * len(self.classes) * math.log(2 + in_trains / max(len(self.classes), 1))
        self.cost += _cost_of_clutter(self.parameters.clutter, len(sample))
        self.length: float = self.cost - fit.history[-1]

    @cached_property
    def unassigned(self) -> NDArray[np.bool_]:
        """Whether each event is clutter."""
        return np.asarray((self.labels < 0) & (self.labelling.echo_of < 0 if len(self.labelling.echo_of) else True))

    @cached_property
    def clutter(self) -> float:
        """The share of the events that are."""
        return np.count_nonzero(self.unassigned) / max(len(self.sample), 1)

    @cached_property
    def rest(self) -> Sample:
        """Those events."""
        return self.sample if self.clutter == 1 else self.sample[self.unassigned]

    @cached_property
    def likely_sources(self) -> Sources:
        """Starting values for a steady source among the clutter."""
        times, span = self.rest.times, self.sample.span
        bursty = self.classes or (len(times) > SMALL // 3 and any(self.parameters.clutter.bursts))
        return [
            one
            for one in likely_sources(times, span, self.sample.step, 3, quick=True)
            if not bursty or lasts(times, span, one)
        ]

    @cached_property
    def residue(self) -> np.void:
        """What it leaves unexplained."""
        edges, sample = [0, len(self.sample)], self.sample
        return _core.residues(sample.times, self.labelling, edges, sample.step, threads=1)[0]  # type: ignore[no-any-return]


def shortest(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.length)


def _cost_of_clutter(clutter: _core.Clutter, events: int) -> float:
    rates = sum(_cost_of_rate(share * events) for share in (clutter.rate * clutter.gap, *clutter.bursts) if share)
    return rates + sum(min(1.0, 10 * abs(gain - 1)) for gain in clutter.gains if gain != 1)


def _cost_of_rate(count: float) -> float:
    """The cost of a rate that explains `count` events. A rate of zero is free."""
    return 0.5 * math.log1p(count) + min(count, 1.0)


def _cost_of_sources(sources: Sources, counts: list[int]) -> float:
    cost, jitters = -math.lgamma(len(sources) + 1), []
    for source, count in zip(sources, counts, strict=True):
        links, intervals = max(count - 1, 1), max(len(source.stagger), 1)
        precision = _ROOT_TWO_PI * source.std / source.mean * math.sqrt(intervals / links)
        cost += intervals * math.log(_PERIOD_RANGE / precision) if source.echo_of < 0 else 0  # It has its emitter's.
        cost += _cost_of_rate(source.miss * links) + 1
        cost += 0.5 * len(source.jitters) * math.log(links + 1)
        cost += 7 / links  # Few intervals flatter a jitter that was fitted to them.
        jitters.append((math.log(source.std), 2 * links))
    if not sources:
        return cost
    # The jitters are stated one by one or, if that is shorter, as small departures from a common one.
    apart = sum(math.log(_JITTER_RANGE * math.sqrt(weight) / _ROOT_TWO_PI) for _, weight in jitters)
    centre = sum(jitter for jitter, _ in jitters) / len(jitters)
    together = math.log(_JITTER_RANGE / 0.3) + sum(
        0.5 * math.log1p(_JITTER_SCATTER * weight) + (jitter - centre) ** 2 / (2 * _JITTER_SCATTER)
        for jitter, weight in jitters
    )
    return cost + min(apart, together + 1)
