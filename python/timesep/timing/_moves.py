"""The moves of the fit. Each reads what a candidate leaves unexplained, and tries the starting values that suggests."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timesep import _core
from timesep.timing._locked import locked_groups, with_multipath, with_stagger
from timesep.timing._mdl import Candidate, Sources, shortest
from timesep.timing._starts import SIGNIFICANT, SMALL, crowd_size, even_counts, likely_pattern, likely_sources

if TYPE_CHECKING:
    from timesep.timing._fit import Fitter

# None of these enters a description length: they say what is worth trying. All are guesses.
_THOROUGH = 5000  # Events times starts that a last look for a source, or a round of moves, may cost.
_SHUFFLES = 6  # Random starts for each group of sources that are in doubt.
_LIKELY = SIGNIFICANT - 1  # Standard deviations by which a rhythm may start a class that is wanted anyway.
_FEW = 8  # Events.
_WIDE = 0.15  # Jitter, over the interval, at which a source may be several.
_LOSSY = 0.35  # Share of its events that it may miss before it may be none.
_BIRTHS = 0.02  # Trains for each event, to start with.
_WORTH_A_WIDE_BEAM = 30.0  # Nats by which a source must beat clutter to be sought again.
_MULTIPLE = 1.7  # Of one pace, beyond which another may be its harmonic.
_MIXED_SPREAD = 0.6  # Of its trains' log intervals, at which a class may be two.
_EXACT = 0.01  # Change of interval, as a share, below which a class keeps to a clock.
_LONG_BIN = 48  # Events. Counts in such bins vary less than by chance if no source pauses.
_CROWDED = 0.15  # Share of clutter that may be a crowd,
_CROWD = 3  # of more than so many trains.
_MADE_UP = 0.6  # Nats for each event that EM and a wide beam may gain on a first glance at it.
_UNCONVERGED = 0.05  # Nats for each event that clutter may gain after its first rounds of EM.

Beam = Literal["narrow", "usual", "wide"]


class Start(NamedTuple):
    """Starting values, as a change to a candidate."""

    sources: Sources
    classes: list[_core.Drifting]
    clutter: float | None = None
    """The share of the events that are clutter, if that changes."""
    changes: dict[str, Any] | None = None
    """To other fields of the parameters."""


def add_echoes(fitter: "Fitter", parent: Candidate) -> None:
    """Echoes, or one more arrival of them."""
    residue = parent.residue if parent.clutter < 1 else None
    if residue is not None and residue["echo_excess"] > SIGNIFICANT:
        jitter = max(residue["echo_jitter"], parent.parameters.echo_jitter, 1e-6 * parent.sample.gap)
        echoes = _core.Echoes(lag=residue["echo_lag"], spread=max(residue["echo_lag"], 0.3 * parent.sample.gap))
        for arrivals in range(max(parent.echoes, 1), min(parent.echoes + 1, _core.MOST_ARRIVALS) + 1):
            changes = {"echo_jitter": 1.5 * jitter, "echoes": echoes.replace(arrivals=arrivals)}
            fitter.refine([Start(parent.sources, parent.classes, changes=changes)], parent, 6)


def loosen_drifting(fitter: "Fitter", parent: Candidate) -> None:
    """A class of drifting train in place of the steady sources that drift, or that are heard only now and then."""
    if parent.sources:
        due = np.array([parent.sample.span / source.mean * (1 - min(source.miss, _LOSSY)) for source in parent.sources])
        loose = _drifts(parent)[: len(due)] | (parent.counts < (1 - _LOSSY / 2) * due - 2)
        if loose.any():
            _try_class(fitter, parent, np.flatnonzero(loose).tolist())


def start_drifting(fitter: "Fitter", parent: Candidate) -> None:
    """A first class, ahead of steady sources that would miss many of their events or jitter widely."""
    if parent is fitter.null and len(parent.sample) > SMALL // 2:
        sources = parent.likely_sources
        if not sources or sources[0].miss > _LOSSY / 2 or sources[0].std > _WIDE / 4 * sources[0].mean:
            _add_rhythms(fitter, parent)


def add_source(fitter: "Fitter", parent: Candidate) -> None:
    """The steady source, staggered or not, that best explains some of the clutter."""
    _try_sources(fitter, parent, parent.likely_sources)


def add_faint_source(fitter: "Fitter", parent: Candidate) -> None:
    """A closer look. A slow source makes a faint peak, but among few events it likely has the jitter of the others."""
    if parent.sources and not parent.classes and len(rest := parent.rest) >= _FEW:
        jitter = _jitter(parent) if len(rest) < SMALL or parent.clutter < _LOSSY else 0.0
        most = min(max(_THOROUGH // len(rest), 3), 30)
        _try_sources(fitter, parent, likely_sources(rest.times, parent.sample.span, rest.step, most, jitter))


def _try_sources(fitter: "Fitter", parent: Candidate, sources: Sources) -> None:
    sample, rest = parent.sample, parent.rest
    if not sources or (fitter.wanted and len(parent.sources) >= fitter.wanted):
        return
    starts = [Start([source], [], 0.7) for source in sources]
    if len(starts) > 1:
        alone = shortest(*fitter.trial(rest, starts, fitter.null, int(len(rest) < SMALL), "narrow"))
        starts = [Start(alone.sources, [], alone.clutter)]
    (alone,) = fitter.trial(rest, starts, fitter.null, 2, "narrow")
    source = with_stagger(alone.sources[0], rest[~alone.unassigned], alone.rest)
    clutter = max(len(rest) - sample.span / source.mean * (1 - source.miss), 0.1 * len(rest)) / len(sample)
    start = Start([*parent.sources, source], parent.classes, clutter)
    if not parent.classes:
        fitter.refine([start], parent, 4, "narrow")
    if fitter.best is parent or parent.classes:  # If the source is plainly there, the rough search lost another.
        (none,) = fitter.trial(rest, [Start([], [], 1.0)], fitter.null, 1, "narrow")
        if alone.length < none.length - _WORTH_A_WIDE_BEAM:
            fitter.refine([start], parent, 4, "wide")


def converge(fitter: "Fitter", parent: Candidate) -> None:
    """EM to its end, with every steady source and without each weak one."""
    if parent.sources and not parent.classes:
        sets = [_without(parent.sources, k) for k in np.flatnonzero(_weak(parent)).tolist()]
        again = [] if parent.converged and _is_clear(parent) else [parent.sources]
        fitter.refine([Start(one, [], parent.clutter + 0.002) for one in again + sets], parent, 12)


def converge_clutter(fitter: "Fitter", parent: Candidate) -> None:
    """EM to its end on clutter alone. A narrow winner may owe its lead to the rounds that its own clutter has had."""
    null = fitter.null
    narrow = 0 < null.length - parent.length < _UNCONVERGED * len(parent.sample)
    if narrow and not null.converged and not fitter.request.known and fitter.is_new("clutter"):
        fitter.refine([Start([], [])], null, 20)


def join_locked(fitter: "Fitter", parent: Candidate) -> None:
    """One staggered source in place of those that are locked in phase, to each other or to some of the clutter."""
    for group in locked_groups(parent.sources, parent.rest.times, parent.sample.span):
        freed = parent.clutter + parent.counts[group].sum() / len(parent.sample)
        start = Start(_without(parent.sources, *group), parent.classes, freed)
        (fewer,) = fitter.trial(parent.sample, [start], parent, 0, "narrow")
        rest = fewer.rest
        _try_sources(fitter, fewer, likely_sources(rest.times, parent.sample.span, rest.step, 3, _jitter(parent)))


def tie_multipath(fitter: "Fitter", parent: Candidate) -> None:
    tied = with_multipath(parent.sources, parent.labels, parent.sample)
    if [source.echo_of for source in tied] != [source.echo_of for source in parent.sources]:
        fitter.refine([Start(tied, parent.classes)], parent, 0)


def add_class(fitter: "Fitter", parent: Candidate) -> None:
    """A class for a rhythm that is left over, and one in place of steady sources that are in doubt."""
    _add_rhythms(fitter, parent)
    small = len(parent.sample) < SMALL and (parent is fitter.null or (parent.sources and parent.classes))
    if parent is fitter.best and (small or (parent.sources and not _is_clear(parent))):
        _try_class(fitter, parent, list(range(len(parent.sources))))


def _add_rhythms(fitter: "Fitter", parent: Candidate) -> None:
    """A class for the crowd, and one for a lone run if that fails, or if its pace is another: a multiple is a trap."""
    crowd, run = parent.residue["crowd"], parent.residue["run"]
    rivals = parent is fitter.best and abs(math.log(crowd["period"] / run["period"])) > math.log(_MULTIPLE)
    for rhythm in (crowd, run):
        octave = (len(parent.sources), round(math.log2(rhythm["period"] / parent.sample.gap)))
        if rhythm["excess"] > SIGNIFICANT and (rivals or parent is fitter.best) and fitter.is_new(octave):
            _try_class(fitter, parent, [], rhythm)


def _try_class(fitter: "Fitter", parent: Candidate, replaced: list[int], rhythm: np.void | None = None) -> None:
    sample = parent.sample
    times = sample.times[parent.unassigned | np.isin(parent.labels, replaced)]
    if rhythm is None:
        rhythm = max(_core.find_rhythms(times, sample.step), key=lambda one: (one["excess"] > _LIKELY) * one["count"])
    period = rhythm["period"] if rhythm["excess"] > _LIKELY else 2.5 * sample.span / max(len(times), 1)
    count = max(rhythm["count"], _FEW)
    classes = [*parent.classes, _core.Drifting(period=period, birth=(_BIRTHS * count + 1) / sample.span)]
    if len(classes) <= _core.MOST_CLASSES and 1e-8 < period / classes[0].period < 1e8:
        clutter = max(len(times) - count, 0.1 * len(times)) / len(sample)
        fitter.refine([Start(_without(parent.sources, *replaced), classes, clutter)], parent, 8)


def split_class(fitter: "Fitter", parent: Candidate) -> None:
    """A fast class and a slow one, in place of one whose trains have very different paces."""
    for k, one in enumerate(parent.classes if len(parent.classes) < _core.MOST_CLASSES else ()):
        if one.spread > _MIXED_SPREAD and parent is fitter.best and fitter.is_new(("split", k)):
            half = _core.Drifting(spread=one.spread / 2, birth=one.birth / 2)
            halves = [half.replace(period=one.period * math.exp(sign * one.spread)) for sign in (-1, 1)]
            fitter.refine([Start(parent.sources, [*parent.classes[:k], *halves, *parent.classes[k + 1 :]])], parent, 6)


def thin_clutter(fitter: "Fitter", parent: Candidate) -> None:
    """Hardly any clutter, if it is too even to be that. EM would not find its way there through a crowd."""
    sample = parent.sample
    thick = parent.clutter > _CROWDED and not parent.sources
    if thick and fitter.is_new("crowd") and crowd_size(sample.times) > _CROWD:
        period = parent.classes[0].period if parent.classes else parent.residue["crowd"]["period"]
        crowd = _core.Drifting(period=period, spread=0.3, scale=0.025, birth=_BIRTHS / 2 / sample.gap)
        (glance,) = fitter.trial(sample, [start := Start([], [crowd, *parent.classes[1:]], 0.05)], parent, 0, "narrow")
        if glance.length < parent.length + _MADE_UP * len(sample):
            fitter.refine([start], parent, 3, "wide")


def add_pattern(fitter: "Fitter", parent: Candidate) -> None:
    """One source whose intervals repeat a pattern, each with a jitter of its own, as codas do."""
    if fitter.is_new("pattern") and (source := likely_pattern(parent.sample.times)):
        fitter.refine([Start([source], [], 0.05)], fitter.null, 4)


def drop(fitter: "Fitter", parent: Candidate) -> None:
    """One fewer class, or no echoes, where those explain few events."""
    starts = [
        Start(parent.sources, [*parent.classes[:k], *parent.classes[k + 1 :]])
        for k, one in enumerate(parent.classes)
        if one.birth * parent.sample.span < 2 and (parent.sources or len(parent.classes) > 1)
    ]
    if parent.echoes and np.count_nonzero(parent.labelling.echo_of >= 0) < 3 * _FEW:
        starts.append(Start(parent.sources, parent.classes, changes={"echo_jitter": 0.0}))
    for start in starts:
        fitter.refine([start], parent, 1)


def start_afresh(fitter: "Fitter", parent: Candidate) -> None:
    """Random steady sources that between them make the events, as many as their evenness suggests."""
    if parent.classes or (_is_clear(parent) and fitter.wanted in (None, len(parent.sources))):
        return
    counts = {fitter.wanted} if fitter.wanted else set(even_counts(parent.sample.times))
    for count in filter(fitter.is_new, sorted(counts)):
        if fitter.wanted and 0 < len(parent.sources) < count:
            fitter.refine([Start(_split_slowest(parent.sources, count), [], parent.clutter)], parent, 12)
        tries = max(int(3 * count**1.5 * _effort(parent)), 2)
        starts = [Start(_share_out(fitter, parent, 1 / parent.sample.gap, count), [], 0.01) for _ in range(tries)]
        fitter.screen(starts, parent)


def rearrange(fitter: "Fitter", parent: Candidate) -> None:
    """Other steady sources for the events of a few that are in doubt: those that they suggest, and random ones."""
    if not parent.sources or parent.classes or _is_clear(fitter.best):
        return
    sources, sample, labels = parent.sources, parent.sample, parent.labels
    unsure = np.bincount(labels + 1, 1 - parent.labelling.confidence, len(sources) + 1)[1:]
    doubt = unsure / np.maximum(parent.counts, 1) + _weak(parent)
    doubtful = np.argsort(-doubt)[: max(_THOROUGH // len(sample), 2)].tolist()
    sets = [
        [*_without(sources, k), other]
        for k in doubtful
        for other in likely_sources(sample.times[(labels == k) | (labels < 0)], sample.span, sample.step, 2)
    ]
    groups = [group for size in (1, 2, 3) for group in combinations(doubtful, size)]
    for _ in range(int(_SHUFFLES * _effort(parent) * min(len(groups), 25))):
        group = groups[fitter.rng.integers(len(groups))]
        rate = parent.clutter / sample.gap + sum((1 - sources[k].miss) / sources[k].mean for k in group)
        if count := len(group) + (0 if fitter.wanted else int(fitter.rng.choice([-1, 0, 0, 1]))):
            sets.append(_without(sources, *group) + _share_out(fitter, parent, rate, count))
    fitter.screen([Start(one, [], max(parent.clutter, 0.01)) for one in sets], parent)


Move = Callable[["Fitter", Candidate], None]
STEADY_MOVES: Sequence[Move] = (
    add_source,
    add_faint_source,
    converge,
    join_locked,
    add_pattern,
    start_afresh,
    rearrange,
    tie_multipath,
)
DRIFTING_MOVES: Sequence[Move] = (start_drifting, loosen_drifting, add_class, split_class, thin_clutter)
MOVES: Sequence[Move] = (
    *(add_echoes, start_drifting, loosen_drifting, add_source, add_faint_source, converge, join_locked, drop),
    *(add_class, split_class, thin_clutter, add_pattern, start_afresh, rearrange, tie_multipath, converge_clutter),
)
"""In the order in which they are tried on each candidate."""


def could_be_steady(candidate: Candidate) -> bool:
    """Whether its trains do not drift, and either keep to a clock or never pause."""
    if _drifts(candidate).any():
        return False
    if any(one.scale < _EXACT for one in candidate.classes):
        return True
    times = candidate.sample.times[candidate.labels >= 0]
    counts = np.histogram(times, len(times) // _LONG_BIN + 1)[0]
    return bool(counts.var() <= counts.mean())


@lru_cache(8)
def _drifts(candidate: Candidate) -> NDArray[np.bool_]:
    """For each steady source, and then the drifting trains: whether intervals are long or short in runs."""
    order = np.argsort(candidate.labelling.trains, kind="stable")[np.count_nonzero(candidate.labels < 0) :]
    gaps, trains = np.diff(candidate.sample.times[order]), candidate.labelling.trains[order]
    # Independent intervals give successive changes that cancel by half; drifting ones cancel less, also over three.
    owners, n = candidate.labels[order[:-4]], len(candidate.sources) + 1
    a, b, c, d = gaps[:-3], gaps[1:-2], gaps[2:-1], gaps[3:]
    low, high = np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d))
    regular = (trains[4:] == trains[:-4]) & (high < 1.4 * low) & (high - low > 1e-6 * low + 2 * candidate.sample.step)
    signs = np.sign(np.abs(d - a) + np.abs(c - a) + np.abs(d - b) - np.abs(b - a) - np.abs(c - b) - np.abs(d - c))
    counts = np.bincount(owners[regular], minlength=n)
    return np.asarray(np.bincount(owners[regular], signs[regular], n) > SIGNIFICANT * np.sqrt(counts))


def _is_clear(candidate: Candidate) -> bool:
    """Whether steady sources leave so little doubt that no other arrangement can win."""
    sample, sources = candidate.sample, candidate.sources
    doubted = candidate.rest.times if candidate.clutter * len(sample) >= 60 else sample.times
    return (
        bool(sources)
        and not (candidate.clutter > 0.05 and even_counts(doubted))
        and candidate.residue["doubt"] < (0.03 if len(sample) < SMALL else 0.1)
        and not any(source.miss > _LOSSY or source.std > _WIDE * source.mean for source in sources)
    )


def _effort(parent: Candidate) -> float:
    doubt = parent.residue["doubt"] if parent.clutter < _LOSSY else 1.0
    return float(0.5 * min(1.0, SMALL / 2 / len(parent.sample)) * min(1.0, 0.15 + 4 * doubt))


def _weak(candidate: Candidate) -> NDArray[np.bool_]:
    means, stds = np.array([(source.mean, source.std) for source in candidate.sources]).T
    return np.asarray(
        (candidate.counts < np.maximum(_FEW, (1 - _LOSSY) * candidate.sample.span / means)) | (stds > _WIDE * means)
    )


def _jitter(parent: Candidate) -> float:
    jitters = sorted(source.std for source in parent.sources)
    return jitters[len(jitters) // 2] if jitters and parent.clutter < _LOSSY else 0.25 * parent.sample.gap


def _share_out(fitter: "Fitter", parent: Candidate, rate: float, count: int) -> Sources:
    means = (1 / (rate * fitter.rng.dirichlet([4.0] * count))).tolist()
    return [_core.SteadySource(mean=mean, std=min(1.2 * _jitter(parent), 0.25 * mean)) for mean in means]


def _split_slowest(sources: Sources, count: int) -> Sources:
    """`count` sources, of which some take turns at the events of the slowest of `sources`."""
    *others, slowest = sorted(_without(sources), key=lambda source: source.mean)
    turns = count - len(others)
    one = slowest.replace(mean=turns * slowest.mean, std=math.sqrt(turns) * slowest.std, stagger=[], jitters=[])
    return others + [one] * turns


def _without(sources: Sources, *dropped: int) -> Sources:
    return [source.replace(echo_of=-1) for k, source in enumerate(sources) if k not in dropped]
