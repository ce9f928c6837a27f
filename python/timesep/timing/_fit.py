"""The fit of one window: a loop of moves, of which the description length keeps the good ones."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timesep import _core
from timesep.timing._gates import fit_gates
from timesep.timing._mdl import Candidate, Sources, model_of, parts_of, shortest
from timesep.timing._moves import DRIFTING_MOVES, MOVES, STEADY_MOVES, Beam, Move, Start, could_be_steady
from timesep.timing._sample import Sample

# All are guesses, and bound only the work.
_NEAR = 6.0  # Nats within which a fit of another shape is still worth moving from.
_ROUGH = 15.0  # Nats that EM may yet gain after its first step.
_SLIGHT = 1 / 300  # Nats for each event that are too few to matter,
_SLIGHT_EVENTS = 90  # and the events that a short window counts as having besides.
_MOST_MOVES = 600
_ROUGH_MARGIN, _ROUGH_CAP = 8.0, 32  # Of a narrow beam over steady sources.
_BURSTS = (0.05, 0.05, 0.1, 0.2)  # Starting values.


@dataclass(frozen=True, slots=True)
class Request:
    """What the caller has said about the sources."""

    model: str = "auto"
    n_sources: int | None = None
    known: Sequence[_core.SteadySource] = ()

    @property
    def blind(self) -> bool:
        """Whether any kind of source may be found."""
        return self.model == "auto" and not self.known and self.n_sources != 0


class Fitter:
    """Keeps the shortest description found for each shape of model, and moves on from the best of them."""

    def __init__(self, sample: Sample, request: Request) -> None:
        self.sample, self.request = sample, request
        self.wanted: int | None = None
        """If set, only this number of steady sources can win."""
        self._seen: set[Hashable] = set()
        self._by_shape: dict[tuple[int, int, int], Candidate] = {}
        self._tried: dict[Candidate, int] = {}
        barred = {"steady": DRIFTING_MOVES, "drifting": STEADY_MOVES}.get(request.model, ())
        # With several events to a tick, the clock hides any rhythm.
        hidden = sample.step > sample.gap and not request.n_sources and not any(one.telling for one in sample.described)
        barred = (*DRIFTING_MOVES, *STEADY_MOVES) if request.known or request.n_sources == 0 or hidden else barred
        self._moves: list[Move] = [move for move in MOVES if move not in barred]
        self.null = self.no_rhythm(sample)
        """The best description without sources."""

    @staticmethod
    def no_rhythm(sample: Sample) -> Candidate:
        even = sample.clutter(1.0)
        starts = [even, even.replace(rate=(1 - sum(_BURSTS)) * even.rate, bursts=_BURSTS)]
        spans = (sample.times[lag:] - sample.times[:-lag] for lag in (1, 4, 16) if lag < len(sample))
        if not any(span.var() > span.mean() * (sample.gap - even.dead_time) ** 2 / sample.gap for span in spans):
            del starts[1]  # Bursts only ever make events less even than chance.
        rounds = 4 if len(starts) > 1 or sample.described or len(sample.log_odds) else 0  # An even rate is known.
        fits = sample.fit([sample.parameters(_core.Steady(), start) for start in starts], rounds, 0.5, _core.Pruning())
        return shortest(*(Candidate(fit, sample) for fit in fits))

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @property
    def best(self) -> Candidate:
        every = self._by_shape.values()
        allowed = self.wanted and [one for one in every if one.classes or len(one.sources) == self.wanted]
        return shortest(*(allowed or every))

    @property
    def lengths(self) -> dict[int, float]:
        """The shortest description with each number of steady sources, and nothing else."""
        steady = sorted((one for one in self._by_shape.values() if not one.classes), key=lambda one: -one.length)
        return dict(sorted({len(one.sources): one.length for one in steady}.items()))

    def is_new(self, idea: Hashable) -> bool:
        """Whether this is the first time that a move asks about `idea`."""
        new = idea not in self._seen
        self._seen.add(idea)
        return new

    def run(self, before: _core.Parameters | None = None) -> Candidate:
        """The best fit, from no sources and from the parameters of the window `before`."""
        if self.request.blind and (gated := fit_gates(self.sample)):
            return gated
        if self.request.known:
            self.refine([Start(list(self.request.known), [], 0.01)], self.null, 20)
        else:
            self._by_shape[0, 0, 0] = self.null
            sources, classes = parts_of(before.model) if before else ([], [])
            if before and (sources or classes):
                share = min(max(before.clutter.rate * before.clutter.gap + sum(before.clutter.bursts), 0.05), 0.9)
                echoes = {"echo_jitter": before.echo_jitter, "echoes": before.echoes}
                self.refine([Start(sources, classes, share, echoes)], self.null, 4)
        self._climb()
        return self.best

    def insist(self, n_sources: int) -> Candidate:
        """The best fit with this many steady sources, or with drifting trains, which paths can count as told."""
        self.wanted = n_sources
        self._tried.clear()
        self._climb()
        return self.best

    def _climb(self) -> None:
        for _ in range(_MOST_MOVES):
            leader = next((one for one in self._leaders() if self._tried.get(one, 0) < len(self._moves)), None)
            if leader is None or len(self.sample) < 4 or not self.sample.span:
                return
            done = self._tried.get(leader, 0)
            self._tried[leader] = done + 1
            self._moves[done](self, leader)

    def _leaders(self) -> Iterator[Candidate]:
        """The best, those near it, and the best plain fit if its trains or echoes could be steady sources after all."""
        yield (best := self.best)
        near = [one for one in self._by_shape.values() if one.length < best.length + _NEAR and not self.wanted]
        yield from sorted(near, key=lambda one: one.length)
        if best.classes and could_be_steady(best):
            yield shortest(*(one for one in self._by_shape.values() if not one.classes))
        elif best.echoes and not best.classes:
            yield shortest(*(one for one in self._by_shape.values() if not (one.classes or one.echoes)))

    def refine(self, starts: Sequence[Start], parent: Candidate, iterations: int, beam: Beam = "usual") -> None:
        """Fit each of `starts`, which change `parent`, and keep those that are the best of their shape."""
        for candidate in self.trial(self.sample, starts, parent, iterations, beam):
            shape = (len(candidate.sources), len(candidate.classes), candidate.echoes)
            if not (candidate.counts.all() or self.request.known):
                self.refine([Start(_heard(candidate), candidate.classes)], candidate, 0)
                continue
            old = self._by_shape.get(shape)
            if old is None or candidate.length < old.length:
                self._by_shape[shape] = candidate
                if old is not None and candidate.length > old.length - _SLIGHT * (_SLIGHT_EVENTS + len(self.sample)):
                    self._tried[candidate] = self._tried.get(old, 0)  # So slight a change would get the same answers.

    def screen(self, starts: Sequence[Start], parent: Candidate) -> None:
        """Take one step from each of many `starts`, and go on from the best two of each count."""
        rough = sorted(self.trial(self.sample, starts, parent, 1, "narrow"), key=lambda one: one.length)
        for count in sorted({len(one.sources) for one in rough}):
            bar = self.lengths.get(count, np.inf) + _ROUGH
            best = [one for one in rough if len(one.sources) == count and one.length < bar][:2]
            self.refine([Start(one.sources, one.classes, one.clutter) for one in best], parent, 12)

    def trial(
        self, sample: Sample, starts: Sequence[Start], parent: Candidate, iterations: int, beam: Beam
    ) -> list[Candidate]:
        """The fits of `starts` to any `sample`. Those with drifting trains are given up once they cannot win."""
        starts = [start for start in starts if len(start.sources) <= _core.MOST_SOURCES]
        if not starts:
            return []
        parameters, drifting = [self._parameters(start, parent, sample) for start in starts], bool(starts[0].classes)
        pruning = _core.Pruning.suited_to(parameters[0])
        if beam == "wide":
            pruning = pruning.replace(margin=1.5 * pruning.margin, cap=3 * pruning.cap)
        elif drifting:
            pruning = pruning.replace(margin=pruning.margin - 1, cap=pruning.cap * 2 // 3)
        elif beam == "narrow":
            cap = min(max(_ROUGH_CAP, len(starts[0].sources) ** 2), pruning.cap)
            pruning = pruning.replace(margin=_ROUGH_MARGIN, cap=cap)
        tolerance = 1 + _SLIGHT * len(sample) if drifting else 0.1 + len(sample) / 2000
        rival = self.null.cost - self.best.length if drifting and beam != "wide" else -np.inf
        fits = sample.fit(parameters, iterations, tolerance, pruning, rival)
        return [Candidate(fit, sample, parent) for fit in fits]

    def _parameters(self, start: Start, parent: Candidate, sample: Sample) -> _core.Parameters:
        changes = {"model": model_of(start.sources, start.classes), **(start.changes or {})}
        if start.clutter is not None:
            share = max(start.clutter, 0.1 / len(sample)) * len(sample) / len(self.sample)
            every = self.null.parameters.clutter
            changes["clutter"] = every.replace(rate=share * every.rate, bursts=[share * one for one in every.bursts])
        return parent.parameters.replace(**changes)


def _heard(candidate: Candidate) -> Sources:
    return [one.replace(echo_of=-1) for one, count in zip(candidate.sources, candidate.counts, strict=True) if count]
