"""The animals of a recording as a `Separation`."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from timesep import _core
from timesep._clock import Clock
from timesep.clicks._candidates import Candidates, Floats, Indices, nearest
from timesep.clicks._link import Bout
from timesep.clicks._traits import traits_of
from timesep.timing import Parameters, Separation
from timesep.timing._result import assemble

_TRAIN = [(name, "i8") for name in ("first", "last", "count", "source")]
_TRAIN += [(name, "f8") for name in ("mean", "std", "miss", "confidence")]
_SAME_CLICK = 0.06  # Seconds by which a click may have moved since its echo was tied to it.


@dataclass(frozen=True, slots=True, eq=False)
class Unclaimed:
    """Sounds that are no animal's clicks."""

    clicks: Candidates
    origins: Floats
    """The time of the click that each echoes, or NaN."""


def separation(
    sources: list[list[Bout]],
    bouts: list[Bout],
    rest: list[Unclaimed],
    several_channels: bool,
    settings: dict[str, Any],
) -> Separation:
    source_of = {bout: number for number, source in enumerate(sources) for bout in source}
    events = Candidates.joined([*(bout.clicks[bout.kept] for bout in bouts), *(part.clicks for part in rest)])
    others = sum(len(part.clicks) for part in rest)
    order = np.argsort(events.times, kind="stable")
    events = events[order]

    def column(claimed: list[Any], other: Any) -> Any:
        return np.concatenate([*claimed, np.full(others, other)])[order]

    labels = column([np.full(bout.kept.sum(), source_of.get(bout, -1)) for bout in bouts], -1)
    trains = np.where(labels < 0, -1, column([bout.trains[bout.kept] for bout in bouts], -1))
    confidence = column([bout.confidence[bout.kept] for bout in bouts], 1.0)
    origins = np.concatenate([np.full(len(events) - others, np.nan), *(part.origins for part in rest)])[order]
    echo_of = np.full(len(events), -1)
    if len(own := np.flatnonzero(labels >= 0)):
        found = own[nearest(events.times[own], np.nan_to_num(origins))]
        echo_of = np.where(np.abs(events.times[found] - origins) < _SAME_CLICK, found, -1)
    features = events.features | ({"channel": events.channels.astype(np.float64) + 1} if several_channels else {})
    periods = column([np.full(bout.kept.sum(), bout.period) for bout in bouts], np.nan)

    _, firsts, inverse = np.unique(trains[own], return_index=True, return_inverse=True)
    trains[own] = np.argsort(np.argsort(firsts))[inverse]
    runs = np.split(own[np.argsort(trains[own], kind="stable")], np.cumsum(np.bincount(trains[own])))[:-1]
    records = np.array([_describe(events, run, labels[run[0]], periods[run[0]]) for run in runs], _TRAIN)
    labelling: Any = SimpleNamespace(
        trains=trains, sources=labels.clip(max=0), confidence=confidence.astype(np.float32), echo_of=echo_of
    )
    fitted = _parameters(events, list(features), float(np.median(periods[own])) if len(own) else 1.0)
    segments = [_core.Segment(parameters=fitted)]
    parameters = Parameters(tuple(features), tuple(fitted.features), tuple(segments))
    return assemble(
        Clock(events.times, events.times, 0.0, None, 0.0),
        features,
        parameters,
        segments,
        labelling,
        records,
        settings,
        {},
    )


def _describe(events: Candidates, train: Indices, source: int, period: float) -> tuple[float, ...]:
    """A row of `_TRAIN`. Only a signature, such as the pulse gap or a delay, makes sure of the train's animal."""
    gaps = np.diff(events.times[train])
    beats = _beats(gaps)
    regular = gaps[beats == 1] if len(gaps) else np.array([period])
    signatures = (v[train] for name, v in events.features.items() if name.startswith(("pulse_gap", "delay")))
    sure = any(np.isnan(values).mean() < 0.5 for values in signatures)
    missed = beats.sum() - len(gaps)
    return (
        train[0],
        train[-1],
        len(train),
        source,
        regular.mean(),
        regular.std(),
        missed / (missed + len(train)),
        0.95 if sure else 0.5,
    )


def _beats(gaps: Floats) -> Floats:
    """How many intervals each gap of a train spans."""
    if len(gaps) < 3:
        return np.ones(len(gaps))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 3, "reflect"), 7)
    return np.asarray(np.rint(gaps / np.maximum(np.sort(around)[:, 1], 1e-9)).clip(1))


def _parameters(events: Candidates, names: list[str], period: float) -> _core.Parameters:
    """For labelling other clicks of these animals with `separate`, by their rhythm and their unscaled features."""
    traits = {trait.name: trait for trait in traits_of(events)} if len(events) else {}
    features = [
        traits[name].feature(np.arange(len(events)), period)
        if name in traits
        else _core.Feature(telling=False, outliers=1.0)
        for name in names
    ]
    clutter = _core.Clutter(
        rate=(len(events) + 1) / (2 * (np.ptp(events.times) if len(events) else 0) + period), gap=period
    )
    return _core.Parameters(
        model=_core.Drifting(period=period, birth=0.02 / period), clutter=clutter, features=features
    )
