"""The blind fit of steady sources: add them one at a time, then try other arrangements."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from timesep import _core
from timesep.timing._locked import with_stagger
from timesep.timing._mdl import MARGIN, Candidate, judge, shortest
from timesep.timing._sample import Sample
from timesep.timing._starts import even_counts, likely_sources

Sources = list[_core.SteadySource]
_SMALL = 300  # Events below which a fit is quick, and may well be wrong.
_THOROUGH = 5000  # Events times starts that a last look for a source, or a round of moves, may cost.


class SteadyFit:
    """The best steady sources found so far for each count. With `wanted`, only that count can win."""

    def __init__(self, sample: Sample, wanted: int | None = None) -> None:
        self.sample = sample
        self.wanted = wanted
        self.by_count: dict[int, Candidate] = {}
        self._rng = np.random.default_rng(0)
        self._growing = self.refine([[]], clutter=1.0, iterations=1)[0]
        self._grown = False
        self.shortlist = likely_sources(sample.times, sample.span, sample.step, 3)
        """Starting values for the next source."""

    @property
    def best(self) -> Candidate:
        if self.wanted in self.by_count:
            return self.by_count[self.wanted]
        return shortest(*self.by_count.values())

    def refine(
        self, starts: Sequence[Sources], clutter: float, iterations: int = 12, *, rough: bool = False
    ) -> list[Candidate]:
        """Fit each start, given the share of events that are clutter, and remember the best."""
        candidates = _refine(self.sample, starts, clutter, iterations, rough=rough)
        for candidate in candidates:
            count = len(candidate.sources)
            if _is_sound(candidate, self.sample):
                self.by_count[count] = shortest(self.by_count.get(count, candidate), candidate)
        return candidates

    def grow(self, most: int = _core.MOST_SOURCES) -> Candidate:
        """Add the best source among the unexplained events, while that shortens the description, up to `most`."""
        while not self._grown and len(self._growing.sources) < min(most, self.wanted or most):
            present = self._growing
            rest = self.sample[present.unassigned]
            grown = self._with_another(present, rest, self.shortlist)
            most_starts = min(_THOROUGH // max(len(rest), 1), 30)
            if grown is present and present.sources and len(rest) > 7 and most_starts > 5:
                # A slow source makes a faint peak, but likely has the jitter of the others.
                more = likely_sources(rest.times, self.sample.span, rest.step, most_starts, self._jitter())
                grown = self._with_another(present, rest, more)
            self._grown, self._growing = grown is present, grown
            if not self._grown:
                self.shortlist = likely_sources(self.sample.times[grown.unassigned], self.sample.span, rest.step, 3)
        return self._growing

    def _with_another(self, present: Candidate, rest: Sample, starts: Sources) -> Candidate:
        """`present` with the source, staggered or not, that best explains some of `rest`, if that is worth it."""
        if not starts:
            return present
        alone = shortest(*_refine(rest, [[start] for start in starts], 0.7, int(len(rest) < _SMALL), rough=True))
        (alone,) = _refine(rest, [alone.sources], _clutter_share(alone), 3, rough=True)
        source = with_stagger(alone.sources[0], rest[~alone.unassigned], rest[alone.unassigned])
        clutter = max(len(rest) - self.sample.span / source.mean * (1 - source.miss), 0.1 * len(rest))
        start = [[*present.sources, source]], clutter / len(self.sample), 4
        (grown,) = self.refine(*start, rough=True)
        if grown.length >= present.length and alone.length < _refine(rest, [[]], 1.0, 1, rough=True)[0].length - 30:
            (grown,) = self.refine(*start)  # The source is plainly there, so the rough search lost another.
        return shortest(present, grown) if _is_sound(grown, self.sample) else present

    def polish(self) -> None:
        """Run EM to its end on the best, and try the few changes that its sources themselves suggest."""
        while True:
            best = self.best
            self.refine([best.sources, *self._repairs(best)], _clutter_share(best) + 0.002)
            if self.best.length > best.length - MARGIN or len(self.best.sources) == len(best.sources):
                return

    def _repairs(self, candidate: Candidate) -> Iterator[Sources]:
        sources, labels = candidate.sources, candidate.fit.labelling.sources
        rest = self.sample[candidate.unassigned]
        for k, source in enumerate(sources):
            if _is_weak(source, candidate.counts[k], self.sample):
                yield _without(sources, k)
            if len(rest) > 7 and not source.stagger:
                fuller = with_stagger(source, self.sample[labels == k], rest)
                if fuller.mean < 0.9 * source.mean:
                    yield [*_without(sources, k), fuller]
        for (j, first), (k, second) in combinations(enumerate(sources), 2):
            if abs(first.mean - second.mean) < 0.2 * first.std and not (first.stagger or second.stagger):
                twins = [index for index, other in enumerate(sources) if abs(other.mean - first.mean) < first.std]
                others = self.sample[np.isin(labels, [-1, *twins]) & (labels != j)]
                yield [*_without(sources, *twins), with_stagger(first, self.sample[labels == j], others)]
                yield [*_without(sources, j, k), first.replace(mean=first.mean / 2)]
                break

    def is_clear(self) -> bool:
        """Whether the best leaves so little doubt that no other arrangement of steady sources can win."""
        best = self.best
        doubted = self.sample[best.unassigned] if best.unassigned.sum() >= 60 else self.sample
        widest = 0.15 if len(best.sources) > 1 else 0.25
        return (
            bool(best.sources)
            and self.wanted in (None, len(best.sources))
            and not (_clutter_share(best) > 0.05 and even_counts(doubted.times))
            and best.confidence > (0.97 if len(self.sample) < _SMALL else 0.9)
            and not any(source.miss > 0.3 or source.std > widest * source.mean for source in best.sources)
        )

    def explore(self) -> None:
        """Climb from fresh starts and from the neighbours of the best, for as long as the doubt warrants."""
        doubt = 1 - self.best.confidence if _clutter_share(self.best) < 0.3 else 1.0
        effort = 0.5 * min(1.0, 150 / len(self.sample)) * min(1.0, 0.15 + 4 * doubt)
        tried: set[Candidate] = set()
        even = even_counts(self.sample.times)
        if self.wanted and 0 < len(self.best.sources) < self.wanted:
            self.refine([_split_slowest(self.best.sources, self.wanted)], _clutter_share(self.best))
        for count in [self.wanted] if self.wanted else even:
            self._climb(self._fresh(count, max(int(3 * count**1.5 * effort), 2)))
        for _ in range(12):
            count = len(self.best.sources)
            nearby = [count] if self.wanted else range(max(count - 1, 1), count + 2)
            leaders = [self.by_count[k] for k in nearby if k in self.by_count]
            leaders = [c for c in leaders if c not in tried and c.length < self.best.length + 6.0]
            if not leaders:
                break
            for leader in leaders:
                moves = list(self._moves(leader, effort))
                self._climb(moves, _clutter_share(leader))
                now = self.by_count[len(leader.sources)]
                tried.update([leader, now] if now.length > leader.length - 0.3 else [leader])
        self.polish()

    def _climb(self, starts: Sequence[Sources], clutter: float = 0.0) -> None:
        """Take a few steps from every start, and go on from the best of each count."""
        starts = [start for start in starts if 0 < len(start) <= _core.MOST_SOURCES]
        rough = _refine(self.sample, starts, max(clutter, 0.01), 1, rough=True)
        rough.sort(key=lambda candidate: candidate.length)
        for count in {len(start) for start in starts}:
            known = self.by_count.get(count)
            best = [c for c in rough if len(c.sources) == count][:2]
            best = [c for c in best if known is None or c.length < known.length + 15]
            if best:
                self.refine([c.sources for c in best], _clutter_share(best[0]))

    def _jitter(self) -> float:
        jitters = sorted(source.std for source in self.best.sources)
        return jitters[len(jitters) // 2] if _clutter_share(self.best) < 0.3 else 0.25 * self.sample.gap

    def _at_rates(self, rates: Sequence[float], miss: float = 0.01) -> Sources:
        jitter = 1.2 * self._jitter()
        return [_core.SteadySource(mean=1 / rate, std=min(jitter, 0.25 / rate), miss=miss) for rate in rates]

    def _share_out(self, rate: float, count: int) -> Sources:
        return self._at_rates((rate * self._rng.dirichlet([4.0] * count)).tolist())

    def _fresh(self, count: int, starts: int) -> list[Sources]:
        """Random sources that between them make events as fast as they came."""
        return [self._share_out(1 / self.sample.gap, count) for _ in range(starts)]

    def _moves(self, candidate: Candidate, effort: float) -> Iterator[Sources]:
        sources = candidate.sources
        rates = [(1 - source.miss) / source.mean for source in sources]
        spare = _clutter_share(candidate) / self.sample.gap
        rest = self.sample.times[candidate.unassigned]
        for source in likely_sources(rest, self.sample.span, self.sample.step, 2):
            yield [*sources, source]
        if spare * self.sample.span > 3:
            yield [*sources, *self._at_rates([spare])]
        labels = candidate.fit.labelling.sources
        unsure = np.bincount(labels + 1, 1 - candidate.fit.labelling.confidence, len(sources) + 1)[1:]
        doubt = unsure / np.maximum(candidate.counts, 1)
        doubt += [_is_weak(source, count, self.sample) for source, count in zip(sources, candidate.counts, strict=True)]
        doubtful = [k for k in np.argsort(-doubt).tolist() if doubt[k] > 0.1 or len(self.sample) < _SMALL]
        doubtful = doubtful[: max(_THOROUGH // len(self.sample), 2)]
        for k in doubtful:
            source, others = sources[k].replace(stagger=[]), _without(sources, k)
            slower = source.replace(mean=2 * source.mean, std=1.4 * source.std, miss=0.02)
            yield others
            yield [*others, slower]
            yield [*others, slower, slower.replace(mean=slower.mean + 0.2 * source.std)]
            yield [*others, source.replace(mean=source.mean / 2)]
            yield [*others, *(source.replace(mean=source.mean + sign * 0.5 * source.std) for sign in (-1, 1))]
            freed = self.sample.times[(labels == k) | (labels < 0)]
            for other in likely_sources(freed, self.sample.span, self.sample.step, 2):
                yield [*others, other]
        groups = [group for size in (1, 2, 3) for group in combinations(doubtful, size)]
        for _ in range(int(4 * effort * min(len(groups), 25))):
            group = groups[self._rng.integers(len(groups))]
            count = len(group) + (0 if self.wanted else int(self._rng.choice([-1, 0, 0, 1])))
            if count:
                yield _without(sources, *group) + self._share_out(spare + sum(rates[k] for k in group), count)


def drifts(sample: Sample, candidate: Candidate) -> bool:
    """Whether the intervals of the trains that `candidate` found are long or short in runs, as steady ones are not."""
    trains, scores = candidate.fit.labelling.trains, []
    sizes = np.bincount(trains + 1)[1:]
    for train in np.argsort(-sizes, kind="stable")[:12]:
        gaps = np.sort(np.diff(times := sample.times[trains == train]))
        if len(gaps) < 12 or gaps[len(gaps) // 2] - gaps[len(gaps) // 8] < 1e-6 * gaps[len(gaps) // 2]:
            continue
        errors = np.diff(times) / gaps[len(gaps) // 2] - 1
        errors = errors[np.abs(errors) < 0.4]
        if len(errors) < 10:
            continue
        errors -= errors.mean()
        recent = np.convolve(errors, 0.6 ** np.arange(8))[: len(errors) - 1]
        scores.append(recent @ errors[1:] * math.sqrt(len(errors) / ((recent @ recent) * (errors @ errors) + 1e-300)))
    return bool(scores) and bool(max(*scores, sum(scores) / math.sqrt(len(scores))) > 3.5)


def _refine(
    sample: Sample, starts: Sequence[Sources], clutter: float, iterations: int, *, rough: bool
) -> list[Candidate]:
    rate = _core.Clutter(rate=max(clutter, 0.1 / len(sample)) / sample.gap, gap=sample.gap)
    parameters = [sample.parameters(_core.Steady(sources=sources), rate) for sources in starts]
    if not parameters:
        return []
    pruning = _core.Pruning.suited_to(parameters[0])
    if rough:  # A beam that is too narrow loses a source for a while, and then another seems to be needed.
        pruning = pruning.replace(margin=8.0, cap=min(max(32, len(starts[0]) ** 2), pruning.cap))
    tolerance = 0.1 + len(sample) / 2000
    return [judge(fit, sample) for fit in sample.fit(parameters, iterations, tolerance, pruning)]


def _split_slowest(sources: Sources, count: int) -> Sources:
    """`count` sources, of which some take turns at the events of the slowest of `sources`."""
    *others, slowest = sorted(sources, key=lambda source: source.mean)
    turns = count - len(others)
    return others + [slowest.replace(mean=turns * slowest.mean, std=math.sqrt(turns) * slowest.std, stagger=[])] * turns


def twins_apart(candidate: Candidate) -> Sources:
    """The sources, with any two whose means are too close to measure set a standard error apart.

    That is the typical difference under the posterior. At the likeliest, about 0, nothing says who is who after the
    two have crossed.
    """
    sources, counts = [source.replace() for source in candidate.sources], candidate.counts
    for j, k in pairwise(sorted(range(len(sources)), key=lambda k: sources[k].mean)):
        low, high = (sources[index].std ** 2 / counts[index] for index in (j, k))
        difference = sources[k].mean - sources[j].mean
        if difference**2 < low + high:  # Each moves as far as its own mean is in doubt.
            shift = (math.sqrt(difference**2 + low + high) - difference) / (low + high)
            sources[j].mean -= shift * low
            sources[k].mean += shift * high
    return sources


def _without(sources: Sources, *dropped: int) -> Sources:
    return [source for k, source in enumerate(sources) if k not in dropped]


def _is_sound(candidate: Candidate, sample: Sample) -> bool:
    """Whether every source has events. Among many sources, a nearly silent one only patches slips of the search."""
    if len(candidate.sources) <= 6:
        return bool(candidate.counts.all())
    due = np.array([sample.span / source.mean for source in candidate.sources])
    return bool((candidate.counts >= np.clip(0.1 * due, 1, 25)).all())


def _is_weak(source: _core.SteadySource, count: np.integer, sample: Sample) -> bool:
    return bool(count < max(8, 0.65 * sample.span / source.mean)) or source.std > 0.15 * source.mean


def _clutter_share(candidate: Candidate) -> float:
    return float(candidate.unassigned.mean())
