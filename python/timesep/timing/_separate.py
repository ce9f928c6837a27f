"""`separate`: from the caller's arguments to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import ArrayLike

from timesep import _core
from timesep._clock import read_clock
from timesep._control import Progress, core_threads, whole_number
from timesep._source import Source
from timesep.timing._choose import Choice, Request, choose, with_features
from timesep.timing._features import as_features, as_vector
from timesep.timing._long import first_stretches, fit_and_label, label
from timesep.timing._mdl import judge, shortest
from timesep.timing._result import Separation, assemble
from timesep.timing._sample import Sample
from timesep.timing._search import Search


def separate(
    times: ArrayLike,
    *,
    features: Mapping[str, ArrayLike] | None = None,
    n_sources: int | None = None,
    sources: Sequence[Source] | None = None,
    start: Sequence[Source] | Sequence[Sequence[Source]] | None = None,
    parameters: _core.Parameters | None = None,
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
    n_sources : int, optional
        The number of sources, if it is known.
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

    clock = read_clock(times)
    vectors = as_features(features, len(clock.offsets))
    matrix = (
        np.stack([clock.sort(v) for v in vectors.values()], axis=1) if vectors else np.empty((len(clock.offsets), 0))
    )
    odds = np.empty(0) if log_odds is None else clock.sort(as_vector(log_odds, "log_odds", len(clock.offsets)))
    sample = Sample(clock.offsets, matrix, odds, clock.step, core_threads(threads), hard=fit != "em")
    known = [] if sources is None else as_steady(sources, known=True)
    if n_sources is not None:
        n_sources = whole_number(n_sources, "n_sources", 0, min(_core.MOST_SOURCES, len(sample)))
        if sources is not None and n_sources != len(known):
            raise ValueError(f"n_sources is {n_sources}, but {len(known)} sources were given; leave n_sources out")
    request = Request(
        "steady" if search.needs_steady else model,
        0 if sources is not None and not known else n_sources,
        known,
        list(vectors),
    )

    if parameters is not None:
        if not isinstance(parameters, _core.Parameters) or len(parameters.features) != len(vectors):
            raise ValueError("parameters must be those of an earlier result, which had the same features")
        choice = Choice(parameters)
    elif start is not None or search.published:
        choice = _fit_from(sample.excerpt(first_stretches(len(sample))), request, start, search)
    if parameters is not None or start is not None or search.published:
        labelling = label(sample, choice.parameters, search, progress)
    else:
        choice, labelling = fit_and_label(sample, request, search, progress)

    trains = _core.find_sources(*sample.arrays, choice.parameters, labelling, n_sources)
    settings = {
        "sources": [[source.mean, source.std] for source in known],
        "model": model,
        "n_sources": n_sources,
        "features": list(vectors),
        "search": asdict(search),
        "fit": fit,
    }
    if progress is not None:
        progress(1.0)
    return assemble(clock, vectors, choice, labelling, trains, settings)


def as_steady(sources: Sequence[Source], *, known: bool) -> list[_core.SteadySource]:
    """The core's form of the caller's sources."""
    if isinstance(sources, Source) or not all(isinstance(source, Source) for source in sources):
        raise ValueError(f"sources is {sources!r:.80}; give a list such as [timesep.Source(mean=0.8, std=0.02)]")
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
) -> Choice:
    """Refine each set of starting values with the caller's own search, and keep the best (Algorithm 2.8)."""
    if start is None:
        found = choose(sample, request).parameters.model if not request.known else _core.Steady(sources=request.known)
        sets = [found.sources if isinstance(found, _core.Steady) else []]
    else:
        nested = [start] if all(isinstance(source, Source) for source in start) else start
        sets = [as_steady(sources, known=False) for sources in nested]  # type: ignore[arg-type]
        if request.n_sources is not None and any(len(sources) != request.n_sources for sources in sets):
            raise ValueError(f"n_sources is {request.n_sources}, but start has another number; leave n_sources out")
    sample = with_features(sample, request.names)
    clutter = _core.Clutter(rate=0.05 / sample.gap, gap=sample.gap)
    starts = [sample.parameters(_core.Steady(sources=s, plain=search.published and bool(s)), clutter) for s in sets]
    if request.known or not sample.span:
        return Choice(starts[0])
    best = {}
    for count in sorted({len(sources) for sources in sets}):
        alike = [start for start, sources in zip(starts, sets, strict=True) if len(sources) == count]
        fits = sample.fit(alike, 50, 0.01, search.pruning(alike[0]))
        best[count] = shortest(*(judge(one, sample) for one in fits))
    return replace(Choice(shortest(*best.values()).parameters), lengths={k: c.length for k, c in best.items()})
