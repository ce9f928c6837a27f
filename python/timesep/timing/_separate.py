"""`separate`: from the caller's arguments to a result."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, core_threads, stage, whole_number
from timesep._kinds import kinds_of
from timesep._source import Source
from timesep.timing._features import as_features, as_vector, describe
from timesep.timing._fit import Fitter, Request
from timesep.timing._mdl import Candidate, shortest
from timesep.timing._parameters import OPENING, Parameters
from timesep.timing._result import Separation, assemble
from timesep.timing._sample import Sample
from timesep.timing._search import Search
from timesep.timing._told import as_intervals, as_pins
from timesep.timing._windows import fit_and_label, label

_MOST_REFINED = 6000  # Events to which the caller's starting values are fitted.


def separate(
    times: ArrayLike,
    *,
    features: Mapping[str, ArrayLike] | None = None,
    kinds: Mapping[str, str] | None = None,
    n_sources: int | None = None,
    intervals: tuple[float, float] | None = None,
    species: str | None = None,
    fixed: ArrayLike | None = None,
    sources: Sequence[Source] | None = None,
    start: Sequence[Source] | Sequence[Sequence[Source]] | None = None,
    parameters: Parameters | None = None,
    log_odds: ArrayLike | None = None,
    model: str = "auto",
    search: str | Search = "beam",
    fit: str = "em",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Separation:
    """Count the sources behind some events, and say which event is whose.

    Parameters
    ----------
    times : array_like, shape (n_events,)
        Numbers in any unit, or dates, in any order.
    features : mapping of str to array_like, optional
        Up to 16 numbers known about each event, with NaN where one is missing. A name that ends in `_deg` or `_rad`
        is an angle. A feature that tells nothing is ignored.
    kinds : mapping of str to str, optional
        The kind of a feature whose name does not show it: "position" (a direction or delay) or "signature" (such as
        a carrier), which tell sources apart by themselves, or "level" or "other", which only help a rhythm.
    n_sources : int, optional
        The number of sources, if it is known. A warning says if the events cannot be given to so many.
    intervals : (float, float), optional
        The shortest and longest mean interval that are sought. Only trains at such a pace make sources, with their
        buzzes. Other trains are still found, and have no source.
    species : str, optional
        Such as "sperm whale": its usual `intervals`, for times in seconds, and nothing that is as steady as a clock.
    fixed : array_like, shape (n_events,), optional
        Corrections: for each event, the number of its source, -1 for no source, or NaN to leave it free. They bind the
        search and the paths, so the events round them follow, and the numbers are kept.
    sources : sequence of Source, optional
        Steady sources that are known. Only their misses and the clutter are fitted.
    start : sequence of Source, or several such sequences, optional
        Starting values for steady sources. Each set is refined, and the shortest description wins.
    parameters : Parameters, optional
        Those of an earlier result, to label these events without fitting anything.
    log_odds : array_like, shape (n_events,), optional
        For weak detections, the log likelihood ratio of a real event to noise.
    model : {"auto", "steady", "drifting"}
        The kind of source. Events may still turn out to have none.
    search : str or Search
        "beam", or the thesis's "exact", "timeout", "fixed-width" or "restart".
    fit : {"em", "am"}
        Expectation maximisation, or alternating maximisation (Algorithms 2.7 and 2.6 of the thesis).
    threads : int, optional
        Most threads; every core by default. The result does not depend on it.
    progress : callable, optional
        Called now and then with the share of the work that is done.

    Examples
    --------
    >>> result = separate([0.0, 0.4, 1.0, 2.0, 2.1, 3.0, 3.8], sources=[Source(1.0, 0.02), Source(1.7, 0.02)])
    >>> result.labels.tolist()
    [0, 1, 0, 0, 1, 0, 1]
    """
    search = search if isinstance(search, Search) else Search(search)
    _choose_from(model, "model", ("auto", "steady", "drifting"))
    _choose_from(fit, "fit", ("em", "am"))
    given = [
        name
        for name, value in (("sources", sources), ("start", start), ("parameters", parameters))
        if value is not None
    ]
    if len(given) > 1:
        raise ValueError(f"both {given[0]} and {given[1]} were given; give one of them")
    if model == "drifting" and (search.needs_steady or sources is not None or start is not None):
        raise ValueError("model is 'drifting', but sources, start and the thesis's searches are for steady sources")

    intervals = as_intervals(intervals, species)

    clock = read_clock(times)
    vectors = as_features(features, len(clock.offsets))
    names = list(vectors) if parameters is None else list(as_parameters(parameters, vectors).names)
    matrix = (
        np.stack([clock.sort(vectors[name]) for name in names], axis=1) if names else np.empty((len(clock.offsets), 0))
    )
    odds = np.empty(0) if log_odds is None else clock.sort(as_vector(log_odds, "log_odds", len(clock.offsets)))
    sample = Sample(clock.offsets, matrix, odds, clock.step, core_threads(threads), hard=fit != "em")
    known = [] if sources is None else as_steady(sources, known=True)
    if n_sources is not None:
        n_sources = whole_number(n_sources, "n_sources", 0, min(_core.MOST_SOURCES, len(sample)))
        if sources is not None and n_sources != len(known):
            raise ValueError(f"n_sources is {n_sources}, but {len(known)} sources were given; leave n_sources out")
    request = Request(
        "steady" if search.needs_steady else model, 0 if sources is not None and not known else n_sources, known
    )

    lengths: dict[int, float] = {}
    sample = (
        describe(sample, names, kinds_of(names, kinds))
        if parameters is None
        else replace(sample, described=parameters.features)
    )
    pins = as_pins(fixed, clock, sample, n_sources)
    if pins and search.published:
        raise ValueError("fixed was given, but the thesis's searches as published have no use for it; leave one out")
    labelling = None
    if parameters is None and start is None and not search.published:
        segments, labelling, lengths = fit_and_label(sample, request, search, stage(progress, 0, 0.95))
    else:
        if parameters is None:
            fitted, lengths = _fit_from(sample[:_MOST_REFINED], request, start, search)
        segments = [_core.Segment(parameters=fitted)] if parameters is None else parameters.segments_for(sample.times)
        segments = [segment for segment in segments if segment.first < max(len(sample), 1)]
    # The fit does not heed the pins, so that a correction changes only the stretch round it.
    unpinned = labelling
    if labelling is None or pins:
        labelling = label(sample, segments, search, None if labelling else stage(progress, 0, 0.95), pins)
    if parameters is None:
        if len(segments) == 1 and segments[0].parameters.gated:
            sample = replace(sample, described=tuple(segments[0].parameters.features))
        opening = tuple(sample.times[:OPENING].tolist())
        parameters = Parameters(tuple(names), sample.described, tuple(segments), opening, len(sample))

    scene = (*sample.arrays, segments, sample.described)
    sought: dict[str, Any] = {"intervals": intervals, "clocks": species is None}
    if pins and unpinned and _core.NO_SOURCE in pins.pins:
        before = _core.find_sources(*scene, unpinned, request.n_sources, **sought)
        sought["further"] = pins.reject_a_source(unpinned, before["source"])
    trains = _core.find_sources(*scene, labelling, request.n_sources, fixed=pins.pins if pins else None, **sought)
    settings = {
        "sources": [[source.mean, source.std] for source in known],
        "model": model,
        "n_sources": n_sources,
        "features": list(vectors),
        **({"kinds": dict(kinds)} if kinds else {}),
        **({"intervals": list(intervals)} if intervals else {}),
        **({"species": species} if species else {}),
        "search": asdict(search),
        "fit": fit,
    }
    if progress is not None:
        progress(1.0)
    result = assemble(clock, vectors, parameters, segments, labelling, trains, settings, lengths, pins)
    if n_sources not in (None, result.n_sources) and not known:
        warnings.warn(f"n_sources is {n_sources}, but the events could be given to {result.n_sources}", stacklevel=2)
    return result


def as_parameters(parameters: object, names: Collection[str] | None = None) -> Parameters:
    """The caller's parameters, checked against the `names` of the features."""
    if not isinstance(parameters, Parameters):
        raise ValueError(f"parameters is {parameters!r:.60}; give those of an earlier result")
    parameters.check(parameters.names if names is None else names)
    return parameters


def as_steady(sources: Sequence[Source], *, known: bool) -> list[_core.SteadySource]:
    """The core's form of the caller's sources."""
    if isinstance(sources, Source) or not all(isinstance(source, Source) for source in sources):
        raise ValueError(f"sources is {sources!r:.80}; give a list such as [timesep.Source(mean=0.8, std=0.02)]")
    if len(sources) > _core.MOST_SOURCES:
        raise ValueError(f"{len(sources)} sources are more than the limit of {_core.MOST_SOURCES}")
    for source in sources:
        if not (0 < source.mean < np.inf and 0 <= source.std < np.inf):
            raise ValueError(
                f"a source has mean {source.mean} and std {source.std}; give a positive interval and its deviation"
            )
    return [
        _core.SteadySource(
            mean=float(np.mean(source.stagger)) if source.stagger else source.mean,
            std=max(source.std, 1e-9 * source.mean),
            miss=0.02 if source.miss is None else source.miss,
            stagger=source.stagger,
            known_rhythm=known,
            known_miss=known and source.miss is not None,
        )
        for source in sources
    ]


def _choose_from(value: str, name: str, options: tuple[str, ...]) -> None:
    if value not in options:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(options)}")


def _fit_from(
    sample: Sample,
    request: Request,
    start: Sequence[Source] | Sequence[Sequence[Source]] | None,
    search: Search,
) -> tuple[_core.Parameters, dict[int, float]]:
    """Refine each set of starting values with the caller's own search, and keep the best (Algorithm 2.8)."""
    if start is None:
        fitter = Fitter(sample, request)
        found = fitter.run()
        found = fitter.insist(request.n_sources) if request.n_sources and not request.known else found
        sets = [list(request.known) or found.sources]
    else:
        nested = [start] if all(isinstance(source, Source) for source in start) else start
        sets = [as_steady(sources, known=False) for sources in nested]  # type: ignore[arg-type]
        if request.n_sources is not None and any(len(sources) != request.n_sources for sources in sets):
            raise ValueError(f"n_sources is {request.n_sources}, but start has another number; leave n_sources out")
    clutter = sample.clutter(0.05)
    starts = [sample.parameters(_core.Steady(sources=s, plain=search.published and bool(s)), clutter) for s in sets]
    if request.known or not sample.span:
        return starts[0], {}
    best = {}
    for count in sorted({len(sources) for sources in sets}):
        alike = [start for start, sources in zip(starts, sets, strict=True) if len(sources) == count]
        best[count] = shortest(
            *(Candidate(fit, sample) for fit in sample.fit(alike, 50, 0.01, search.pruning(alike[0])))
        )
    return shortest(*best.values()).parameters, {count: one.length for count, one in best.items()}
